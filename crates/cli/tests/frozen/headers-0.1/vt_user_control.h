/* VampirTrace's control of recording, as weft provides it. See vt_user.h. */
#ifndef _VT_USER_CONTROL_H
#define _VT_USER_CONTROL_H

#include "vt_user_linkage.h"

WEFT_VT_CALL void VT_User_trace_on__(void);
WEFT_VT_CALL void VT_User_trace_off__(void);
WEFT_VT_CALL int VT_User_is_trace_on__(void);
WEFT_VT_CALL void VT_User_buffer_flush__(void);
WEFT_VT_CALL void VT_User_timesync__(void);
WEFT_VT_CALL void VT_User_update_counter__(void);
WEFT_VT_CALL void VT_User_set_rewind_mark__(void);
WEFT_VT_CALL void VT_User_rewind__(void);

#if defined(VTRACE) && !defined(VTRACE_NO_CONTROL)
#define VT_ON() VT_User_trace_on__()
#define VT_OFF() VT_User_trace_off__()
#define VT_IS_ON() VT_User_is_trace_on__()
#define VT_BUFFER_FLUSH() VT_User_buffer_flush__()
#define VT_TIMESYNC() VT_User_timesync__()
#define VT_UPDATE_COUNTER() VT_User_update_counter__()
#define VT_SET_REWIND_MARK() VT_User_set_rewind_mark__()
#define VT_REWIND() VT_User_rewind__()
#else
#define VT_ON()
#define VT_OFF()
#define VT_IS_ON() 1
#define VT_BUFFER_FLUSH()
#define VT_TIMESYNC()
#define VT_UPDATE_COUNTER()
#define VT_SET_REWIND_MARK()
#define VT_REWIND()
#endif

#endif
