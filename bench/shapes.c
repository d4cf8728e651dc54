/* Programs whose traces have unlike shapes: shapes NAME COUNT. */
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int rank, size, next, previous;
static long count;
static double out, in;

static void work(int turns) {
    for (volatile int turn = 0; turn < turns; turn++) {}
}

static void reduce(MPI_Comm comm) { MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_MAX, comm); }

static void reductions(void) {
    for (long step = 0; step < count; step++) reduce(MPI_COMM_WORLD);
}

static void halo(void) {
    double faces[4];
    MPI_Request requests[8];
    for (long step = 0; step < count; step++) {
        for (int face = 0; face < 4; face++)
            MPI_Irecv(faces + face, 1, MPI_DOUBLE, face % 2 ? next : previous, face, MPI_COMM_WORLD, requests + face);
        for (int face = 0; face < 4; face++)
            MPI_Isend(&out, 1, MPI_DOUBLE, face % 2 ? previous : next, face, MPI_COMM_WORLD, requests + 4 + face);
        MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
        work(rand() % 400);
        if (step % 10 == 0) reduce(MPI_COMM_WORLD);
    }
}

/* A job's tag is its number, and 0 ends a worker. */
static void master(void) {
    MPI_Status status;
    for (long job = 1; !rank && job < count + size; job++) {
        MPI_Recv(&in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Send(&out, 1, MPI_DOUBLE, status.MPI_SOURCE, job > count ? 0 : 1 + job % 32000, MPI_COMM_WORLD);
    }
    for (status.MPI_TAG = rank; status.MPI_TAG; work(rand() % 400)) {
        MPI_Send(&out, 1, MPI_DOUBLE, 0, status.MPI_TAG, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    }
}

#define SHIFT(comm) MPI_Sendrecv(&out, 1, MPI_DOUBLE, next, 0, &in, 1, MPI_DOUBLE, previous, 0, comm, MPI_STATUS_IGNORE)

static void communicators(void) {
    for (long step = 0; step < count; step++) {
        MPI_Comm own;
        MPI_Comm_dup(MPI_COMM_WORLD, &own);
        SHIFT(own), reduce(own);
        MPI_Comm_free(&own);
    }
}

enum { FIRST_SITE = __COUNTER__ + 1, SITES = 15000 };

/* Built without optimisation, each case is a call site of its own. All ranks draw the same. */
static void sites(void) {
    for (long step = 0; step < count; step++) {
#define SITE case __COUNTER__: SHIFT(MPI_COMM_WORLD); break;
#define SITES_10 SITE SITE SITE SITE SITE SITE SITE SITE SITE SITE
#define SITES_100 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10 SITES_10
#define SITES_1000 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100 SITES_100
        switch (FIRST_SITE + rand() % SITES) {
            SITES_1000 SITES_1000 SITES_1000 SITES_1000 SITES_1000
            SITES_1000 SITES_1000 SITES_1000 SITES_1000 SITES_1000
            SITES_1000 SITES_1000 SITES_1000 SITES_1000 SITES_1000
        }
    }
}

/* Each task writes a cell of its own, and reads that of an earlier one. */
static void tasks(void) {
    char *cells = malloc(count + 500);
#pragma omp parallel num_threads(2)
#pragma omp single
    for (long cell = 0; cell < count; cell++) {
#pragma omp task depend(in : cells[cell]) depend(out : cells[cell + 500])
        work(200);
        if (cell % 5000 == 0) {
#pragma omp taskwait
        }
    }
}

static void locks(void) {
    omp_lock_t *all = malloc(count * sizeof *all);
    for (long at = 0; at < count; at++) omp_init_lock(all + at);
#pragma omp parallel num_threads(2)
    for (long at = 0; at < count; at++) omp_set_lock(all + at), work(20), omp_unset_lock(all + at);
}

static void *ask_rank(void *unused) {
    return MPI_Barrier(MPI_COMM_SELF), unused;
}

static void threads(void) {
    for (long step = 0; step < count; step++) {
        pthread_t thread;
        pthread_create(&thread, NULL, ask_rank, NULL);
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size, count = atol(argv[2]);
#define SHAPE(name) if (!strcmp(argv[1], #name)) name();
    SHAPE(reductions) SHAPE(halo) SHAPE(master) SHAPE(communicators) SHAPE(sites) SHAPE(tasks) SHAPE(locks)
    SHAPE(threads)
    return MPI_Finalize();
}
