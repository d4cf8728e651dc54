/* Cases for weft.h and the recorder's core, chosen by the first argument. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft.h>

static void visit(const char *name, long times) {
    uint32_t region = weft_region(name);
    for (long i = 0; i < times; i++) {
        errno = 77;
        weft_enter(region);
        weft_leave(region);
        if (errno != 77) exit(9);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Prints a lower and an upper bound on the region's time. */
static void timed(void) {
    usleep(50000);
    uint32_t region = weft_region("sleep");
    double before = now();
    weft_enter(region);
    double entered = now();
    usleep(100000);
    double leaving = now();
    weft_leave(region);
    printf("%.9f %.9f\n", leaving - entered, now() - before);
}

static void counters(void) {
    if (weft_region("a") != weft_region("a") || weft_region("a") == weft_region("b")) exit(9);
    weft_set_int64(weft_counter("signed", "cells", "mesh", WEFT_INT64), INT64_MIN);
    weft_set_int64(weft_counter("signed", "cells", "mesh", WEFT_INT64), INT64_MAX);
    weft_set_uint64(weft_counter("unsigned", NULL, NULL, WEFT_UINT64), UINT64_MAX);
    weft_set_float(weft_counter("float", NULL, NULL, WEFT_FLOAT), 0.25f);
    uint32_t real = weft_counter("double", NULL, NULL, WEFT_DOUBLE);
    weft_set_double(real, 1e-300), weft_set_double(real, -INFINITY), weft_set_double(real, NAN);
}

static long resident_kib(void) {
    long kib = 0;
    char line[256];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, file)) sscanf(line, "Rss: %ld", &kib);
    fclose(file);
    return kib;
}

static void *step(void *times) { return visit("step", (long)times), NULL; }

static void in_thread(long times) {
    pthread_t thread;
    pthread_create(&thread, NULL, step, (void *)times);
    pthread_join(thread, NULL);
}

/* Prints the growth from one long-lived thread, and from 2,000 short ones. */
static void memory(void) {
    visit("first", 1);
    /* The first such thread brings in code and buffers, by an amount that varies with addresses. */
    in_thread(3000000);
    resident_kib();
    long before = resident_kib();
    in_thread(3000000);
    long between = resident_kib();
    for (int i = 0; i < 2000; i++) in_thread(1);
    printf("%ld %ld\n", labs(between - before), labs(resident_kib() - between));
}

/* Three threads at a time, which come and go. */
static void crowd(void) {
    for (int round = 0; round < 8; round++) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, step, (void *)150000);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    }
}

/* One call path that matters, and 40,000 that do not. */
static void paths(void) {
    uint32_t regions[200];
    char name[16];
    for (int i = 0; i < 200; i++) sprintf(name, "part %d", i), regions[i] = weft_region(name);
    weft_enter(weft_region("outer"));
    for (int i = 0; i < 200; i++) {
        visit("step", 2000);
        weft_enter(regions[i]);
        for (int j = 0; j < 200; j++) weft_enter(regions[j]), weft_leave(regions[j]);
        weft_leave(regions[i]);
    }
    weft_leave(weft_region("outer"));
}

static void unbalanced(void) {
    weft_leave(weft_region("stray"));
    weft_enter(weft_region("outer"));
    weft_enter(weft_region("inner"));
    weft_leave(weft_region("outer"));
    weft_enter(weft_region("forgotten"));
}

static void deep(void) {
    for (int i = 0; i < 5000; i++) weft_enter(weft_region("level"));
    for (int i = 0; i < 5000; i++) weft_leave(weft_region("level"));
    visit("after", 1);
}

static void forks(void) {
    weft_enter(weft_region("outer"));
    visit("step", 10);
    if (fork() == 0) {
        visit("step", 200000);
        weft_leave(weft_region("outer"));
        _exit(0);
    }
    wait(NULL);
    if (system("true") || (vfork() == 0 && (_exit(0), 0))) exit(9);
    visit("step", 20);
    weft_leave(weft_region("outer"));
}

static int is_hostile;

__attribute__((constructor)) static void early(int argc, char **argv) {
    if ((is_hostile = !strcmp(argv[1], "hostile"))) visit("constructor", 1);
}

__attribute__((destructor)) static void late(void) {
    if (is_hostile) visit("destructor", 1);
}

/* Takes over every descriptor, and leaves its directory and environment behind. */
static void hostile(void) {
    visit("step", 200000);
    int own = open("own", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    printf("descriptor %d\n", own);
    for (int descriptor = own + 1; descriptor < 900; descriptor++) dup2(own, descriptor);
    if (chdir("/") || clearenv()) exit(9);
    visit("step", 200000);
    exit(3);
}

static uint32_t in_handler;
static void handler(int signal) { weft_enter(in_handler), weft_leave(in_handler); }

static void signals(void) {
    in_handler = weft_region("handler");
    visit("step", 1);
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    visit("step", 1999999);
    signal(SIGALRM, SIG_IGN);
}

static void limited(void) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000000, 1000000});
    visit("step", 2000000);
    puts("finished");
}

int main(int argc, char **argv) {
    struct { const char *name; void (*run)(void); } cases[] = {
        {"timed", timed}, {"counters", counters}, {"memory", memory},
        {"unbalanced", unbalanced}, {"deep", deep}, {"fork", forks}, {"hostile", hostile},
        {"signals", signals}, {"limited", limited}, {"crowd", crowd}, {"paths", paths},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) return cases[i].run(), 0;
    return 9;
}
