/* Rank 0 does not record the third of six barriers, nor the end of one more before that. */
#include <mpi.h>
#include <stddef.h>

int main(void) {
  int rank;
  MPI_Request request;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 6; step++) {
    if (rank == 0 && (step == 2 || step == 3)) MPI_Pcontrol(step - 2);
    if (step == 1) MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (step == 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
