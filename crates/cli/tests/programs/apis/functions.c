/* For -finstrument-functions: functions CASE. */
#include <setjmp.h>
#include <string.h>
#include <unistd.h>
#include <vt_user.h>
#include <weft.h>

static volatile long total;
static jmp_buf way_out;

static void tiny(void) { total++; }
static void small(void) { for (int i = 0; i < 100; i++) total = total / 3 + i; }
static void slow(void) { usleep(1000); }
static void leaf(void) { total++; }

static void solve_inner(void) { leaf(); }

static void solve(void) {
    solve_inner();
    leaf();
}

static void jump(int depth) {
    if (depth > 0) jump(depth - 1);
    else if (total > 0) longjmp(way_out, 1);
}

static void catch_jump(void) {
    if (!setjmp(way_out)) jump(3);
}

/* Regions that begin and end in functions of their own. */
static void begin_phases(void) {
    VT_USER_START("vt phase");
    weft_enter(weft_region("phase"));
}

static void end_phases(void) {
    weft_leave(weft_region("phase"));
    VT_USER_END("vt phase");
}

int main(int argc, char **argv) {
    if (strcmp(argv[argc - 1], "hot") == 0) {
        for (int i = 0; i < 1000000; i++) tiny();
        return slow(), 0;
    }
    if (strcmp(argv[argc - 1], "busy") == 0) {
        for (int i = 0; i < 1000000; i++) small();
        return 0;
    }
    begin_phases();
    for (int i = 0; i < 10; i++) solve();
    end_phases();
    catch_jump();
    leaf();
}
