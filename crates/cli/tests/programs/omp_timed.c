/* Plants one flaw, chosen by the argument, and prints what its own clock says that it cost. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 3 };

/* Returns how long it really took. */
static double work(int milliseconds) {
    double start = omp_get_wtime();
    usleep(1000 * milliseconds);
    return omp_get_wtime() - start;
}

static void imbalance(void) {
    double waited = 0, excess = 0, worked = 0, serial = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double length[THREADS], end[THREADS], last = 0, most = 0, sum = 0;
#pragma omp parallel num_threads(THREADS)
        {
            int me = omp_get_thread_num();
            length[me] = work(me == round ? 220 : 20 + 20 * me);
            end[me] = omp_get_wtime();
        }
        for (int i = 0; i < THREADS; i++)
            last = fmax(last, end[i]), most = fmax(most, length[i]), sum += length[i];
        for (int i = 0; i < THREADS; i++) waited += last - end[i];
        worked += sum;
        excess += most - sum / THREADS;
        serial += work(150);
    }
    printf("barrier=%f\nimbalance=%f\nwork=%f\nidle=%f\n", waited, excess, worked,
           serial * (THREADS - 1));
}

static void contention(void) {
    double waited = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(THREADS) reduction(+ : waited)
    for (int round = 0; round < ROUNDS; round++) {
        double asked = omp_get_wtime();
#pragma omp critical
        waited += omp_get_wtime() - asked, work(40);
#pragma omp barrier
        asked = omp_get_wtime();
        omp_set_lock(&lock);
        waited += omp_get_wtime() - asked, work(30);
        omp_unset_lock(&lock);
#pragma omp barrier
    }
    printf("lock=%f\n", waited);
}

/* A diamond of dependences, then a taskwait, then a task that waits for a child of its own. */
static void graph(void) {
    double top, left, right, bottom, parent, child, aside;
#pragma omp parallel num_threads(THREADS)
#pragma omp single
    {
#pragma omp task depend(out : top)
        top = work(80);
#pragma omp task depend(in : top) depend(out : left)
        left = work(200);
#pragma omp task depend(in : top) depend(out : right)
        right = work(100);
#pragma omp task depend(in : left, right)
        bottom = work(60);
#pragma omp task
        aside = work(150);
#pragma omp taskwait
#pragma omp task
        {
#pragma omp task
            child = work(120);
#pragma omp taskwait
            parent = work(50);
        }
    }
    printf("work=%f\nspan=%f\n", top + left + right + bottom + aside + child + parent,
           fmax(top + fmax(left, right) + bottom, aside) + child + parent);
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "imbalance")) imbalance();
    if (!strcmp(argv[1], "contention")) contention();
    if (!strcmp(argv[1], "graph")) graph();
    return 0;
}
