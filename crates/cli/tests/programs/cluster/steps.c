/* steps COUNT [kill|meet]: a ring in which rank 0 is slow. Each rank prints what it measured itself.
 * With "kill", the ranks die after their last step. With "meet", they then meet in that directory. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft.h>

#include "../analysis/clock.h"

static char out[4096], in[4096];

__attribute__((noinline)) static void grind(double seconds) {
    for (double end = now() + seconds; now() < end;)
        for (volatile int i = 0; i < 20000; i++) {}
}

/* MPICH over UCX's TCP can hang in MPI_Finalize, traced or not, if one rank gets there while another
 * is still in an earlier call. So the ranks wait for each other outside MPI. */
static void meet(int rank, int size) {
    char name[32];
    sprintf(name, "meet/%d", rank);
    fclose(fopen(name, "w"));
    for (int other = 0; other < size; other++)
        for (sprintf(name, "meet/%d", other); access(name, F_OK);) usleep(1000);
}

int main(int argc, char **argv) {
    int rank, size, steps = atoi(argv[1]);
    uint32_t step = weft_region("step"), cell = weft_region("cell"), uneven = weft_region("uneven");
    uint32_t number = weft_counter("step", NULL, NULL, WEFT_INT64);
    delay(0.1);
    MPI_Init(&argc, &argv);
    double start = now(), uneven_s = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (int i = 0; i < steps; i++) {
        weft_enter(step);
        weft_set_int64(number, i - 5);
        for (int j = 0; j < 5000; j++) weft_enter(cell), weft_leave(cell);
        weft_enter(uneven);
        double before = now();
        if (rank == 0) grind(0.004);
        uneven_s += now() - before;
        weft_leave(uneven);

        MPI_Comm ring = i % 2 ? copy : MPI_COMM_WORLD;
        MPI_Request request;
        MPI_Irecv(in, sizeof in, MPI_CHAR, (rank + size - 1) % size, 1, ring, &request);
        MPI_Send(out, i * 7 % sizeof out, MPI_CHAR, (rank + 1) % size, 1, ring);
        for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
        weft_leave(step);
    }
    char host[256];
    gethostname(host, sizeof host);
    printf("%d %s %.9f %.9f\n", rank, host, uneven_s, now() - start);
    fflush(stdout);
    if (argc > 2 && !strcmp(argv[2], "kill")) MPI_Barrier(MPI_COMM_WORLD), raise(SIGKILL);
    if (argc > 2) meet(rank, size);
    MPI_Finalize();
    delay(0.1);
}
