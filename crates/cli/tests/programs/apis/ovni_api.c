/* Uses ovni's API well and badly: ovni_api [ARGUMENTS] CASE. It exits with 9 if a result is wrong. */
#define _GNU_SOURCE
#include <instr_tampi.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(9)))
#define REPEAT(times, state)              \
    for (int i = 0; i < times; i++) {     \
        instr_tampi_##state##_enter();    \
        instr_tampi_##state##_exit();     \
    }

_Static_assert(sizeof(struct ovni_ev) == 28 && offsetof(struct ovni_ev, header.clock) == 4, "ABI");

static void emit(const char *mcv, const void *payload, int size) {
    struct ovni_ev event = {0};
    ovni_ev_set_clock(&event, ovni_clock_now());
    ovni_ev_set_mcv(&event, mcv);
    if (size > 0) ovni_payload_add(&event, payload, size);
    ovni_ev_emit(&event);
}

static void begin(void) {
    ovni_version_check();
    ovni_proc_init(1, "node.0", getpid());
    CHECK(!ovni_thread_isready());
    ovni_thread_init(gettid());
    CHECK(ovni_thread_isready());
    ovni_add_cpu(0, 5);
    instr_tampi_init();
    emit("OHx", (int32_t[]){0, -1, 0, 0}, 16);
}

static void end(void) {
    emit("OHe", NULL, 0);
    ovni_flush();
    ovni_thread_free();
    CHECK(!ovni_thread_isready());
    ovni_proc_fini();
}

static void everything(void) {
    const char *version, *commit;
    ovni_version_get(&version, &commit);
    CHECK(strcmp(version, "1.14.0") == 0 && commit);
    ovni_proc_set_rank(0, 1);

    struct ovni_ev event = {0};
    ovni_ev_set_clock(&event, 77);
    ovni_payload_add(&event, (const uint8_t *)"abc", 3);
    ovni_payload_add(&event, (const uint8_t *)"de", 2);
    ovni_ev_set_mcv(&event, "OB.");
    CHECK(ovni_ev_get_clock(&event) == 77 && event.header.flags == 4 && event.header.value == '.');
    CHECK(ovni_payload_size(&event) == 5 && ovni_ev_size(&event) == 17 && event.payload.u8[4] == 'e');

    /* Longer than a chunk of the trace. */
    static uint8_t data[600001];
    for (size_t i = 0; i < sizeof data; i++) data[i] = i % 251;
    struct ovni_ev jumbo = {0};
    ovni_ev_set_mcv(&jumbo, "OB.");
    ovni_ev_set_clock(&jumbo, ovni_clock_now());
    ovni_ev_jumbo_emit(&jumbo, data, sizeof data);
    CHECK(jumbo.header.flags == 0x13 && ovni_ev_size(&jumbo) == 16 + sizeof data);

    ovni_attr_set_double("app.size", 3);
    ovni_attr_set_double("app.step", 0.25);
    ovni_attr_set_boolean("app.fast", 7);
    ovni_attr_set_str("app.name", "a \"b\"");
    ovni_attr_set_json("app.list", "[1, {\"x\": null}]");
    ovni_attr_flush();
    CHECK(ovni_attr_has("app.size") && !ovni_attr_has("app.other") && ovni_attr_has("ovni.tid"));
    CHECK(ovni_attr_get_double("app.size") == 3 && ovni_attr_get_double("app.step") == 0.25);
    CHECK(ovni_attr_get_boolean("app.fast") == 1);
    CHECK(strcmp(ovni_attr_get_str("app.name"), "a \"b\"") == 0);
    char *json = ovni_attr_get_json("app.list");
    CHECK(strcmp(json, "[1,{\"x\":null}]") == 0);
    free(json);

    ovni_mark_type(3, OVNI_MARK_STACK, "phase");
    ovni_mark_label(3, 1, "solve");
    ovni_mark_type(4, 0, "step");
    ovni_mark_push(3, 1);
    ovni_mark_push(3, -2);
    ovni_mark_set(4, INT64_MIN);
    ovni_mark_set(4, 12);
    ovni_mark_pop(3, -2);
    ovni_mark_pop(3, 1);

    REPEAT(1, issue_nonblk_op)
    REPEAT(2, check_global_array)
    REPEAT(3, library_interface)
    REPEAT(4, library_polling)
    REPEAT(5, add_queues)
    REPEAT(6, transfer_queues)
    REPEAT(7, completed_request)
    REPEAT(8, test_request)
    REPEAT(9, testall_requests)
    REPEAT(10, testsome_requests)
    REPEAT(11, create_ticket)
    REPEAT(12, wait_ticket)
}

