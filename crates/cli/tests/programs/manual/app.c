/* The program that the manual's commands mean by `app`. It uses each interface whose header the
 * compiler's flags bring, and MPI only under a launcher. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#if __has_include(<mpi.h>)
#include <mpi.h>
#endif
#if __has_include(<ovni.h>)
#include <ovni.h>
#endif
#if __has_include(<papi.h>)
#include <papi.h>
#endif

#if defined(VTRACE)
#include <vt_user.h>
#define ENTER VT_USER_START
#define LEAVE VT_USER_END
#elif __has_include(<weft.h>)
#include <weft.h>
#define ENTER(name) weft_enter(weft_region(name))
#define LEAVE(name) weft_leave(weft_region(name))
#else
#define ENTER(name)
#define LEAVE(name)
#endif

enum { STEPS = 10, TASKS = 2 };

/* Takes 4 ms of the processor's time, so that a run has samples on any machine. */
__attribute__((noinline)) void react(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1e9 + (now.tv_nsec - start.tv_nsec) < 4e6);
}

static void exchange(void) {
#ifdef MPI_VERSION
    int is_on, rank, size;
    double sent = 1, received;
    MPI_Initialized(&is_on);
    if (!is_on) return;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&sent, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&sent, &received, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
#endif
}

static void solve(void) {
    ENTER("solve");
    for (int step = 0; step < STEPS; step++) {
        ENTER("chemistry");
#pragma omp parallel
#pragma omp single
        for (int task = 0; task < TASKS; task++) {
#pragma omp task
            react();
        }
        LEAVE("chemistry");
        exchange();
    }
    LEAVE("solve");
}

int main(void) {
#ifdef MPI_VERSION
    int is_launched = getenv("OMPI_COMM_WORLD_RANK") || getenv("PMI_RANK");
    if (is_launched) MPI_Init(NULL, NULL);
#endif
#ifdef OVNI_LIB_VERSION
    ovni_proc_init(1, "loom", getpid());
    ovni_thread_init(getpid());
    struct ovni_ev execute = {0};
    int32_t anywhere[] = {-1, -1, 0, 0};
    ovni_ev_set_mcv(&execute, "OHx");
    ovni_ev_set_clock(&execute, ovni_clock_now());
    ovni_payload_add(&execute, (uint8_t *)anywhere, sizeof anywhere);
    ovni_ev_emit(&execute);
    ovni_mark_type(1, OVNI_MARK_STACK, "phase");
    ovni_mark_label(1, 1, "solve");
    ovni_mark_push(1, 1);
#endif
    solve();
#ifdef OVNI_LIB_VERSION
    ovni_mark_pop(1, 1);
    ovni_thread_free();
    ovni_proc_fini();
#endif
#ifdef PAPI_VERSION /* The system may have the header, but only some builds link the library. */
#pragma weak PAPI_hl_region_begin
#pragma weak PAPI_hl_region_end
    if (PAPI_hl_region_begin && PAPI_hl_region_begin("counted") != PAPI_OK) return 1;
    if (PAPI_hl_region_end && PAPI_hl_region_end("counted") != PAPI_OK) return 1;
#endif
    ENTER("output");
    puts("done");
    LEAVE("output");
#ifdef MPI_VERSION
    if (is_launched) MPI_Finalize();
#endif
}
