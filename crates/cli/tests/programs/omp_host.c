/* Loads libraries, those with a + before their path globally, and then calls each. */
#include <assert.h>
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *libraries[argc];
    for (int i = 1; i < argc; i++) {
        int global = argv[i][0] == '+';
        libraries[i] = dlopen(argv[i] + global, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
        assert(libraries[i]);
    }
    for (int i = 1; i < argc; i++)
        assert(((int (*)(void))dlsym(libraries[i], "sum_thread_numbers"))() == 3);
    return 0;
}
