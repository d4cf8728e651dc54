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

UNTRACED static void *work(void *iterations) { return measure(loop, (long)iterations), NULL; }

int main(int argc, char **argv) {
    pthread_t threads[64];
    int count = atoi(argv[1]);
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, (void *)atol(argv[2]));
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
