/* Threads that end at once, and among them some that work. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

static double spent;
static int brief_events, lasting_events;

static int count_events(void) {
  char line[1024];
  int count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) count += strstr(line, "[perf_event]") != NULL;
  fclose(maps);
  return count;
}

/* It must not find the alternate stack of the one before. */
static void *brief(void *is_last) {
  static char room[1 << 16];
  stack_t own = {.ss_sp = room, .ss_size = sizeof room}, old;
  if (sigaltstack(&own, &old) || old.ss_flags != SS_DISABLE) abort();
  if (is_last) brief_events = count_events();
  return NULL;
}

APART void *lasting(void *unused) {
  BURN(0.3, spent);
  lasting_events = count_events();
  return unused;
}

static void run(void *(*routine)(void *), long argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, (void *)argument);
  pthread_join(thread, NULL);
}

int main(void) {
  int alone = count_events();
  for (int round = 0; round < 3; round++) {
    for (int left = 50; left >= 0; left--) run(brief, left == 0);
    run(lasting, 0);
  }
  printf("main %d\nbrief %d\nlasting %d\n", alone, brief_events - alone, lasting_events - alone);
  printf("seconds %f\n", spent);
}
