/* The markers of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_MARKER_INC
#define _VT_USER_MARKER_INC
#define VT_MARKER_TYPE_ERROR 1
#define VT_MARKER_TYPE_WARNING 2
#define VT_MARKER_TYPE_HINT 3
#if defined(VTRACE) && !defined(VTRACE_NO_MARKER)
#define VT_MARKER_DEF(vt_name,vt_type,vt_id) call VT_User_marker_def__(vt_name,vt_type,vt_id)
#define VT_MARKER(vt_id,vt_text) call VT_User_marker__(vt_id,vt_text)
#else
#define VT_MARKER_DEF(vt_name,vt_type,vt_id)
#define VT_MARKER(vt_id,vt_text)
#endif
#endif
