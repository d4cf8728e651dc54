/* weft.h from C. Its siblings in other languages record the same. */
#include <weft.h>

int main(void) {
    uint32_t step = weft_region("step"), refine = weft_region("refine");
    weft_thread_name("solver");
    weft_enter(step);
    weft_enter(refine);
    weft_set_int64(weft_counter("cells", "cells", "mesh", WEFT_INT64), INT64_MIN);
    weft_set_double(weft_counter("error", "m", "mesh", WEFT_DOUBLE), 1e-300);
    weft_marker("converged", "after 3 steps");
    weft_leave(refine);
    weft_pause();
    weft_enter(weft_region("hidden"));
    weft_leave(weft_region("hidden"));
    weft_resume();
    weft_leave(step);
    return 0;
}