static uint64_t monotonic(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* The clock never steps back, and stays with the kernel's. */
static void *watch_clock(void *unused) {
    enum { SLACK_NS = 5000 };
    uint64_t last = 0;
    for (int i = 0; i < 1000000; i++) {
        uint64_t before = monotonic(), now = ovni_clock_now();
        CHECK(now >= last && now + SLACK_NS >= before && now <= monotonic() + SLACK_NS);
        last = now;
        if (i % 200000 == 0) usleep(3000);
    }
    return unused;
}

static volatile uint64_t own_clock;

static void emit_at_own_clock(const char *mcv, int size) {
    struct ovni_ev event = {0};
    ovni_ev_set_clock(&event, own_clock);
    ovni_ev_set_mcv(&event, mcv);
    if (size > 0) ovni_payload_add(&event, (const uint8_t *)"ab", size);
    ovni_ev_emit(&event);
}

static void interrupt(int signal) { emit_at_own_clock("OHC", 0); }

/* Takes these steps of the clock in turn, while a signal handler emits events too. */
static void take_steps(char **steps, int count, int rounds) {
    struct itimerval often = {{0, 100}, {0, 100}}, never = {0};
    own_clock = ovni_clock_now();
    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &often, NULL);
    for (int i = 0; i < rounds * count; i++) {
        own_clock += strtoull(steps[i % count], NULL, 10);
        emit_at_own_clock("OB.", i % 7 == 0 ? 2 : 0);
    }
    setitimer(ITIMER_REAL, &never, NULL);
}

/* libovni aborts at each of these. */
static void mistakes(void) {
    for (int i = 0; i < 3; i++) {
        REPEAT(1, add_queues)
        ovni_proc_init(1, "late", 1);
        ovni_version_check_str("2.0.0");
        ovni_add_cpu(-1, 0);
        ovni_thread_require("a.b", "1");
        ovni_mark_type(100, 0, "title");
        ovni_mark_label(7, 1, "label");
        ovni_mark_set(1, 0);
        ovni_attr_set_json("key", "{");
        CHECK(ovni_attr_get_double("none") == 0 && *ovni_attr_get_str("none") == 0);
        emit("OB.", "x", 1);
    }
    ovni_thread_free();
    ovni_thread_free();
    REPEAT(1, add_queues)
}

int main(int argc, char **argv) {
    const char *name = argv[argc - 1];
    pthread_t thread;
    if (strcmp(name, "mistakes") == 0) return mistakes(), 0;
    begin();
    if (strcmp(name, "everything") == 0) everything();
    if (strcmp(name, "clock") == 0) {
        pthread_create(&thread, NULL, watch_clock, NULL);
        watch_clock(NULL);
        pthread_join(thread, NULL);
    }
    if (strcmp(name, "steps") == 0) take_steps(argv + 2, argc - 3, atoi(argv[1]));
    if (strcmp(name, "many") == 0) {
        REPEAT(1000000, add_queues)
    }
    if (strcmp(name, "fork") == 0 && fork() == 0) {
        begin();
        REPEAT(5, add_queues)
    }
    if (strcmp(name, "killed") == 0) {
        REPEAT(100000, add_queues)
        instr_tampi_wait_ticket_enter();
        emit("OHp", NULL, 0);
        raise(SIGKILL);
    }
    wait(NULL);
    end();
}
