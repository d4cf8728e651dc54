/* The share of its time that a busy thread loses to interruptions, 30 calls deep. A pause of over
   half a millisecond is another process's turn, and is left out. */
#include <stdio.h>
#include <time.h>

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) static double lost_share(int depth) {
  if (depth > 0) {
    volatile double share = lost_share(depth - 1);
    return share;
  }
  long lost = 0, all = 0;
  for (long last = now_ns(), now; all < 2000000000L; last = now) {
    now = now_ns();
    if (now - last > 500000) continue;
    all += now - last;
    if (now - last > 1000) lost += now - last;
  }
  return (double)lost / all;
}

int main(void) { printf("%f\n", lost_share(30)); }
