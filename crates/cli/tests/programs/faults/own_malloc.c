/* Records from signal handlers that interrupt malloc, which ends the program if it is re-entered.
 * Threads name regions of many lengths at once, so a block that had two users would show. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);

enum { THREADS = 4, NAMES = 300 };
static __thread volatile int is_inside, wants_signal;
static __thread char name[1024];

static void enter(void) {
    if (is_inside++) abort();
    if (wants_signal) wants_signal = 0, raise(SIGUSR1);
}

static void *leave(void *block) { return is_inside--, block; }

void *malloc(size_t bytes) { return enter(), leave(__libc_malloc(bytes)); }
void *calloc(size_t count, size_t bytes) { return enter(), leave(__libc_calloc(count, bytes)); }
void *realloc(void *block, size_t bytes) { return enter(), leave(__libc_realloc(block, bytes)); }
void free(void *block) { enter(), __libc_free(block), leave(NULL); }

static void record(int signal) {
    uint32_t region = weft_region(name);
    for (int i = 0; i < 200; i++) weft_enter(region), weft_leave(region);
    weft_set_double(weft_counter(name, NULL, NULL, WEFT_DOUBLE), 1);
    weft_marker("handled", name);
}

static void *run(void *letter) {
    for (int i = 0; i < NAMES; i++) {
        memset(name + 3 * i, (int)(long)letter, 3);
        wants_signal = 1;
        void *volatile block = malloc(10);
        free(block);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    signal(SIGUSR1, record);
    for (long i = 1; i < THREADS; i++) pthread_create(&threads[i], NULL, run, (void *)('a' + i));
    run((void *)'a');
    for (int i = 1; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
