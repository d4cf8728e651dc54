/* An OMPT tool that asks for the callbacks that weft does, and does nothing in them. It shows what
 * the runtime itself spends on having a tool. */
#include <omp-tools.h>

static void nothing(void) {}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    ompt_callbacks_t wanted[] = {ompt_callback_parallel_begin, ompt_callback_parallel_end,
                                 ompt_callback_implicit_task,  ompt_callback_sync_region,
                                 ompt_callback_task_create,    ompt_callback_sync_region_wait,
                                 ompt_callback_task_schedule};
    for (unsigned i = 0; i < sizeof wanted / sizeof *wanted; i++) set(wanted[i], nothing);
    return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t result = {initialize, finalize};
    return &result;
}
