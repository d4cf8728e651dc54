/* Built against the headers beside it, as a program of their day was. Never change either. */
#include <stdio.h>

#include "papi.h"

int main(void) {
    int set = PAPI_NULL, code;
    long long ns = 0;
    PAPI_event_info_t info;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) return 1;
    if (PAPI_create_eventset(&set) || PAPI_add_named_event(set, "perf::TASK-CLOCK")) return 2;
    if (PAPI_start(set)) return 3;
    for (volatile int round = 0; round < 1000000; round++) {}
    if (PAPI_stop(set, &ns) || ns <= 0 || PAPI_stop(set, &ns) != PAPI_ENOTRUN) return 4;
    if (PAPI_event_name_to_code("PAPI_TOT_CYC", &code) || code != PAPI_TOT_CYC) return 5;
    if (PAPI_get_event_info(PAPI_L1_DCM, &info)) return 6;
    if (PAPI_get_hardware_info()->totalcpus < 1) return 7;
    if (PAPI_hl_region_begin("papi") || PAPI_hl_region_end("papi")) return 8;
    puts(info.symbol);
}
