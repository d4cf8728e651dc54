/* weft's annotations: regions, counters and markers. Build with `cc app.c $(weft flags)`.
 *
 * Under `weft run` they are recorded; otherwise each costs an empty call. All functions may be
 * called from any thread, and an id is valid in every thread of its process.
 */
#ifndef WEFT_H
#define WEFT_H

#include <stdint.h>

/* Calling through the global offset table saves a jump on every event. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define WEFT_CALL __attribute__((noplt))
#endif
#endif
#ifndef WEFT_CALL
#define WEFT_CALL
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The id of a region. The same name gives the same id. The name is copied. */
uint32_t weft_region(const char *name);

/* Regions nest: leave them in the opposite order, on the thread that entered them. */
WEFT_CALL void weft_enter(uint32_t region);
WEFT_CALL void weft_leave(uint32_t region);

typedef enum { WEFT_INT64 = 0, WEFT_UINT64 = 1, WEFT_FLOAT = 2, WEFT_DOUBLE = 3 } weft_type;

/* The id of a counter. The same arguments give the same id. `unit` and `group` may be NULL. */
uint32_t weft_counter(const char *name, const char *unit, const char *group, weft_type type);

/* Records a counter's value now, exactly. Use the function for the counter's type. */
WEFT_CALL void weft_set_int64(uint32_t counter, int64_t value);
WEFT_CALL void weft_set_uint64(uint32_t counter, uint64_t value);
WEFT_CALL void weft_set_float(uint32_t counter, float value);
WEFT_CALL void weft_set_double(uint32_t counter, double value);

/* Marks this moment on the calling thread. Both strings are copied; `text` may be NULL. */
WEFT_CALL void weft_marker(const char *name, const char *text);

/* Names the calling thread. */
void weft_thread_name(const char *name);

/* Stop and restart recording on all threads of the process. They do not nest. */
void weft_pause(void);
void weft_resume(void);

#ifdef __cplusplus
}

namespace weft {

/* A region that lasts as long as the object, even if an exception ends it. */
class Scope {
public:
    __attribute__((no_instrument_function)) explicit Scope(uint32_t region) : region_(region) {
        weft_enter(region_);
    }
    __attribute__((no_instrument_function)) explicit Scope(const char *name)
        : region_(weft_region(name)) {
        weft_enter(region_);
    }
    __attribute__((no_instrument_function)) ~Scope() { weft_leave(region_); }

private:
    Scope(const Scope &);
    Scope &operator=(const Scope &);
    uint32_t region_;
};

} /* namespace weft */

/* A region from here to the end of the block. The name is looked up the first time only. */
#define WEFT_SCOPE(name) WEFT_SCOPE_AT_(name, __COUNTER__)
#define WEFT_SCOPE_AT_(name, number) WEFT_SCOPE_NAMED_(name, number)
/* The static has no number: that differs between the files which share an inline function. */
#define WEFT_SCOPE_NAMED_(name, number)                        \
    uint32_t weft_region_##number;                             \
    {                                                          \
        static const uint32_t weft_known_ = weft_region(name); \
        weft_region_##number = weft_known_;                    \
    }                                                          \
    const ::weft::Scope weft_scope_##number(weft_region_##number)
#endif

#undef WEFT_CALL

#endif
