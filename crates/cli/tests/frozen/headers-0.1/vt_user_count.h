/* VampirTrace's counters, as weft provides them. See vt_user.h. */
#ifndef _VT_USER_COUNT_H
#define _VT_USER_COUNT_H

#include "vt_user_linkage.h"

#define VT_COUNT_DEFGROUP -1
#define VT_COUNT_TYPE_SIGNED 1
#define VT_COUNT_TYPE_UNSIGNED 2
#define VT_COUNT_TYPE_FLOAT 3
#define VT_COUNT_TYPE_DOUBLE 4
#define VT_COUNT_TYPE_INTEGER 11
#define VT_COUNT_TYPE_INTEGER8 12
#define VT_COUNT_TYPE_REAL 13

WEFT_VT_CALL unsigned int VT_User_count_group_def__(const char *name);
WEFT_VT_CALL unsigned int VT_User_count_def__(const char *name, const char *unit, int type,
                                              unsigned int group);
WEFT_VT_CALL void VT_User_count_signed_val__(unsigned int id, long long value);
WEFT_VT_CALL void VT_User_count_unsigned_val__(unsigned int id, unsigned long long value);
WEFT_VT_CALL void VT_User_count_float_val__(unsigned int id, float value);
WEFT_VT_CALL void VT_User_count_double_val__(unsigned int id, double value);

#if defined(VTRACE) && !defined(VTRACE_NO_COUNT)
#define VT_COUNT_GROUP_DEF(name) VT_User_count_group_def__((name))
#define VT_COUNT_DEF(name, unit, type, group) VT_User_count_def__((name), (unit), (type), (group))
#define VT_COUNT_SIGNED_VAL(id, value) VT_User_count_signed_val__((id), (value))
#define VT_COUNT_UNSIGNED_VAL(id, value) VT_User_count_unsigned_val__((id), (value))
#define VT_COUNT_FLOAT_VAL(id, value) VT_User_count_float_val__((id), (value))
#define VT_COUNT_DOUBLE_VAL(id, value) VT_User_count_double_val__((id), (value))
#else
#define VT_COUNT_GROUP_DEF(name) 0
#define VT_COUNT_DEF(name, unit, type, group) 0
#define VT_COUNT_SIGNED_VAL(id, value)
#define VT_COUNT_UNSIGNED_VAL(id, value)
#define VT_COUNT_FLOAT_VAL(id, value)
#define VT_COUNT_DOUBLE_VAL(id, value)
#endif

#endif
