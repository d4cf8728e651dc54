/* The comments of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_COMMENT_INC
#define _VT_USER_COMMENT_INC
#if defined(VTRACE) && !defined(VTRACE_NO_COMMENT)
#define VT_COMMENT_DEF(vt_text) call VT_User_comment_def__(vt_text)
#define VT_COMMENT(vt_text) call VT_User_comment__(vt_text)
#else
#define VT_COMMENT_DEF(vt_text)
#define VT_COMMENT(vt_text)
#endif
#endif
