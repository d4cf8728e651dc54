/* Work of a known length in processor time, and a way to print what it really took. */
#include <stdio.h>
#include <time.h>

static inline double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Stays in the calling function, and adds the time to `sum`. */
#define BURN(seconds, sum)                                       \
  do {                                                           \
    double start = seconds_on(CLOCK_THREAD_CPUTIME_ID), burnt;   \
    do {                                                         \
      for (volatile int round = 0; round < 50000; round++) {}    \
      burnt = seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;       \
    } while (burnt < (seconds));                                 \
    (sum) += burnt;                                              \
  } while (0)

#define APART __attribute__((noinline))
