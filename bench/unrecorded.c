/* Pairs of annotations outside `weft run`, after pairs of empty calls with the same arguments:
 * unrecorded ITERATIONS. With LIBRARY defined, this is the library of those. */
#ifdef LIBRARY
void empty(unsigned id) {}
void empty_with_place(const char *name, const char *file, int line) {}
void empty_with_name(const char *name) {}
#else
#define VTRACE
#include <vt_user.h>
#include <weft.h>
#include "timing.h"

__attribute__((noplt)) void empty(unsigned id);
__attribute__((noplt)) void empty_with_place(const char *name, const char *file, int line);
__attribute__((noplt)) void empty_with_name(const char *name);

#define LOOP(name, first, second)                                    \
    __attribute__((aligned(64))) static void name(long iterations) { \
        for (long i = 0; i < iterations; i++) first, second;         \
    }

LOOP(empty_ids, empty(1), empty(1))
LOOP(regions, weft_enter(1), weft_leave(1))
LOOP(empty_names, empty_with_place("a", __FILE__, __LINE__), empty_with_name("a"))
LOOP(vampirtrace, VT_USER_START("a"), VT_USER_END("a"))

int main(int argc, char **argv) {
    void (*loops[])(long) = {empty_ids, regions, empty_names, vampirtrace};
    for (int i = 0; i < 4; i++) measure(loops[i], atol(argv[argc - 1]));
}
#endif
