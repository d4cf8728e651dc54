/* Three ranks that stop in the way that the argument names. Rank 2 always waits in a barrier. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"

static char large[1 << 22];

int main(int argc, char **argv) {
    int rank, done = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("started");
        fflush(stdout);
    }
    if (rank == 2) {
    } else if (!strcmp(argv[1], "receive")) {
        MPI_Recv(large, 1, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (!strcmp(argv[1], "send")) {
        MPI_Send(large, sizeof large, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD);
    } else if (!strcmp(argv[1], "poll")) {
        MPI_Irecv(large, 1, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD, &request);
        while (!done)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        delay(600);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
