/* Collectives, one-sided calls and I/O, with their bytes worked out by hand. For 3 ranks. */
#include "expect.h"
#if OPEN_MPI && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#endif

static int out[64], in[64], counts[] = {1, 2, 3}, places[] = {0, 16, 32};

static void collective(const char *op, int root, int sent, int received) {
    EVENT("\"op\":\"%s\",\"root\":%d,\"sent\":%d,\"received\":%d", op, root, sent, received);
}

static void rooted(void) {
    int root = rank == 1, own = 4 * counts[rank];
    C(MPI_Bcast(out, 5, MPI_INT, 1, WORLD));
    collective("broadcast", 1, root ? 20 : 0, root ? 0 : 20);
    C(MPI_Reduce(out, in, 3, MPI_DOUBLE, MPI_SUM, 1, WORLD));
    collective("reduce", 1, 24, root ? 24 : 0);
    /* What MPI ignores is given as rubbish. */
    MPI_Datatype at_root = root ? MPI_INT : MPI_DATATYPE_NULL, elsewhere = root ? MPI_DATATYPE_NULL : MPI_INT;
    int *root_counts = root ? counts : (int *)8;
    C(MPI_Gather(root ? MPI_IN_PLACE : out, root ? 99 : 2, elsewhere, in, 2, at_root, 1, WORLD));
    collective("gather", 1, 8, root ? 24 : 0);
    C(MPI_Gatherv(out, counts[rank], MPI_INT, in, root_counts, places, at_root, 1, WORLD));
    collective("gather", 1, own, root ? 24 : 0);
    C(MPI_Scatter(out, 2, at_root, in, 2, MPI_INT, 1, WORLD));
    collective("scatter", 1, root ? 24 : 0, 8);
    C(MPI_Scatterv(out, root_counts, places, at_root, root ? MPI_IN_PLACE : in, counts[rank], elsewhere, 1, WORLD));
    collective("scatter", 1, root ? 24 : 0, own);
}

static void unrooted(void) {
    int own = counts[rank], mine[] = {own, own, own}, ones[] = {1, 1, 1};
    MPI_Datatype types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE}, my_types[] = {types[rank], types[rank], types[rank]};
    C(MPI_Barrier(WORLD));
    collective("barrier", -1, 0, 0);
    C(MPI_Allreduce(MPI_IN_PLACE, in, 4, MPI_INT, MPI_SUM, WORLD));
    collective("allreduce", -1, 16, 16);
    C(MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, WORLD));
    collective("allgather", -1, 8, 24);
    C(MPI_Allgatherv(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD));
    collective("allgather", -1, 4 * own, 24);
    C(MPI_Alltoall(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD));
    collective("alltoall", -1, 24, 24);
    C(MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD));
    collective("alltoall", -1, 24, 12 * own);
    C(MPI_Alltoallw(out, ones, places, types, in, ones, places, my_types, WORLD));
    collective("alltoall", -1, 13, 3 * (int[]){1, 4, 8}[rank]);
    C(MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD));
    collective("reduce_scatter", -1, 24, 4 * own);
    C(MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD));
    collective("reduce_scatter", -1, 24, 8);
    C(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, WORLD));
    collective("scan", -1, 4, 4);
    C(MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD));
    collective("exscan", -1, 4, rank ? 4 : 0);
#if MPI_VERSION >= 4
    C(MPI_Allgatherv_c(out, own, MPI_INT, in, (MPI_Count[]){1, 2, 3}, (MPI_Aint[]){0, 16, 32}, MPI_INT, WORLD));
    collective("allgather", -1, 4 * own, 24);
#endif
}

static void with_requests(void) {
    MPI_Request r[2];
    C(MPI_Ibarrier(WORLD, &r[0]));
    collective("barrier", -1, 0, 0);
    C(MPI_Igather(out, 1, MPI_INT, in, 1, MPI_INT, 0, WORLD, &r[1]));
    collective("gather", 0, 4, rank ? 0 : 12);
    C(MPI_Waitall(2, r, IGNORE_ALL));
#if OPEN_MPI && OMPI_MAJOR_VERSION < 5
    C(MPIX_Allreduce_init(out, in, 6, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &r[0]));
#else
    C(MPI_Allreduce_init(out, in, 6, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &r[0]));
#endif
    for (int round = 0; round < 2; round++) {
        C(MPI_Start(&r[0]));
        EVENT("\"op\":\"allreduce\",\"ordinal\":%d,\"sent\":24", round);
        C(MPI_Wait(&r[0], IGNORE));
    }
    C(MPI_Request_free(&r[0]));
}

