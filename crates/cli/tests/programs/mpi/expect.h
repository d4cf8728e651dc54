/* Lets a test program keep its own account of what a trace of it must hold.
 * Each rank writes lines to the file expected.RANK:
 *   call NAME LINE COUNT    calls that it made
 *   message TO BYTES        a message that it sent and that was received
 *   event JSON              fields of its next collective, one-sided or I/O event
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;
static FILE *account;
static struct { const char *text; long count; } calls_by_line[1000];

/* Counts a call. It must be on one line, and alone there. */
#define C(call) (calls_by_line[__LINE__].text = #call, \
                 __atomic_add_fetch(&calls_by_line[__LINE__].count, 1, __ATOMIC_RELAXED), (call))

#define CHECK(condition) \
    ((condition) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(9), 0))

#define EVENT(format, ...) fprintf(account, "event {" format "}\n", __VA_ARGS__)

static void open_account(int trace_rank) {
    char name[32];
    snprintf(name, sizeof name, "expected.%d", trace_rank);
    account = fopen(name, "w");
}

static void sent(int to, long long bytes) { fprintf(account, "message %d %lld\n", to, bytes); }

static void close_account(void) {
    for (int line = 0; line < 1000; line++) {
        const char *text = calls_by_line[line].text;
        if (text)
            fprintf(account, "call %.*s %d %ld\n", (int)strcspn(text, "("), text, line,
                    calls_by_line[line].count);
    }
    fclose(account);
}

#define BEGIN(level) do { int provided; \
    C(MPI_Init_thread(NULL, NULL, level, &provided)); \
    CHECK(provided >= level); \
} while (0)
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define IGNORE_ALL MPI_STATUSES_IGNORE
