/* Counts real-time signals, which are queued and so never merge, until another one ends it. */
#include <signal.h>
#include <stdio.h>

int main(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigaddset(&set, SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int count = 0;
    do {
        printf("received %d\n", count++);
        fflush(stdout);
    } while (sigwaitinfo(&set, NULL) == SIGRTMIN);
    return 0;
}