static void neighbours_and_two_groups(void) {
    MPI_Comm ring, side, inter;
    C(MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){1}, 0, &ring));
    collective("setup", -1, 0, 0);
    C(MPI_Neighbor_allgather(out, 3, MPI_INT, in, 3, MPI_INT, ring));
    collective("neighbour_allgather", -1, 12, 24);
    C(MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, ring));
    collective("neighbour_alltoall", -1, 24, 24);
    C(MPI_Comm_split(WORLD, rank == 2, 0, &side));
    collective("setup", -1, 0, 0);
    C(MPI_Intercomm_create(side, 0, WORLD, rank == 2 ? 0 : 2, 0, &inter));
    collective("setup", -1, 0, 0);
    C(MPI_Bcast(out, 2, MPI_INT, (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[rank], inter));
    collective("broadcast", (int[]){-3, -2, 1}[rank], rank == 1 ? 8 : 0, rank == 2 ? 8 : 0);
    C(MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, inter));
    collective("allgather", -1, 4, rank == 2 ? 8 : 4);
}

static void rma(const char *op, int target, int sent, int received) {
    EVENT("\"op\":\"%s\",\"target\":%d,\"sent\":%d,\"received\":%d", op, target, sent, received);
}

static void sync(const char *op, int target) { EVENT("\"op\":\"%s\",\"target\":%d", op, target); }

static void one_sided(void) {
    MPI_Win win;
    MPI_Group world, before, after;
    MPI_Request request;
    int *memory, next = (rank + 1) % 3, previous = (rank + 2) % 3;
    C(MPI_Win_allocate(1024, 4, MPI_INFO_NULL, WORLD, &memory, &win));
    collective("setup", -1, 0, 0);
    C(MPI_Win_fence(0, win));
    collective("fence", -1, 0, 0);
    C(MPI_Put(out, 5, MPI_INT, next, 0, 5, MPI_INT, win));
    rma("put", next, 20, 0);
    C(MPI_Put(out, 5, MPI_INT, MPI_PROC_NULL, 0, 5, MPI_INT, win));
    C(MPI_Get(in, 6, MPI_INT, previous, 10, 6, MPI_INT, win));
    rma("get", previous, 0, 24);
    C(MPI_Accumulate(out, 7, MPI_INT, next, 20, 7, MPI_INT, MPI_SUM, win));
    rma("accumulate", next, 28, 0);
    C(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    collective("fence", -1, 0, 0);

    C(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win));
    sync("lock_exclusive", next);
    C(MPI_Fetch_and_op(out, in, MPI_INT, next, 30, MPI_SUM, win));
    rma("atomic", next, 4, 4);
    C(MPI_Get_accumulate(NULL, 0, MPI_INT, in + 1, 2, MPI_INT, next, 31, 2, MPI_INT, MPI_NO_OP, win));
    rma("atomic", next, 0, 8);
    C(MPI_Win_unlock(next, win));
    sync("unlock", next);
    C(MPI_Barrier(WORLD));
    collective("barrier", -1, 0, 0);
    C(MPI_Win_lock_all(0, win));
    sync("lock_shared", -1);
    C(MPI_Rput(out, 1, MPI_INT, next, 40, 1, MPI_INT, win, &request));
    rma("put", next, 4, 0);
    C(MPI_Wait(&request, IGNORE));
    C(MPI_Win_flush(next, win));
    sync("flush", next);
    C(MPI_Win_unlock_all(win));
    sync("unlock", -1);
    C(MPI_Barrier(WORLD));
    collective("barrier", -1, 0, 0);

    C(MPI_Comm_group(WORLD, &world));
    C(MPI_Group_incl(world, 1, &previous, &before));
    C(MPI_Group_incl(world, 1, &next, &after));
    C(MPI_Win_post(before, 0, win));
    sync("post", previous);
    C(MPI_Win_start(after, 0, win));
    sync("start", next);
    C(MPI_Win_complete(win));
    sync("complete", next);
    C(MPI_Win_wait(win));
    sync("wait", previous);
    C(MPI_Win_free(&win));
    collective("setup", -1, 0, 0);
}

static void io(const char *op, int bytes) { EVENT("\"op\":\"%s\",\"bytes\":%d", op, bytes); }

static void files(void) {
    MPI_File file;
    MPI_Request request;
    C(MPI_File_open(WORLD, "numbers.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    collective("setup", -1, 0, 0);
    C(MPI_File_write_at_all(file, 40 * rank, out, 10, MPI_INT, IGNORE));
    collective("io", -1, 0, 0), io("write", 40);
    C(MPI_File_iwrite_at(file, 40 * rank, out, 2, MPI_INT, &request));
    io("write", 8);
    C(MPI_Wait(&request, IGNORE));
    C(MPI_File_sync(file));
    C(MPI_Barrier(WORLD));
    collective("barrier", -1, 0, 0);
    C(MPI_File_read_at(file, 100, in, 64, MPI_INT, IGNORE));
    io("read", 20);
    C(MPI_File_close(&file));
    collective("setup", -1, 0, 0);
}

int main(void) {
    BEGIN(MPI_THREAD_SINGLE);
    C(MPI_Comm_rank(WORLD, &rank));
    open_account(rank);
    rooted(), unrooted(), with_requests(), neighbours_and_two_groups(), one_sided(), files();
    C(MPI_Finalize());
    close_account();
}
