/* No annotations. Rank 1 has more chemistry, although transport is the longer on every rank.
   With an argument, rank 0 sleeps in place of its transport. */
#include <mpi.h>
#include <unistd.h>

#include "burn.h"

static double spent[2], slept;

APART void transport(void) { BURN(0.06, spent[0]); }
APART void chemistry(int rank) { BURN(rank == 1 ? 0.045 : 0.005, spent[1]); }

int main(int count, char **words) {
  int rank;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 10; step++) {
    if (count > 1 && rank == 0) {
      double start = seconds_on(CLOCK_MONOTONIC);
      usleep(60000);
      slept += seconds_on(CLOCK_MONOTONIC) - start;
    } else {
      transport();
    }
    chemistry(rank);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printf("transport%d %f\nchemistry%d %f\nslept%d %f\n", rank, spent[0], rank, spent[1], rank, slept);
  MPI_Finalize();
}
