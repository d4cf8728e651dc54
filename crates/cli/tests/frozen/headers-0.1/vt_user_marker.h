/* VampirTrace's markers, as weft provides them. See vt_user.h. */
#ifndef _VT_USER_MARKER_H
#define _VT_USER_MARKER_H

#include "vt_user_linkage.h"

#define VT_MARKER_TYPE_ERROR 1
#define VT_MARKER_TYPE_WARNING 2
#define VT_MARKER_TYPE_HINT 3

WEFT_VT_CALL unsigned int VT_User_marker_def__(const char *name, int type);
WEFT_VT_CALL void VT_User_marker__(unsigned int id, const char *text);

#if defined(VTRACE) && !defined(VTRACE_NO_MARKER)
#define VT_MARKER_DEF(name, type) VT_User_marker_def__((name), (type))
#define VT_MARKER(id, text) VT_User_marker__((id), (text))
#else
#define VT_MARKER_DEF(name, type) 0
#define VT_MARKER(id, text)
#endif

#endif
