/* Uses each OpenMP construct, checks its results, and prints how often it met each. */
#include <assert.h>
#include <omp.h>
#include <stdio.h>

#define COUNT(counter) __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED)

static int teams, members, barriers, loops, iterations, sections, singles, criticals, ordereds;
static int locks, nest_locks, tests;

static void orphaned_barrier(void) {
    COUNT(barriers);
#pragma omp barrier
}

static void regions(void) {
    for (int threads = 4; threads >= 1; threads--) {
        COUNT(teams);
#pragma omp parallel num_threads(threads)
        {
            COUNT(members);
            orphaned_barrier();
        }
    }
    omp_set_max_active_levels(2);
    COUNT(teams);
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 5; round++) {
        if (round == 0) COUNT(members);
        COUNT(teams);
#pragma omp parallel num_threads(2) if (round != 2)
        COUNT(members);
    }
}

static void worksharing(unsigned long long big) {
    long sum = 0, next = 0;
    COUNT(teams);
#pragma omp parallel num_threads(3)
    {
        COUNT(members);
        COUNT(loops);
#pragma omp for schedule(dynamic, 3)
        for (int i = 0; i < 100; i++) COUNT(iterations);
        COUNT(loops);
#pragma omp for schedule(guided) nowait
        for (long i = 90; i > -10; i -= 7) COUNT(iterations);
        COUNT(loops);
#pragma omp for schedule(monotonic : dynamic, 2)
        for (unsigned long long i = big; i < big + 50; i += 3) COUNT(iterations);
        COUNT(loops);
#pragma omp for schedule(dynamic) ordered
        for (int i = 0; i < 20; i++) {
            COUNT(iterations);
#pragma omp ordered
            assert(next++ == i && COUNT(ordereds) == i);
        }
        int copied = 0;
#pragma omp single copyprivate(copied)
        copied = 42 + 0 * COUNT(singles);
        assert(copied == 42);
#pragma omp single nowait
        COUNT(singles);
        COUNT(sections);
#pragma omp sections
        {
#pragma omp section
            COUNT(sum);
#pragma omp section
            COUNT(sum);
        }
    }
    COUNT(teams);
    members += 3, loops += 3;
#pragma omp parallel for schedule(dynamic, 4) num_threads(3)
    for (int i = 0; i < 64; i += 2) COUNT(iterations);
    COUNT(teams);
    members += 2, sections += 2;
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        COUNT(sum);
#pragma omp section
        COUNT(sum);
    }
    assert(sum == 4);
}

static void exclusion(void) {
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
    int named = 0;
    COUNT(teams);
#pragma omp parallel num_threads(3)
    {
        COUNT(members);
        for (int i = 0; i < 10; i++) {
#pragma omp critical
            criticals++;
#pragma omp critical(name)
            named++;
            omp_set_lock(&lock);
            locks++;
            omp_unset_lock(&lock);
            omp_set_nest_lock(&nest);
            omp_set_nest_lock(&nest);
            nest_locks += 2;
            omp_unset_nest_lock(&nest);
            omp_unset_nest_lock(&nest);
        }
        orphaned_barrier();
        if (omp_get_thread_num() == 0) tests += omp_test_lock(&lock);
        orphaned_barrier();
        if (omp_get_thread_num() == 1)
            for (int i = 0; i < 1000; i++) tests += !omp_test_lock(&lock);
        orphaned_barrier();
        if (omp_get_thread_num() == 0) omp_unset_lock(&lock);
    }
    assert(named == 30 && tests == 1001);
    criticals += named;
}

int main(int argc, char **argv) {
    regions();
    worksharing((1ULL << 63) + argc);
    exclusion();
    printf("omp parallel=%d\nomp implicit task=%d\nomp loop=%d\nomp sections=%d\nomp single=%d\n",
           teams, members, loops, sections, singles);
    printf("omp critical=%d\nomp ordered=%d\nomp_set_lock=%d\nomp_set_nest_lock=%d\n", criticals,
           ordereds, locks, nest_locks);
    printf("omp_test_lock=%d\nbarriers=%d\niterations=%d\n", tests, barriers, iterations);
    return 0;
}
