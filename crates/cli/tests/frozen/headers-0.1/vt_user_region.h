/* VampirTrace's regions, as weft provides them. See vt_user.h. */
#ifndef _VT_USER_REGION_H
#define _VT_USER_REGION_H

#include "vt_user_linkage.h"

WEFT_VT_CALL void VT_User_start__(const char *name, const char *file, int line);
WEFT_VT_CALL void VT_User_end__(const char *name);
WEFT_VT_CALL unsigned int VT_User_def__(const char *name, const char *group, const char *file,
                                        int line);
WEFT_VT_CALL void VT_User_start2__(unsigned int id);
WEFT_VT_CALL void VT_User_end2__(unsigned int id);

#if defined(VTRACE) && !defined(VTRACE_NO_REGION)
#define VT_USER_START(name) VT_User_start__((name), __FILE__, __LINE__)
#define VT_USER_END(name) VT_User_end__((name))
#define VT_USER_DEF(name, group, file, line) VT_User_def__((name), (group), (file), (line))
#define VT_USER_START2(id) VT_User_start2__((id))
#define VT_USER_END2(id) VT_User_end2__((id))

#ifdef __cplusplus
/* A region that lasts to the end of the scope. Its argument is a name, or an id of VT_USER_DEF. */
class VT_Tracer {
public:
    __attribute__((no_instrument_function)) VT_Tracer(const char *name, const char *file, int line)
        : name_(name), id_(0) {
        VT_User_start__(name, file, line);
    }
    __attribute__((no_instrument_function)) VT_Tracer(unsigned int id, const char *, int)
        : name_(0), id_(id) {
        VT_User_start2__(id);
    }
    /* The name may have been a temporary, so it is not read again. */
    __attribute__((no_instrument_function)) ~VT_Tracer() {
        name_ ? VT_User_end__(0) : VT_User_end2__(id_);
    }

private:
    VT_Tracer(const VT_Tracer &);
    VT_Tracer &operator=(const VT_Tracer &);
    const char *name_;
    unsigned int id_;
};

#define VT_TRACER(region) VT_Tracer vt_tracer__((region), __FILE__, __LINE__);
#endif
#else
#define VT_USER_START(name)
#define VT_USER_END(name)
#define VT_USER_DEF(name, group, file, line) 0
#define VT_USER_START2(id)
#define VT_USER_END2(id)
#define VT_TRACER(region)
#endif

#endif
