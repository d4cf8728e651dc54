/* Built against the headers beside it, as a program of their day was. Never change either. */
#include <unistd.h>

#include "ovni.h"
#include "vt_user.h"
#include "weft.h"

int main(void) {
    uint32_t step = weft_region("step");
    weft_thread_name("solver");
    weft_enter(step);
    weft_set_int64(weft_counter("int64", "cells", "mesh", WEFT_INT64), -1);
    weft_set_uint64(weft_counter("uint64", NULL, NULL, WEFT_UINT64), 2);
    weft_set_float(weft_counter("float", NULL, NULL, WEFT_FLOAT), 3.5f);
    weft_set_double(weft_counter("double", NULL, NULL, WEFT_DOUBLE), 4.5);
    weft_marker("weft", "text");
    weft_leave(step);

    VT_USER_START("vt");
    VT_COUNT_SIGNED_VAL(VT_COUNT_DEF("vt signed", "#", VT_COUNT_TYPE_SIGNED, VT_COUNT_DEFGROUP), -5);
    VT_COUNT_DOUBLE_VAL(VT_COUNT_DEF("vt double", "#", VT_COUNT_TYPE_DOUBLE, VT_COUNT_DEFGROUP), 6.5);
    VT_MARKER(VT_MARKER_DEF("vt", VT_MARKER_TYPE_WARNING), "text");
    VT_USER_END("vt");

    ovni_version_check();
    ovni_proc_init(1, "loom", getpid());
    ovni_thread_init(getpid());
    struct ovni_ev event = {0};
    int32_t payload[] = {-1, -1, 0, 0};
    ovni_ev_set_mcv(&event, "OHx");
    ovni_ev_set_clock(&event, ovni_clock_now());
    ovni_payload_add(&event, (uint8_t *)payload, sizeof payload);
    ovni_ev_emit(&event);
    ovni_mark_type(7, OVNI_MARK_STACK, "phase");
    ovni_mark_label(7, 1, "ovni");
    ovni_mark_push(7, 1);
    ovni_mark_pop(7, 1);
    ovni_thread_free();
    ovni_proc_fini();
    printf("%d %d\n", ovni_ev_size(&event), ovni_payload_size(&event));
}
