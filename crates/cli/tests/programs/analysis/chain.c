/* Rank 0 is slow. Rank 2 waits the longest, though it only ever hears from rank 1. */
#include <mpi.h>
#include <weft.h>

#include "clock.h"

static void work(const char *name, double seconds) {
#ifdef ANNOTATED
    weft_enter(weft_region(name));
#endif
    delay(seconds);
#ifdef ANNOTATED
    weft_leave(weft_region(name));
#endif
}

int main(int argc, char **argv) {
    int rank, x = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        work("advect", 0.03);
        work("chemistry", rank == 0 ? 0.3 : 0.02);
        if (rank > 0)
            MPI_Recv(&x, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank < 2)
            MPI_Send(&x, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
