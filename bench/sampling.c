/* The share of its time that a busy thread loses to samples, 30 calls deep. It turns its own
   perf_events on and off, and compares the pauses that it sees. One of over half a millisecond is
   another process's turn, and is left out. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

enum { TURNS = 20, TURN_NS = 100000000 };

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
  for (long last = now_ns(), now; all < TURN_NS; last = now) {
    now = now_ns();
    if (now - last > 500000) continue;
    all += now - last;
    if (now - last > 1000) lost += now - last;
  }
  return (double)lost / all;
}

static int has_event(void) {
  char line[512];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps))
    if (strstr(line, "[perf_event]")) return 1;
  return 0;
}

int main(void) {
  if (!has_event()) return fputs("samples do not come from perf_event here\n", stderr), 1;
  double cost = 0;
  for (int turn = 0; turn < TURNS; turn++) {
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    cost -= lost_share(30);
    prctl(PR_TASK_PERF_EVENTS_ENABLE);
    cost += lost_share(30);
  }
  printf("%f\n", cost / TURNS);
}
