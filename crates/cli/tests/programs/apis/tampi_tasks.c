/* Two ranks exchange messages from nOS-V tasks through TAMPI, blocking and not. */
#include <TAMPI.h>
#include <mpi.h>
#include <nosv.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { PAIRS = 8, WORDS = 256 };

static int rank, buffers[2 * PAIRS][WORDS];
static atomic_int completed;

static int tag_of(nosv_task_t task) { return *(int *)nosv_get_task_metadata(task); }

static void compute(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

static void blocking(nosv_task_t task) {
    int tag = tag_of(task);
    compute(rank == 0 ? 4000 : 500);
    if (rank == 0) MPI_Ssend(buffers[tag], WORDS, MPI_INT, 1, tag, MPI_COMM_WORLD);
    else MPI_Recv(buffers[tag], WORDS, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void nonblocking(nosv_task_t task) {
    int tag = tag_of(task);
    compute(1000);
    if (rank == 1) TAMPI_Isend(buffers[tag], WORDS, MPI_INT, 0, tag, MPI_COMM_WORLD);
    else TAMPI_Irecv(buffers[tag], WORDS, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void complete(nosv_task_t task) {
    nosv_destroy(task, NOSV_DESTROY_NONE);
    completed++;
}

int main(int argc, char **argv) {
    nosv_task_t main_task, task;
    nosv_task_type_t types[2];
    int provided;
    nosv_init();
    nosv_attach(&main_task, NULL, "main", NOSV_ATTACH_NONE);
    MPI_Init_thread(&argc, &argv, MPI_TASK_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    nosv_type_init(&types[0], blocking, NULL, complete, "blocking", NULL, NULL, NOSV_TYPE_INIT_NONE);
    nosv_type_init(&types[1], nonblocking, NULL, complete, "nonblocking", NULL, NULL, NOSV_TYPE_INIT_NONE);
    for (int tag = 0; tag < 2 * PAIRS; tag++) {
        nosv_create(&task, types[tag % 2], sizeof tag, NOSV_CREATE_NONE);
        *(int *)nosv_get_task_metadata(task) = tag;
        nosv_submit(task, NOSV_SUBMIT_NONE);
    }
    while (completed < 2 * PAIRS) nosv_waitfor(1000000, NULL);
    MPI_Finalize();
    nosv_detach(NOSV_DETACH_NONE);
    nosv_shutdown();
    return provided != MPI_TASK_MULTIPLE;
}
