/* Spends much of one region in the kernel, beside a function that never goes there. */
#include "planted.h"

#include <weft.h>

int main(void) {
  weft_enter(weft_region("both"));
  burn();
  double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < start + 0.3)
    munmap(mmap(NULL, 1 << 24, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), 1 << 24);
  weft_leave(weft_region("both"));
  return 0;
}
