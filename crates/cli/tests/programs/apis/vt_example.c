/* Every call of VampirTrace's API. It is valid C and C++, and prints what VT_IS_ON gave. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <vt_user.h>

int main(void) {
    int evaluated = 0, was_on;
    char name[8];
    unsigned int group = VT_COUNT_GROUP_DEF("mesh");
    unsigned int cells = VT_COUNT_DEF("cells", "#", VT_COUNT_TYPE_SIGNED, group);
    unsigned int bytes = VT_COUNT_DEF("bytes", "B", VT_COUNT_TYPE_UNSIGNED, group);
    unsigned int load = VT_COUNT_DEF("load", "%", VT_COUNT_TYPE_FLOAT, VT_COUNT_DEFGROUP);
    unsigned int error = VT_COUNT_DEF("error", "m", VT_COUNT_TYPE_DOUBLE, VT_COUNT_DEFGROUP);
    unsigned int solve = VT_USER_DEF("solve", "Physics", "solver.c", 12);
    unsigned int slow = VT_MARKER_DEF("slow", VT_MARKER_TYPE_WARNING);
    unsigned int comm = VT_MSG_COMM_DEF("queue");
    if (solve != VT_USER_DEF("solve", "Physics", "solver.c", 12)) return 9;
    VT_COMMENT_DEF("an example");

    VT_USER_START("step");
    VT_COUNT_SIGNED_VAL(cells, LLONG_MIN + evaluated++);
    VT_COUNT_SIGNED_VAL(cells, LLONG_MAX);
    VT_COUNT_UNSIGNED_VAL(bytes, ULLONG_MAX);
    VT_COUNT_FLOAT_VAL(load, 0.25f);
    VT_COUNT_DOUBLE_VAL(error, -INFINITY);
    VT_COUNT_DOUBLE_VAL(error, NAN);
    VT_USER_START2(solve);
    VT_MARKER(slow, "50%% done");
    VT_COMMENT("half way");
    VT_USER_END2(solve);
    VT_OFF();
    was_on = VT_IS_ON();
    VT_USER_START("hidden");
    VT_COUNT_SIGNED_VAL(cells, 1);
    VT_MARKER(slow, "hidden");
    VT_USER_END("hidden");
    VT_ON();
    VT_MSG_SEND(comm, 7, 100);
    VT_MSG_RECV(comm, 7, 100);
    VT_USER_END("step");

    /* One buffer, two names. */
    for (int i = 0; i < 2; i++) {
        strcpy(name, i ? "second" : "first");
        VT_USER_START(name);
        VT_USER_END(name);
    }
#ifdef __cplusplus
    try {
        VT_TRACER("scope")
        { VT_TRACER(solve); }
        throw 1;
    } catch (int) {
    }
#endif
    VT_BUFFER_FLUSH();
    VT_TIMESYNC();
    VT_UPDATE_COUNTER();
    VT_SET_REWIND_MARK();
    VT_REWIND();
    printf("%d %d %d\n", was_on, VT_IS_ON(), evaluated);
    return 0;
}
