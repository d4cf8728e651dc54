// weft.h from C++. Its siblings in other languages record the same.
#include <weft.h>

namespace mesh {
void refine() {
    WEFT_SCOPE("refine");
    weft_set_int64(weft_counter("cells", "cells", "mesh", WEFT_INT64), INT64_MIN);
    weft_set_double(weft_counter("error", "m", "mesh", WEFT_DOUBLE), 1e-300);
    weft_marker("converged", "after 3 steps");
    throw 1;
}
} // namespace mesh

int main() {
    weft_thread_name("solver");
    weft::Scope step("step");
    try {
        mesh::refine();
    } catch (int) {
    }
    weft_pause();
    { weft::Scope hidden(weft_region("hidden")); }
    weft_resume();
}
