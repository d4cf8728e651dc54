/* The regions of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_REGION_INC
#define _VT_USER_REGION_INC
/* The name without its folder is less likely to overrun the line. */
#ifdef __FILE_NAME__
#define VT_FILE__ __FILE_NAME__
#else
#define VT_FILE__ __FILE__
#endif
#if defined(VTRACE) && !defined(VTRACE_NO_REGION)
#define VT_USER_START(vt_name) call VT_User_start__(vt_name,VT_FILE__,__LINE__)
#define VT_USER_END(vt_name) call VT_User_end__(vt_name)
#define VT_USER_DEF(vt_name,vt_group,vt_file,vt_line,vt_id) call VT_User_def__(vt_name,vt_group,'',0,vt_id)
#define VT_USER_START2(vt_id) call VT_User_start2__(vt_id)
#define VT_USER_END2(vt_id) call VT_User_end2__(vt_id)
#else
#define VT_USER_START(vt_name)
#define VT_USER_END(vt_name)
#define VT_USER_DEF(vt_name,vt_group,vt_file,vt_line,vt_id)
#define VT_USER_START2(vt_id)
#define VT_USER_END2(vt_id)
#endif
#endif
