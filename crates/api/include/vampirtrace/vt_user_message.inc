/* The messages of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_MESSAGE_INC
#define _VT_USER_MESSAGE_INC
#define VT_MSG_DEFCOMM -1
#define VT_COMM_WORLD -1
#if defined(VTRACE) && !defined(VTRACE_NO_MSG)
#define VT_MSG_COMM_DEF(vt_name,vt_id) call VT_User_msg_comm_def__(vt_name,vt_id)
#define VT_MSG_SEND(vt_comm,vt_tag,vt_bytes) call VT_User_msg_send__(vt_comm,vt_tag,vt_bytes)
#define VT_MSG_RECV(vt_comm,vt_tag,vt_bytes) call VT_User_msg_recv__(vt_comm,vt_tag,vt_bytes)
#else
#define VT_MSG_COMM_DEF(vt_name,vt_id)
#define VT_MSG_SEND(vt_comm,vt_tag,vt_bytes)
#define VT_MSG_RECV(vt_comm,vt_tag,vt_bytes)
#endif
#define VT_COMM_DEF VT_MSG_COMM_DEF
#define VT_SEND VT_MSG_SEND
#define VT_RECV VT_MSG_RECV
#endif
