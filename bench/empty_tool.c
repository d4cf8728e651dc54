/* An OMPT tool that records nothing. It shows what the runtime itself spends on having a tool. With
 * READ_CLOCK it also reads the clock where a thread's time must be known, as any tracer has to. */
#include <omp-tools.h>
#include "clock.h"

static void stamp(void) {
#ifdef READ_CLOCK
    read_clock();
#endif
}

/* The time of the join will do for all that ends with a region. */
static void member(ompt_scope_endpoint_t endpoint) {
    if (endpoint == ompt_scope_begin) stamp();
}

static void waiting(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *team) {
    if (team) stamp();
}

static void nothing(void) {}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    ompt_callbacks_t stamped[] = {ompt_callback_parallel_begin, ompt_callback_parallel_end,
                                  ompt_callback_task_create, ompt_callback_task_schedule};
    for (unsigned i = 0; i < sizeof stamped / sizeof *stamped; i++) set(stamped[i], stamp);
    set(ompt_callback_implicit_task, (ompt_callback_t)member);
    set(ompt_callback_sync_region_wait, (ompt_callback_t)waiting);
#ifndef READ_CLOCK
    set(ompt_callback_sync_region, nothing); /* weft asks for it, but a tracer could do without. */
#endif
    return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t result = {initialize, finalize};
    return &result;
}
