/* ovni's API, as weft provides it. Build with `cc app.c $(weft flags ovni)`.
 *
 * The structures and functions are binary compatible with libovni 1.14. Where that would abort,
 * weft warns once and goes on.
 */
#ifndef OVNI_H
#define OVNI_H

#include <limits.h>
#include <linux/limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define OVNI_LIB_VERSION "1.14.0"
#define OVNI_GIT_COMMIT "weft"
#define OVNI_MODEL_VERSION "1.1.0"
#define OVNI_METADATA_VERSION 3
#define OVNI_STREAM_MAGIC "ovni"
#define OVNI_STREAM_VERSION 1
#define OVNI_STREAM_EXT ".obs"
#define OVNI_TRACEDIR "ovni"
#define OVNI_MAX_HOSTNAME 512
#define OVNI_MAX_EV_BUF (2LL << 20)

/* Calling through the global offset table saves a jump in each of an event's calls. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define WEFT_OVNI_CALL __attribute__((noplt))
#endif
#endif
#ifndef WEFT_OVNI_CALL
#define WEFT_OVNI_CALL
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum ovni_ev_flags { OVNI_EV_JUMBO = 0x10 };
enum ovni_mark_flags { OVNI_MARK_STACK = 1 };

struct __attribute__((packed)) ovni_jumbo_payload {
    uint32_t size;
    uint8_t data[1];
};

union __attribute__((packed)) ovni_ev_payload {
    int8_t i8[16];
    int16_t i16[8];
    int32_t i32[4];
    int64_t i64[2];
    uint8_t u8[16];
    uint16_t u16[8];
    uint32_t u32[4];
    uint64_t u64[2];
    struct ovni_jumbo_payload jumbo;
};

struct __attribute__((packed)) ovni_ev_header {
    uint8_t flags, model, category, value;
    uint64_t clock;
};

/* Zero one before filling it. */
struct __attribute__((packed)) ovni_ev {
    struct ovni_ev_header header;
    union ovni_ev_payload payload;
};

struct __attribute__((packed)) ovni_stream_header {
    char magic[4];
    uint32_t version;
};

#define ovni_version_check() ovni_version_check_str(OVNI_LIB_VERSION)
void ovni_version_check_str(const char *version);
void ovni_version_get(const char **version, const char **commit);

/* Once for the process, before and after all its threads. */
void ovni_proc_init(int app, const char *loom, int pid);
void ovni_proc_fini(void);

/* Once for each thread, before and after its other calls. */
void ovni_thread_init(pid_t tid);
void ovni_thread_free(void);
int ovni_thread_isready(void);

void ovni_thread_require(const char *model, const char *version);
void ovni_proc_set_rank(int rank, int nranks);
void ovni_add_cpu(int index, int phyid);

/* Nanoseconds of CLOCK_MONOTONIC. */
WEFT_OVNI_CALL uint64_t ovni_clock_now(void);

WEFT_OVNI_CALL void ovni_ev_set_mcv(struct ovni_ev *ev, const char *mcv);
WEFT_OVNI_CALL void ovni_ev_set_clock(struct ovni_ev *ev, uint64_t clock);
uint64_t ovni_ev_get_clock(const struct ovni_ev *ev);

/* Appends 2 bytes or more, up to 16 in all. */
WEFT_OVNI_CALL void ovni_payload_add(struct ovni_ev *ev, const uint8_t *buf, int size);
int ovni_payload_size(const struct ovni_ev *ev);
int ovni_ev_size(const struct ovni_ev *ev);

/* An event is in the trace when these return, so ovni_flush has nothing to do. */
WEFT_OVNI_CALL void ovni_ev_emit(struct ovni_ev *ev);
void ovni_ev_jumbo_emit(struct ovni_ev *ev, const uint8_t *buf, uint32_t bufsize);
void ovni_flush(void);

/* The calling thread's metadata. A key is a path with dots. Free what ovni_attr_get_json gives. */
int ovni_attr_has(const char *key);
void ovni_attr_set_double(const char *key, double num);
void ovni_attr_set_boolean(const char *key, int value);
void ovni_attr_set_str(const char *key, const char *value);
void ovni_attr_set_json(const char *key, const char *json);
double ovni_attr_get_double(const char *key);
int ovni_attr_get_boolean(const char *key);
const char *ovni_attr_get_str(const char *key);
char *ovni_attr_get_json(const char *key);
void ovni_attr_flush(void);

/* A type is from 0 to 99, and a value is not 0. Push and pop need OVNI_MARK_STACK. */
void ovni_mark_type(int32_t type, long flags, const char *title);
void ovni_mark_label(int32_t type, int64_t value, const char *label);
WEFT_OVNI_CALL void ovni_mark_push(int32_t type, int64_t value);
WEFT_OVNI_CALL void ovni_mark_pop(int32_t type, int64_t value);
WEFT_OVNI_CALL void ovni_mark_set(int32_t type, int64_t value);

/* An optimising compiler may use these in place of the library's, which saves two calls an event. */
#ifdef __GNUC__
#define WEFT_OVNI_INLINE extern __inline__ __attribute__((gnu_inline, no_instrument_function))

WEFT_OVNI_INLINE void ovni_ev_set_mcv(struct ovni_ev *ev, const char *mcv) {
    /* One store, so that the processor can forward it to the load in ovni_ev_emit. */
    uint32_t model = mcv[0] & 0xff, category = mcv[1] & 0xff, value = mcv[2] & 0xff;
    uint32_t head = ev->header.flags | model << 8 | category << 16 | value << 24;
    memcpy(ev, &head, sizeof head);
}

WEFT_OVNI_INLINE void ovni_ev_set_clock(struct ovni_ev *ev, uint64_t clock) {
    ev->header.clock = clock;
}

#undef WEFT_OVNI_INLINE
#endif

#ifdef __cplusplus
}
#endif

#undef WEFT_OVNI_CALL

#endif
