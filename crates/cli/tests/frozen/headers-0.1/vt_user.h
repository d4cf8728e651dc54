/* VampirTrace's user API, as weft provides it. Build with `cc -DVTRACE app.c $(weft flags vt)`.
 *
 * Without VTRACE the macros compile to nothing and evaluate no argument. VTRACE_NO_COUNT, _COMMENT,
 * _MARKER, _CONTROL, _MSG and _REGION do that to one part. Each part can be included alone.
 */
#ifndef _VT_USER_H
#define _VT_USER_H

#include <stdlib.h>

#include "vt_user_comment.h"
#include "vt_user_control.h"
#include "vt_user_count.h"
#include "vt_user_marker.h"
#include "vt_user_message.h"
#include "vt_user_region.h"

#endif
