/* victim SIGNAL PHASE MICROSECONDS: gets the signal so long after its "start" or its "exit" begins.
 * Three lanes of threads count their finished calls in the file "progress"; a fourth word is set
 * as the exit begins. One lane's threads come and go, and one is still at work during the exit. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

static volatile uint64_t *progress;

static void work(int lane, long calls) {
    uint32_t step = weft_region((const char *[]){"0", "1", "2"}[lane]);
    for (long i = 0; i < calls; i++) {
        weft_enter(step);
        weft_leave(step);
        if (!progress[3]) progress[lane]++;
    }
}

static void *briefly(void *unused) { return work(1, 20000), NULL; }
static void *for_ever(void *unused) { return work(2, 1L << 60), NULL; }

static void strike(int signal, long microseconds) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec when = {.it_value = {0, 1 + 1000 * microseconds}};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, NULL)) exit(9);
}

int main(int argc, char **argv) {
    int file = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0600), at_exit = !strcmp(argv[2], "exit");
    if (ftruncate(file, 32)) exit(9);
    progress = mmap(NULL, 32, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    puts("started");
    fflush(stdout);
    if (!at_exit) strike(atoi(argv[1]), atol(argv[3]));
    pthread_t thread;
    pthread_create(&thread, NULL, for_ever, NULL);
    for (int round = 0; round < 2 || !at_exit; round++) {
        pthread_create(&thread, NULL, briefly, NULL);
        work(0, 50000);
        pthread_join(thread, NULL);
    }
    progress[3] = 1;
    strike(atoi(argv[1]), atol(argv[3]));
}
