/* What VampirTrace would abort at or misrecord, three times over. Each part is included alone. */
#include <vt_user_count.h>
#include <vt_user_marker.h>
#include <vt_user_message.h>
#include <vt_user_region.h>
#include <weft.h>

int main(void) {
    for (int i = 0; i < 3; i++) {
        VT_USER_END("never begun");
        VT_USER_START("begun");
        VT_USER_END("another");
        VT_USER_START2(12345);
        VT_USER_END2(12345);
        VT_COUNT_DOUBLE_VAL(VT_COUNT_DEF("odd", 0, 99, 77), 1.5);
        VT_COUNT_SIGNED_VAL(12345, 1);
        VT_MARKER(VT_MARKER_DEF("odd", 0), 0);
        VT_MARKER(12345, "text");
        VT_MSG_SEND(12345, i, 8);
        weft_enter(54321);
        weft_leave(54321);
        weft_set_int64(54321, 1);
    }
}
