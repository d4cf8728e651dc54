/* OpenMP's less usual paths, one for each argument. */
#include <assert.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int ran;

static void body(void *unused) { __atomic_fetch_add(&ran, 1, __ATOMIC_RELAXED); }

static void regions(int count, int threads) {
    for (int i = 0; i < count; i++) {
#pragma omp parallel num_threads(threads)
        body(NULL);
    }
}

/* Workers idle through serial phases, smaller teams, full buffers and the exit. */
static void idle(void) {
    regions(1, 3);
    usleep(20000);
    regions(4000, 2);
    regions(1, 3);
    usleep(20000);
}

static void cancel(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 1000; i++) {
#pragma omp cancel for if (i == 3)
        }
#pragma omp single
#pragma omp taskgroup
        for (int i = 0; i < 50; i++) {
#pragma omp task
            {
                usleep(20000);
                body(NULL);
#pragma omp cancel taskgroup
            }
        }
    }
    assert(ran < 50);
}

static void rare(void) {
    int sum = 0, row[20] = {1}, teams = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 2;
    }
#pragma omp parallel for ordered(1) num_threads(2) schedule(static, 1)
    for (int i = 1; i < 20; i++) {
#pragma omp ordered depend(sink : i - 1)
        row[i] = row[i - 1] + 1;
#pragma omp ordered depend(source)
    }
#pragma omp teams num_teams(2)
    {
#pragma omp parallel num_threads(1)
        __atomic_fetch_add(&teams, 1, __ATOMIC_RELAXED);
    }
#pragma omp target map(tofrom : sum)
    sum++;
    assert(sum == 5 && row[19] == 20 && teams >= 1);
}

static void flood(long tasks) {
#pragma omp parallel num_threads(2)
    for (long i = 0; i < tasks / 2; i++) {
#pragma omp task
        body(NULL);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("omp task=%d\npeak KiB=%ld\n", ran, usage.ru_maxrss);
}

static void deadlock(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_set_lock(&lock);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) omp_set_lock(&lock);
}

#ifdef __clang__
static void control(void) {
    regions(1, 2);
    assert(omp_control_tool(omp_control_tool_pause, 0, NULL) == omp_control_tool_success);
    regions(10, 2);
    omp_control_tool(omp_control_tool_start, 0, NULL);
    regions(2, 2);
    omp_control_tool(omp_control_tool_flush, 0, NULL);
    assert(omp_control_tool(64, 0, NULL) == omp_control_tool_ignored);
    omp_control_tool(omp_control_tool_end, 0, NULL);
    omp_control_tool(omp_control_tool_start, 0, NULL);
    regions(100, 2);
}
#else
void GOMP_parallel_start(void (*)(void *), void *, unsigned), GOMP_parallel_end(void);

/* What GCC made of a parallel region before version 4.9. */
static void control(void) {
    for (int i = 0; i < 3; i++) {
        GOMP_parallel_start(body, NULL, 2);
        body(NULL);
        GOMP_parallel_end();
    }
    assert(ran == 6);
}
#endif

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "idle")) idle();
    if (!strcmp(argv[1], "cancel")) cancel();
    if (!strcmp(argv[1], "rare")) rare();
    if (!strcmp(argv[1], "flood")) flood(atol(argv[2]));
    if (!strcmp(argv[1], "deadlock")) deadlock();
    if (!strcmp(argv[1], "control")) control();
    if (!strcmp(argv[1], "one")) regions(1, 2);
    return 0;
}
