/* VampirTrace's comments, as weft provides them. See vt_user.h. */
#ifndef _VT_USER_COMMENT_H
#define _VT_USER_COMMENT_H

#include "vt_user_linkage.h"

WEFT_VT_CALL void VT_User_comment_def__(const char *text);
WEFT_VT_CALL void VT_User_comment__(const char *text);

#if defined(VTRACE) && !defined(VTRACE_NO_COMMENT)
#define VT_COMMENT_DEF(text) VT_User_comment_def__((text))
#define VT_COMMENT(text) VT_User_comment__((text))
#else
#define VT_COMMENT_DEF(text)
#define VT_COMMENT(text)
#endif

#endif
