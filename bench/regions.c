/* Enters and leaves one region: regions THREADS ITERATIONS.
 * Without WITH_WEFT the region is a function, for a peer's compiler instrumentation. */
#include <pthread.h>
#include "timing.h"

#ifdef WITH_WEFT
#include <weft.h>
static void loop(long iterations) {
    uint32_t region = weft_region("region");
    for (long i = 0; i < iterations; i++) {
        weft_enter(region);
        weft_leave(region);
    }
}
#else
__attribute__((noinline)) void region(void) { __asm__ volatile(""); }
UNTRACED static void loop(long iterations) {
    for (long i = 0; i < iterations; i++) region();
}
#endif

static pthread_barrier_t together;
static long batch;

UNTRACED static void share(void) {
    pthread_barrier_wait(&together);
    loop(batch);
    pthread_barrier_wait(&together);
}

UNTRACED static void *help(void *unused) {
    for (int i = 0; i < BATCHES; i++) share();
    return NULL;
}

UNTRACED static void lead(long iterations) { batch = iterations, share(); }

int main(int argc, char **argv) {
    pthread_t helpers[64];
    int count = atoi(argv[1]);
    pthread_barrier_init(&together, NULL, count);
    for (int i = 1; i < count; i++) pthread_create(&helpers[i], NULL, help, NULL);
    measure(lead, atol(argv[2]));
    for (int i = 1; i < count; i++) pthread_join(helpers[i], NULL);
}
