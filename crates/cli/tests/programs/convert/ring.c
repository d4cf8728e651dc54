/* Passes ten messages round a ring, with only the calls whose messages EZTrace records. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size, token[16] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 10; round++) {
        if (rank == 0) MPI_Send(token, 16, MPI_INT, 1, round, MPI_COMM_WORLD);
        MPI_Recv(token, 16, MPI_INT, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank > 0) MPI_Send(token, 16, MPI_INT, (rank + 1) % size, round, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
