/* High-level regions, and the calls that keep an event set of their own. */
#include "planted.h"

#include <papi.h>

#include "expect.h"

int main(void) {
  EXPECT(PAPI_hl_region_end("outer"), PAPI_EMISC);
  EXPECT(PAPI_hl_region_begin("outer"), PAPI_OK);
  EXPECT(PAPI_hl_region_begin("in \"quotes\""), PAPI_OK);
  fault();
  EXPECT(PAPI_hl_read("in \"quotes\""), PAPI_OK);
  fault();
  EXPECT(PAPI_hl_region_end("in \"quotes\""), PAPI_OK);
  EXPECT(PAPI_hl_region_end("outer"), PAPI_OK);
  EXPECT(PAPI_hl_stop(), PAPI_OK);
  EXPECT(PAPI_hl_stop(), PAPI_ENOEVNT);

  int faults;
  long long value = 0, reference, cycles;
  float real, cpu, rate;
  PAPI_event_name_to_code("page-faults", &faults);
#ifndef REAL_PAPI /* Its header has dropped these. */
  EXPECT(PAPI_stop_counters(&value, 1), PAPI_ENOTRUN);
  EXPECT(PAPI_start_counters(&faults, 1), PAPI_OK);
  fault();
  EXPECT(PAPI_read_counters(&value, 1), PAPI_OK);
  fault();
  EXPECT(PAPI_accum_counters(&value, 1), PAPI_OK);
  EXPECT((value + 100) / PAGES, 2);
  EXPECT(PAPI_stop_counters(&value, 1) == PAPI_OK && value < 50, 1);
#endif
  EXPECT(PAPI_flops_rate(PAPI_TOT_INS, &real, &cpu, &value, &rate), PAPI_ENOEVNT);
  int started = PAPI_epc(faults, &real, &cpu, &reference, &cycles, &value, &rate);
  if (PAPI_query_event(PAPI_TOT_CYC) == PAPI_OK) {
    fault();
    EXPECT(started + PAPI_epc(faults, &real, &cpu, &reference, &cycles, &value, &rate), PAPI_OK);
    EXPECT((value + 100) / PAGES == 1 && cycles > 0 && cpu > 0 && PAPI_rate_stop() == PAPI_OK, 1);
  } else {
    EXPECT(started < 0 && PAPI_rate_stop() == PAPI_ENOEVNT, 1);
  }
  printf("rates %d\n", started == PAPI_OK);
  return failures;
}
