/* Empty OpenMP constructs in a loop: openmp regions|barriers|tasks THREADS ITERATIONS. */
#include <omp.h>
#include <string.h>
#include "timing.h"

#define NOTHING() __asm__ volatile("")

static void regions(long count) {
    for (long i = 0; i < count; i++) {
#pragma omp parallel
        NOTHING();
    }
}

static void barriers(long count) {
#pragma omp parallel
    for (long i = 0; i < count; i++) {
#pragma omp barrier
    }
}

static void tasks(long count) {
#pragma omp parallel
    for (long i = 0; i < count; i++) {
#pragma omp task
        NOTHING();
    }
}

int main(int argc, char **argv) {
    omp_set_num_threads(atoi(argv[2]));
    measure(!strcmp(argv[1], "regions") ? regions : !strcmp(argv[1], "barriers") ? barriers : tasks,
            atol(argv[3]));
}
