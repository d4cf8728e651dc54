/* How the parts of vt_user.h declare their functions. */
#ifndef WEFT_VT_LINKAGE_H
#define WEFT_VT_LINKAGE_H

#ifdef __cplusplus
#define __VT_EXTERN_DECL extern "C"
#else
#define __VT_EXTERN_DECL extern
#endif

/* Calling through the global offset table saves a jump on every event. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define WEFT_VT_CALL __VT_EXTERN_DECL __attribute__((noplt))
#endif
#endif
#ifndef WEFT_VT_CALL
#define WEFT_VT_CALL __VT_EXTERN_DECL
#endif

#endif
