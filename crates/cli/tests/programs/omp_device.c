/* Plays a runtime with a device, through the real header's types. With an argument it has the
 * callbacks of OpenMP 5.1, and otherwise those of 5.0. */
#include <dlfcn.h>
#include <omp-tools.h>
#include <stddef.h>

static ompt_callback_t callbacks[64];
static int is_new;

static ompt_set_result_t set(ompt_callbacks_t which, ompt_callback_t callback) {
    if (which == ompt_callback_flush || (which >= ompt_callback_target_emi && !is_new))
        return ompt_set_never;
    callbacks[which] = callback;
    return ompt_set_always;
}

static ompt_interface_fn_t lookup(const char *name) { return (ompt_interface_fn_t)set; }

#define CALL(name, ...) ((ompt_callback_##name##_t)callbacks[ompt_callback_##name])(__VA_ARGS__)

static void target(ompt_target_t kind, ompt_scope_endpoint_t endpoint) {
    if (is_new) CALL(target_emi, kind, endpoint, 0, NULL, NULL, NULL, NULL);
    else CALL(target, kind, endpoint, 0, NULL, 1, NULL);
}

static void data(ompt_target_data_op_t operation, size_t bytes) {
    if (!is_new) CALL(target_data_op, 1, 2, operation, NULL, 1, NULL, 0, bytes, NULL);
    for (int endpoint = ompt_scope_begin; is_new && endpoint <= ompt_scope_end; endpoint++)
        CALL(target_data_op_emi, endpoint, NULL, NULL, NULL, operation, NULL, 1, NULL, 0, bytes, NULL);
}

int main(int argc, char **argv) {
    is_new = argc > 1;
    ompt_start_tool_result_t *(*start)(unsigned, const char *) = dlsym(NULL, "ompt_start_tool");
    ompt_start_tool_result_t *tool = start(201811, "mock");
    tool->initialize(lookup, 1, &tool->tool_data);
    target(ompt_target, ompt_scope_begin);
    data(ompt_target_data_alloc, 1);
    data(ompt_target_data_transfer_to_device, 4096);
    target(ompt_target, ompt_scope_end);
    target(ompt_target_update, ompt_scope_begin);
    data(ompt_target_data_transfer_from_device_async, 512);
    target(ompt_target_update, ompt_scope_end);
    return 0;
}
