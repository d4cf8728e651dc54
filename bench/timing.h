/* Times a loop against bare clock reads, in alternating batches of one process. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include "clock.h"

enum { BATCHES = 20, READS = 200000 };

#define UNTRACED __attribute__((no_instrument_function))

UNTRACED static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

UNTRACED static double clock_read_ns(void) {
    double start = seconds();
    for (int i = 0; i < READS; i++) read_clock();
    return (seconds() - start) * 1e9 / READS;
}

/* For each batch, prints "BATCH", the nanoseconds of an iteration, and those of a clock read. A batch
 * is long enough to hold several of the recorder's flushes. With TAKE_TURNS in the environment, the
 * process first prints "READY" and its id, and stops until it is continued. */
UNTRACED void measure(void (*loop)(long), long iterations) {
    long batch = iterations / BATCHES;
    for (int i = 0; i < BATCHES; i++) {
        if (getenv("TAKE_TURNS")) {
            printf("READY %d\n", getpid());
            fflush(stdout);
            raise(SIGSTOP);
        }
        double clock = clock_read_ns(), start = seconds();
        loop(batch);
        printf("BATCH %f %f\n", (seconds() - start) * 1e9 / batch, clock);
    }
}
