/* A library that uses OpenMP, also while it is being loaded, as Python extensions may. */
#include <omp.h>
#include <sys/resource.h>

/* The sum is right only if the region runs on the runtime that numbers its threads. */
int sum_thread_numbers(void) {
    int sum = 0;
#ifdef CRAMPED
    /* Threads that start from now on can record nothing. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
#endif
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
