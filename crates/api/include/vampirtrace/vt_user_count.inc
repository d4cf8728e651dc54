/* The counters of VampirTrace, for Fortran. See vt_user.inc. */
#ifndef _VT_USER_COUNT_INC
#define _VT_USER_COUNT_INC
#define VT_COUNT_DEFGROUP -1
#define VT_COUNT_TYPE_DOUBLE 4
#define VT_COUNT_TYPE_INTEGER 11
#define VT_COUNT_TYPE_INTEGER8 12
#define VT_COUNT_TYPE_REAL 13
#if defined(VTRACE) && !defined(VTRACE_NO_COUNT)
#define VT_COUNT_GROUP_DEF(vt_name,vt_id) call VT_User_count_group_def__(vt_name,vt_id)
#define VT_COUNT_DEF(vt_name,vt_unit,vt_type,vt_group,vt_id) call VT_User_count_def__(vt_name,vt_unit,vt_type,vt_group,vt_id)
#define VT_COUNT_INTEGER_VAL(vt_id,vt_v) call VT_User_count_integer_val__(vt_id,vt_v)
#define VT_COUNT_INTEGER8_VAL(vt_id,vt_v) call VT_User_count_integer8_val__(vt_id,vt_v)
#define VT_COUNT_REAL_VAL(vt_id,vt_v) call VT_User_count_real_val__(vt_id,vt_v)
#define VT_COUNT_DOUBLE_VAL(vt_id,vt_v) call VT_User_count_double_val__(vt_id,vt_v)
#else
#define VT_COUNT_GROUP_DEF(vt_name,vt_id)
#define VT_COUNT_DEF(vt_name,vt_unit,vt_type,vt_group,vt_id)
#define VT_COUNT_INTEGER_VAL(vt_id,vt_v)
#define VT_COUNT_INTEGER8_VAL(vt_id,vt_v)
#define VT_COUNT_REAL_VAL(vt_id,vt_v)
#define VT_COUNT_DOUBLE_VAL(vt_id,vt_v)
#endif
#endif
