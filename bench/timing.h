/* Times a loop against bare clock reads, in alternating batches of one process. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 20, READS = 200000 };

#define UNTRACED __attribute__((no_instrument_function))

UNTRACED static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

UNTRACED static double clock_read_ns(void) {
    double start = seconds();
    for (int i = 0; i < READS; i++) {
#if defined(__x86_64__)
        __asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
    }
    return (seconds() - start) * 1e9 / READS;
}

UNTRACED static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints "RESULT", the nanoseconds of an iteration, and those of a clock read. Each is the median
 * of batches that are long enough to hold several of the recorder's flushes. */
UNTRACED void measure(void (*loop)(long), long iterations) {
    double cost[BATCHES], clock[BATCHES];
    long batch = iterations / BATCHES;
    for (int i = 0; i < BATCHES; i++) {
        clock[i] = clock_read_ns();
        double start = seconds();
        loop(batch);
        cost[i] = (seconds() - start) * 1e9 / batch;
    }
    qsort(cost, BATCHES, sizeof *cost, ascending);
    qsort(clock, BATCHES, sizeof *clock, ascending);
    printf("RESULT %f %f\n", cost[BATCHES / 2], clock[BATCHES / 2]);
}
