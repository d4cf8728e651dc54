/* unusual fibre|deep|callback: spends all of 0.4 s on such a stack.
 * unusual LIBRARY...: loads, calls and unloads each in turn. With NAME, it is such a library. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#ifndef NAME
#define NAME work
#endif

__attribute__((noinline)) void NAME(void) {
    for (clock_t end = clock() + 0.4 * CLOCKS_PER_SEC; clock() < end;)
        for (volatile int i = 0; i < 1000000; i++) {}
}

void (*const entry)(void) = NAME;

__attribute__((noinline)) static int deep(int depth) {
    volatile int kept = depth;
    return depth ? deep(depth - 1) + kept : (NAME(), 0);
}

static int compare(const void *a, const void *b) { return NAME(), 0; }

int main(int argc, char **argv) {
    static char stack[1 << 16];
    static ucontext_t outer, fibre;
    if (!strcmp(argv[1], "fibre")) {
        getcontext(&fibre);
        fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        fibre.uc_link = &outer;
        makecontext(&fibre, NAME, 0);
        return swapcontext(&outer, &fibre);
    }
    if (!strcmp(argv[1], "deep")) return deep(300), 0;
    if (!strcmp(argv[1], "callback")) return qsort(stack, 2, 1, compare), 0;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        (*(void (**)(void))dlsym(library, "entry"))();
        dlclose(library);
    }
}
