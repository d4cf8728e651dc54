/* Rank 1 waits four times for a message that comes 100 ms late. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, token = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 4; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            usleep(100000);
            MPI_Send(&token, 1, MPI_INT, 1, round, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&token, 1, MPI_INT, 0, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
}
