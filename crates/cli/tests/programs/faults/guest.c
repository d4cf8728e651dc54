/* What programs do to a library that lives in them, chosen by the first argument. Each case prints
 * the same with and without weft. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft.h>

static char **arguments;

static void visit(const char *name, long times) {
    uint32_t region = weft_region(name);
    for (long i = 0; i < times; i++) {
        errno = 77;
        weft_enter(region);
        weft_leave(region);
        if (errno != 77) exit(9);
    }
}

static void *step(void *times) { return visit("step", (long)times), NULL; }

static void in_threads(int count, void *(*run)(void *), long argument) {
    pthread_t *threads = malloc(count * sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, run, (void *)argument)) exit(9);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    free(threads);
}

static void limit(int resource, long value) { setrlimit(resource, &(struct rlimit){value, value}); }

static void busy(void) { in_threads(4, step, 400000); }

static void file_limit(void) { limit(RLIMIT_FSIZE, 3000000), in_threads(8, step, 400000); }

/* A warning must not raise SIGPIPE or SIGXFSZ, nor land in a file that is not standard error. */
static void no_reader(void) { usleep(100000), limit(RLIMIT_FSIZE, 0), visit("step", 200000); }

static void reused_stderr(void) {
    close(2);
    printf("descriptor %d\n", open("data", O_WRONLY | O_CREAT | O_TRUNC, 0600));
    limit(RLIMIT_FSIZE, 500000), visit("step", 400000);
}

static void use_up_descriptors(void) {
    limit(RLIMIT_NOFILE, 32);
    printf("descriptor %d\n", dup(0));
    while (dup(0) >= 0) {}
}

static void no_descriptors(void) { use_up_descriptors(), busy(); }
static void last_descriptors(void) { limit(RLIMIT_NOFILE, 32), visit("step", 1), use_up_descriptors(), busy(); }

static void removed(void) {
    visit("step", 200000);
    if (system("rm -rf \"${WEFT_TRACE:-nothing}\"")) exit(9);
    busy();
}

static void execs(void) {
    visit("before", 200000);
    execl(arguments[0], arguments[0], "quick", NULL);
}

static void quick(void) { visit("step", 1000), puts("done"), fflush(stdout), quick_exit(4); }

static void *outlive(void *unused) { return usleep(20000), visit("step", 1000), puts("done"), NULL; }

static void main_ends_first(void) {
    pthread_t thread;
    visit("before", 1);
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_exit(NULL);
}

static void *until_cancelled(void *unused) {
    for (;;) visit("cancelled", 30000), pthread_testcancel();
}

static void cancels(void) {
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, until_cancelled, NULL);
        pthread_cancel(thread), pthread_join(thread, NULL);
    }
    visit("step", 1000);
}

static pthread_barrier_t all_alive;
static void *meet(void *unused) { return visit("step", 1), pthread_barrier_wait(&all_alive), NULL; }

static void crowd(void) {
    pthread_barrier_init(&all_alive, NULL, 10000);
    in_threads(10000, meet, 0);
}

static void every(int microseconds, void (*handler)(int)) {
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static sigjmp_buf landing;
static volatile int jumps;
static void jump(int signal) { jumps++, siglongjmp(landing, 1); }

/* Jumps out of a handler, at any point of an event. */
static void jumps_out(void) {
    uint32_t region = weft_region("jumpy");
    visit("before", 1);
    if (!sigsetjmp(landing, 1)) every(200, jump);
    while (jumps < 200) weft_enter(region), weft_leave(region);
    every(0, SIG_IGN);
    in_threads(1, step, 1000);
}

static volatile int is_child, children;
static void fork_and_return(int signal) {
    if (children < 30 && !is_child) children++, is_child = fork() == 0;
}

/* Each child returns into the event that its parent was writing. */
static void forks_in_handler(void) {
    visit("step", 1);
    every(500, fork_and_return);
    long done = 0;
    for (; (done < 2000 || children < 30) && !is_child; done++) visit("step", done < 2000 ? 500 : 0);
    if (is_child) visit("child", 20000), _exit(0);
    every(0, SIG_IGN);
    for (int status; wait(&status) > 0;)
        if (status) exit(9);
}

static volatile int has_forked;
static void *define_regions(void *unused) {
    char name[32];
    for (int i = 0; !has_forked; i++) sprintf(name, "%d", i % 5000), visit(name, 1);
    return NULL;
}

static void forks_beside_threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, define_regions, NULL);
    for (int i = 0, status; i < 20; i++) {
        if (fork() == 0) visit("step", 50), exit(0);
        if (wait(&status) < 0 || status) exit(9);
    }
    has_forked = 1;
    pthread_join(thread, NULL);
}

/* A library's fork handler, older than weft's, waits for a thread that is about to name a region. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_locked, is_forking;
static void lock_library(void) { is_forking = 1, pthread_mutex_lock(&library_lock); }
static void unlock_library(void) { pthread_mutex_unlock(&library_lock); }

static void start_library(int argc, char **argv) {
    if (!strcmp(argv[1], "fork_handler_waits")) pthread_atfork(lock_library, unlock_library, unlock_library);
}
__attribute__((used, section(".preinit_array"))) static void (*const first)(int, char **) = start_library;

static void *use_library(void *unused) {
    pthread_mutex_lock(&library_lock), is_locked = 1;
    while (!is_forking) sched_yield();
    return weft_region("late"), unlock_library(), NULL;
}

static void fork_handler_waits(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_library, NULL);
    while (!is_locked) sched_yield();
    if (fork() == 0) _exit(0);
    wait(NULL), pthread_join(thread, NULL), visit("step", 1000);
}

static void note_child(int signal) { children++; }

/* The recorder adds no child, signal or thread. */
static void alone(void) {
    signal(SIGCHLD, note_child);
    visit("step", 1000);
    usleep(100000);
    printf("%d %d %d\n", children, waitpid(-1, NULL, __WALL | WNOHANG), unshare(CLONE_THREAD));
}

static void crashes(void) { visit("step", 200000), *(volatile int *)8 = 1; }

static void end_nicely(int signal) { visit("checkpoint", 1), _exit(5); }

static void checkpoints(void) {
    signal(SIGTERM, end_nicely);
    visit("step", 200000), visit("checkpoint", 0);
    puts("ready"), fflush(stdout);
    pause();
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    struct { const char *name; void (*run)(void); } cases[] = {
        CASE(busy), CASE(file_limit), CASE(no_reader), CASE(reused_stderr), CASE(no_descriptors),
        CASE(last_descriptors), CASE(removed), CASE(execs), CASE(quick), CASE(main_ends_first),
        CASE(cancels), CASE(crowd), CASE(jumps_out), CASE(forks_in_handler),
        CASE(forks_beside_threads), CASE(fork_handler_waits), CASE(alone), CASE(crashes),
        CASE(checkpoints),
    };
    arguments = argv;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) return cases[i].run(), puts("done"), 0;
    return 9;
}
