/* Calls at awkward moments: after a shutdown, from another thread, in a handler, in a child and at exit. */
#include "planted.h"

#include <papi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

static int set = PAPI_NULL;
static volatile int alarms;

static void *read_set(void *value) { return EXPECT(PAPI_read(set, value), PAPI_OK), NULL; }

static void read_in_handler(int signal) {
  long long value;
  PAPI_read(set, &value), alarms++;
}

static void end_region(void) {
  EXPECT(PAPI_hl_region_end("whole"), PAPI_OK);
  if (failures) _exit(1);
}

static void *end_program(void *unused) {
  EXPECT(PAPI_hl_region_begin("whole"), PAPI_OK);
  int status;
  if (fork() == 0) _exit(PAPI_hl_region_begin("child") || PAPI_hl_region_end("child"));
  EXPECT(wait(&status) > 0 && status == 0, 1);
  atexit(end_region);
  exit(0);
}

int main(void) {
  EXPECT(PAPI_hl_region_begin("first") + PAPI_hl_region_end("first"), PAPI_OK);
  PAPI_shutdown();
  PAPI_library_init(PAPI_VER_CURRENT);
  EXPECT(PAPI_create_eventset(&set) + PAPI_add_named_event(set, "perf::TASK-CLOCK"), PAPI_OK);
  EXPECT(PAPI_hl_stop(), PAPI_ENOEVNT);
  EXPECT(PAPI_start(set), PAPI_OK);

  long long before, between, after;
  pthread_t thread;
  fault();
  read_set(&before);
  pthread_create(&thread, NULL, read_set, &between), pthread_join(thread, NULL);
  read_set(&after);
  EXPECT(0 < before && before <= between && between <= after, 1);

  signal(SIGALRM, read_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  while (alarms < 200) read_set(&after);
  signal(SIGALRM, SIG_IGN);
  EXPECT(PAPI_stop(set, &after), PAPI_OK);

  pthread_create(&thread, NULL, end_program, NULL);
  return pthread_join(thread, NULL);
}
