/* A library that uses OpenMP, also while it is being loaded, as Python extensions may. */
#include <omp.h>

/* The sum is right only if the region runs on the runtime that numbers its threads. */
int sum_thread_numbers(void) {
    int sum = 0;
#pragma omp parallel num_threads(3)
    {
#pragma omp critical
        sum += omp_get_thread_num();
#pragma omp barrier
    }
    return sum;
}

#ifdef AT_LOAD
__attribute__((constructor)) static void at_load(void) { sum_thread_numbers(); }
#endif
