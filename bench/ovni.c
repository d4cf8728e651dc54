/* Emits two of TAMPI's events as TAMPI does, with four calls each: ovni ITERATIONS. */
#define _GNU_SOURCE
#include <ovni.h>
#include <unistd.h>
#include "timing.h"

static inline void emit(const char *mcv) {
    struct ovni_ev event = {0};
    ovni_ev_set_clock(&event, ovni_clock_now());
    ovni_ev_set_mcv(&event, mcv);
    ovni_ev_emit(&event);
}

static void loop(long iterations) {
    for (long i = 0; i < iterations; i++) {
        emit("TLi");
        emit("TLI");
    }
}

int main(int argc, char **argv) {
    ovni_proc_init(1, "node", getpid());
    ovni_thread_init(gettid());
    measure(loop, atol(argv[argc - 1]));
    ovni_flush();
    ovni_thread_free();
    ovni_proc_fini();
}
