/* On two ranks: rank 0 is late for one call of each kind, and rank 1 waits for it. Rank 1 prints
 * the call, its line, the pattern and the wait that the two ranks' own clocks give. */
#include <mpi.h>
#include <stdio.h>

#include "clock.h"

static int rank;

static void tell(const char *call, int line, const char *pattern, double enter) {
    double leave = now(), late = enter;
    MPI_Bcast(&late, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 1)
        printf("%s %d %s %.9f\n", call, line, pattern, (late < leave ? late : leave) - enter);
}

#define PLANT(call, pattern, late, waiter)    \
    do {                                      \
        MPI_Barrier(MPI_COMM_WORLD);          \
        delay(rank == 0 ? 0.2 : 0);           \
        double enter = now();                 \
        if (rank == 0) {                      \
            late;                             \
        } else {                              \
            waiter;                           \
        }                                     \
        tell(call, __LINE__, pattern, enter); \
    } while (0)

#define BOTH(call, pattern, code) PLANT(call, pattern, code, code)

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD, line, copy;
    MPI_Status *no = MPI_STATUS_IGNORE;
    MPI_Request request;
    MPI_Group all, other;
    MPI_Win win;
    MPI_Comm_rank(world, &rank);
    int x = 1, y[2], done = 0, peer = 1 - rank, size = 2, periodic = 0, *base;
    MPI_Cart_create(world, 1, &size, &periodic, 0, &line);
    MPI_Win_allocate(sizeof x, 1, MPI_INFO_NULL, world, &base, &win);
    MPI_Comm_group(world, &all);
    MPI_Group_incl(all, 1, &peer, &other);

#define SEND MPI_Send(&x, 1, MPI_INT, 1, 0, world)
#define RECV(from) MPI_Recv(&x, 1, MPI_INT, from, 0, world, no)
#define IRECV MPI_Irecv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, &request)
#define IALLREDUCE MPI_Iallreduce(&x, y, 1, MPI_INT, MPI_SUM, world, &request)
    PLANT("MPI_Recv", "late_sender", SEND, RECV(0));
    PLANT("MPI_Wait", "late_sender", SEND, IRECV; MPI_Wait(&request, no));
    PLANT("MPI_Test", "late_sender", SEND, IRECV; while (!done) MPI_Test(&request, &done, no));
    PLANT("MPI_Probe", "late_sender", SEND, MPI_Probe(0, 0, world, no); RECV(0));
    PLANT("MPI_Ssend", "late_receiver", RECV(1), MPI_Ssend(&x, 1, MPI_INT, 0, 0, world));
    BOTH("MPI_Allreduce", "all_to_all", MPI_Allreduce(&x, y, 1, MPI_INT, MPI_SUM, world));
    BOTH("MPI_Wait", "all_to_all", IALLREDUCE; MPI_Wait(&request, no));
    BOTH("MPI_Barrier", "barrier", MPI_Barrier(line));
    BOTH("MPI_Scatter", "late_broadcast", MPI_Scatter(y, 1, MPI_INT, &x, 1, MPI_INT, 0, world));
    BOTH("MPI_Reduce", "early_reduce", MPI_Reduce(&x, y, 1, MPI_INT, MPI_SUM, 1, world));
    BOTH("MPI_Scan", "early_scan", MPI_Scan(&x, y, 1, MPI_INT, MPI_SUM, world));
#define NEIGHBOURS MPI_Neighbor_allgather(&x, 1, MPI_INT, y, 1, MPI_INT, line)
    BOTH("MPI_Neighbor_allgather", "neighbour", NEIGHBOURS);
    BOTH("MPI_Comm_dup", "collective_setup", MPI_Comm_dup(world, &copy));
    BOTH("MPI_Win_fence", "rma_sync", MPI_Win_fence(0, win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0)
        MPI_Win_start(other, 0, win);
    else
        MPI_Win_post(other, 0, win);
    PLANT("MPI_Win_wait", "rma_sync", MPI_Win_complete(win), MPI_Win_wait(win));

    MPI_Win_free(&win);
    MPI_Finalize();
}
