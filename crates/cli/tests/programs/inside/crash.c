/* Rank 1 dies between two barriers. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

int main(int count, char **words) {
  int rank;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 && usleep(300000) == 0) raise(SIGSEGV);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
