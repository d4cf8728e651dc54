/* Ranks 0 and 1 wait for any of many messages from each other, and of one from rank 2. That rank
 * works if the argument begins with "busy". If it ends with "polled" they test each request in turn. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"

enum { MANY = 40 };

int main(int argc, char **argv) {
    int rank, done = 0, in[MANY];
    MPI_Request requests[MANY], sent;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2) {
        puts("started");
        fflush(stdout);
        if (!strncmp(argv[1], "busy", 4)) delay(600);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Isend(&rank, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &sent);
    for (int at = 0; at < MANY; at++)
        MPI_Irecv(in + at, 1, MPI_INT, at + 1 < MANY ? 1 - rank : 2, at, MPI_COMM_WORLD, requests + at);
    if (!strstr(argv[1], "polled")) MPI_Waitany(MANY, requests, &done, MPI_STATUS_IGNORE);
    for (int at = 0; !done; at = (at + 1) % MANY) MPI_Test(requests + at, &done, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
