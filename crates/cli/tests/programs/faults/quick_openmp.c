/* Locks and chunks in every state that the quick path has to tell apart, for several
 * chunks of the trace. One thread keeps their order fixed. */
#include <omp.h>
#include <weft.h>

enum { ROUNDS = 6000 };

static volatile int sum;

static void nest(int levels) {
#pragma omp parallel num_threads(1)
    {
#pragma omp critical
        sum++;
#pragma omp barrier
        if (levels > 0) nest(levels - 1);
    }
}

int main(void) {
    uint32_t region = weft_region("own");
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(1)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp for schedule(dynamic, 2)
        for (int i = round; i < round + 9; i += 3) {
#pragma omp critical(named)
            sum++;
        }
        if (round % 100 == 1) weft_enter(region);
        if (round % 1000 == 2) weft_pause();
        omp_set_lock(&lock);
#pragma omp barrier
        if (round % 1000 == 4) weft_resume();
        omp_unset_lock(&lock);
        if (round % 100 == 1) weft_leave(region);
        /* It leaves a region open. */
        if (round % 100 == 7) {
#pragma omp task
            weft_enter(region);
        }
#pragma omp barrier
    }
    nest(40);
    return 0;
}
