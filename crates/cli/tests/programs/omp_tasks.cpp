// Creates tasks of every form, checks their results, and prints how many there were.
#include <omp.h>

#include <atomic>
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <thread>
#include <vector>

static std::atomic<int> tasks, taskwaits, groups, dependences, undeferred, untied;

static int fibonacci(int n) {
    if (n < 2) return n;
    int a, b;
    tasks += 2, taskwaits++, undeferred += n <= 4;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 4)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

struct alignas(128) Aligned {
    int values[300];
};

static void captures() {
    std::vector<int> constructed(100, 7);
    Aligned aligned;
    aligned.values[299] = 5;
    for (int i = 0; i < 10; i++) {
        tasks += 3;
#pragma omp task firstprivate(constructed)
        assert(constructed[99] == 7 + i);
#pragma omp task firstprivate(aligned)
        assert(aligned.values[299] == 5);
#pragma omp task untied
        {
            untied++;
#pragma omp taskyield
            taskwaits++;
#pragma omp taskwait
        }
        constructed[99]++;
    }
}

static void chains() {
    int value = 0, other = 0;
    omp_depend_t object;
#pragma omp depobj(object) depend(inout : value)
    groups++;
#pragma omp taskgroup
    for (int i = 0; i < 10; i++) {
        tasks += 3, dependences += 4;
#pragma omp task depend(inout : value) shared(value)
        value++;
#pragma omp task depend(in : value) depend(mutexinoutset : other) shared(value, other)
        other += value;
#pragma omp task depend(depobj : object) shared(value)
        value += 0;
    }
    taskwaits++, dependences++;
#pragma omp taskwait depend(in : value)
    assert(value == 10 && other == 55);
}

// Each task has its own `first`, so it counts itself once.
#define COUNT_TASK() (first ? (void)(first = false, tasks++) : (void)0)

static void taskloops(unsigned long long big) {
    std::atomic<long> sum(0);
    std::vector<int> constructed(3, 1);
    bool first = true;
    for (int n = 1; n < 40; n += 6) {
        groups += 3;
#pragma omp taskloop grainsize(4) shared(sum) firstprivate(first)
        for (int i = 0; i < n; i++) COUNT_TASK(), sum += i;
#pragma omp taskloop num_tasks(5) shared(sum) firstprivate(first, constructed)
        for (long i = 3 * (n - 1); i >= 0; i -= 3) COUNT_TASK(), sum -= i / 3 * constructed[2];
#pragma omp taskloop grainsize(5) firstprivate(first)
        for (unsigned long long i = big; i < big + 2 * n; i += 2) COUNT_TASK();
    }
    long total = 0;
    groups++;
#pragma omp taskloop reduction(+ : total) num_tasks(4) firstprivate(first)
    for (int i = 1; i <= 100; i++) COUNT_TASK(), total += i;
#ifndef __clang__
#pragma omp taskloop grainsize(strict : 7) nogroup firstprivate(first)
    for (int i = 0; i < 30; i++) COUNT_TASK();
#pragma omp taskloop nogroup firstprivate(first)
    for (int i = 0; i < 30; i++) COUNT_TASK();
#endif
    assert(sum == 0 && total == 5050);
}

static void detached() {
    omp_event_handle_t early, late;
    std::atomic<bool> has_run(false);
    tasks += 2, taskwaits++;
#pragma omp task detach(early)
    omp_fulfill_event(early);
#pragma omp task detach(late) shared(has_run)
    has_run = true;
    while (!has_run) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    omp_fulfill_event(late);
#pragma omp taskwait
}

int main(int argc, char **) {
    int reduced = 0;
    tasks++;
#pragma omp task shared(reduced)
    reduced = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        assert(fibonacci(12) == 144);
        captures();
        chains();
        taskloops((1ULL << 63) + argc);
        detached();
    }
    std::printf("omp task=%d\nomp taskwait=%d\nomp taskgroup=%d\n", +tasks, +taskwaits, +groups);
    std::printf("dependences=%d\nundeferred=%d\nuntied=%d\n", +dependences, +undeferred, +untied);
}
