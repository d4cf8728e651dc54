/* VampirTrace's messages, as weft provides them. See vt_user.h. */
#ifndef _VT_USER_MESSAGE_H
#define _VT_USER_MESSAGE_H

#include "vt_user_linkage.h"

#define VT_MSG_DEFCOMM -1
#define VT_COMM_WORLD -1

WEFT_VT_CALL unsigned int VT_User_msg_comm_def__(const char *name);
WEFT_VT_CALL void VT_User_msg_send__(unsigned int comm, unsigned int tag, unsigned int bytes);
WEFT_VT_CALL void VT_User_msg_recv__(unsigned int comm, unsigned int tag, unsigned int bytes);

#if defined(VTRACE) && !defined(VTRACE_NO_MSG)
#define VT_MSG_COMM_DEF(name) VT_User_msg_comm_def__((name))
#define VT_MSG_SEND(comm, tag, bytes) VT_User_msg_send__((comm), (tag), (bytes))
#define VT_MSG_RECV(comm, tag, bytes) VT_User_msg_recv__((comm), (tag), (bytes))
#else
#define VT_MSG_COMM_DEF(name) 0
#define VT_MSG_SEND(comm, tag, bytes)
#define VT_MSG_RECV(comm, tag, bytes)
#endif

#define VT_COMM_DEF VT_MSG_COMM_DEF
#define VT_SEND VT_MSG_SEND
#define VT_RECV VT_MSG_RECV

#endif
