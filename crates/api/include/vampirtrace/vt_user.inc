/* The VampirTrace user API for Fortran, through the C preprocessor. vt_user.h has the switches. */
#include "vt_user_comment.inc"
#include "vt_user_control.inc"
#include "vt_user_count.inc"
#include "vt_user_marker.inc"
#include "vt_user_message.inc"
#include "vt_user_region.inc"
