/* The control of recording of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_CONTROL_INC
#define _VT_USER_CONTROL_INC
#if defined(VTRACE) && !defined(VTRACE_NO_CONTROL)
#define VT_ON() call VT_User_trace_on__()
#define VT_OFF() call VT_User_trace_off__()
#define VT_IS_ON(vt_on) call VT_User_is_trace_on__(vt_on)
#define VT_BUFFER_FLUSH() call VT_User_buffer_flush__()
#define VT_TIMESYNC() call VT_User_timesync__()
#define VT_UPDATE_COUNTER() call VT_User_update_counter__()
#define VT_SET_REWIND_MARK() call VT_User_set_rewind_mark__()
#define VT_REWIND() call VT_User_rewind__()
#else
#define VT_ON()
#define VT_OFF()
#define VT_IS_ON(vt_on) vt_on = 1
#define VT_BUFFER_FLUSH()
#define VT_TIMESYNC()
#define VT_UPDATE_COUNTER()
#define VT_SET_REWIND_MARK()
#define VT_REWIND()
#endif
#endif
