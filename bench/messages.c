/* One rank sends messages to itself: messages ITERATIONS. With FORTRAN, from messages.F90. */
#include <mpi.h>
#include "timing.h"

#ifdef FORTRAN
void loop(long iterations);
#else
UNTRACED static void loop(long iterations) {
    double out = 1, in;
    MPI_Request request;
    for (long i = 0; i < iterations; i++) {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}
#endif

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    measure(loop, atol(argv[1]));
    return MPI_Finalize();
}
