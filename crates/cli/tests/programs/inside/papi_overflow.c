/* Overflow handlers that call PAPI themselves, and a histogram of where the time goes. */
#include "planted.h"

#include <papi.h>

#include "expect.h"

static int fired[2];

static void handler(int set, void *address, long long vector, void *context) {
  int places[2], count = 2;
  long long values[2];
  EXPECT(PAPI_get_overflow_event_index(set, vector, places, &count), PAPI_OK);
  EXPECT(PAPI_read(set, values) == PAPI_OK && address && context, 1);
  while (count > 0) fired[places[--count]]++;
}

int main(void) {
  int set = PAPI_NULL, faults, time, state;
  long long values[2];
  PAPI_library_init(PAPI_VER_CURRENT);
  PAPI_event_name_to_code("perf::PAGE-FAULTS", &faults);
  PAPI_event_name_to_code("perf::TASK-CLOCK", &time);
  PAPI_create_eventset(&set);
  EXPECT(PAPI_add_event(set, time), PAPI_OK);
  EXPECT(PAPI_overflow(set, faults, 100, 0, handler), PAPI_ENOEVNT);
  EXPECT(PAPI_add_event(set, faults), PAPI_OK);
  EXPECT(PAPI_overflow(set, faults, 100, 0, NULL), PAPI_EINVAL);
  EXPECT(PAPI_overflow(set, faults, 0, 0, handler), PAPI_EINVAL);
  int armed = PAPI_overflow(set, faults, 100, 0, handler);
  if (armed != PAPI_EPERM) {
    EXPECT(PAPI_overflow(set, time, 100, PAPI_OVERFLOW_FORCE_SW, handler), PAPI_ECNFLCT);
    EXPECT(PAPI_start(set), PAPI_OK);
    fault();
    EXPECT(PAPI_stop(set, values), PAPI_OK);
    EXPECT(fired[1], values[1] / 100);
    EXPECT(fired[0] + PAPI_overflow(set, faults, 0, 0, handler), 0);
  }
  printf("interrupts %d\n", armed == PAPI_OK);

  EXPECT(PAPI_overflow(set, time, 20000000, PAPI_OVERFLOW_FORCE_SW, handler), PAPI_OK);
  EXPECT(PAPI_start(set), PAPI_OK);
  do EXPECT(PAPI_read(set, values), PAPI_OK);
  while (values[0] < 310000000);
  EXPECT(PAPI_stop(set, values), PAPI_OK);
  EXPECT(fired[0] > 0 && fired[0] <= values[0] / 20000000, 1);

  /* One bucket for each address from the start of burn(), and one for all the rest. */
  static unsigned inside[256], outside;
  PAPI_sprofil_t ranges[] = {{inside, sizeof inside, (void *)burn, 131072}, {&outside, 4, 0, 2}};
  int flags = PAPI_PROFIL_BUCKET_32 | (armed == PAPI_OK ? 0 : PAPI_PROFIL_FORCE_SW);
  EXPECT(PAPI_profil(inside, sizeof inside, (void *)burn, 1, set, time, 1000000, flags), PAPI_EINVAL);
  EXPECT(PAPI_sprofil(ranges, 2, set, time, 1000000, flags), PAPI_OK);
  EXPECT(PAPI_start(set) + PAPI_state(set, &state), PAPI_OK);
  EXPECT(state, PAPI_RUNNING | PAPI_OVERFLOWING | PAPI_PROFILING);
  long milliseconds = burn() / 1000000, hits = 0;
  EXPECT(PAPI_stop(set, NULL), PAPI_OK);
  for (int at = 0; at < 256; at++) hits += inside[at];
  printf("inside %f\noutside %f\n", (double)hits / milliseconds, (double)outside / milliseconds);
  return failures;
}
