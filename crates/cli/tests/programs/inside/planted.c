#include "planted.h"

#include <weft.h>

static void in_region(const char *name, long (*plant)(void)) {
  uint32_t region = weft_region(name);
  weft_enter(region);
  long amount = plant();
  weft_leave(region);
  printf("%s %ld\n", name, amount);
}

int main(void) {
  in_region("fault", fault);
  in_region("doze", doze);
  in_region("burn", burn);
}
