/* What the flawed programs share. Each is run as PROGRAM CASE flawed|fixed [SIZE]. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMED __attribute__((noipa))
#define CASE(name) {#name, name}
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

struct flaw { const char *name; void (*run)(void); };

static int is_fixed;
/* Scales the number of steps. */
static double size = 1;
static volatile double sink;

/* About a millisecond for each unit. As a macro, it leaves the time to its caller. It uses integers,
 * as a chain of floating-point products took either 5 or 8 ms on Zen 5, by how the thread had last waited. */
#define work(units)                                                            \
    ({                                                                         \
        unsigned long x = 3;                                                   \
        for (long n = (units) * 1050000; n > 0; n--) x = x * x + 1;            \
        sink = x;                                                              \
    })

static void (*choose(int argc, char **argv, const struct flaw *flaws))(void) {
    CHECK(argc > 2);
    is_fixed = !strcmp(argv[2], "fixed");
    size = argc > 3 ? atof(argv[3]) : 1;
    while (flaws->name && strcmp(flaws->name, argv[1])) flaws++;
    CHECK(flaws->name);
    return flaws->run;
}
