/* Each region faults twice while it is recorded, and once more in a pause. */
#include "planted.h"

#define VTRACE
#include <mpi.h>
#include <vt_user.h>
#include <weft.h>

#define AROUND(name, off, on) \
  weft_enter(weft_region(name)), fault(), off, fault(), on, fault(), weft_leave(weft_region(name))

static void vt_off(void) { VT_OFF(); }
static void vt_on(void) { VT_ON(); }

int main(void) {
  MPI_Init(NULL, NULL);
  AROUND("weft", weft_pause(), weft_resume());
  AROUND("vt", vt_off(), vt_on());
  AROUND("mpi", MPI_Pcontrol(0), MPI_Pcontrol(1));
  printf("recorded %d\n", 2 * PAGES);
  return MPI_Finalize();
}
