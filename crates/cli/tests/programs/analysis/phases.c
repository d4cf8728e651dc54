/* phases A B C0 C1: rank 0 spends A seconds in "a" while rank 1 spends B in "b"; then
 * they spend C0 and C1 in "c". Prints the time that it took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft.h>

#include "clock.h"

static void phase(const char *name, const char *seconds) {
    weft_enter(weft_region(name));
    delay(atof(seconds));
    weft_leave(weft_region(name));
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    phase(rank == 0 ? "a" : "b", argv[1 + rank]);
    phase("c", argv[3 + rank]);
    if (rank == 0)
        printf("%.9f\n", now() - start);
    MPI_Finalize();
}
