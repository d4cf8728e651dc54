/* Every way to send, receive and complete a message, round a ring of any size from 2. */
#include "expect.h"

static int next, previous, out[1 << 16], in[8][1 << 16];

static void send_modes(void) {
    static char attached[1 << 16];
    MPI_Request r[16];
    void *detached;
    int detached_size;
    C(MPI_Buffer_attach(attached, sizeof attached));
    for (int i = 0; i < 8; i++) {
        C(MPI_Irecv(in[i], 1 << 16, MPI_INT, previous, i, WORLD, &r[i]));
        sent(next, 4 * (i + 1));
    }
    C(MPI_Barrier(WORLD));
    C(MPI_Send(out, 1, MPI_INT, next, 0, WORLD));
    C(MPI_Bsend(out, 2, MPI_INT, next, 1, WORLD));
    C(MPI_Ssend(out, 3, MPI_INT, next, 2, WORLD));
    C(MPI_Rsend(out, 4, MPI_INT, next, 3, WORLD));
    C(MPI_Isend(out, 5, MPI_INT, next, 4, WORLD, &r[8]));
    C(MPI_Ibsend(out, 6, MPI_INT, next, 5, WORLD, &r[9]));
    C(MPI_Issend(out, 7, MPI_INT, next, 6, WORLD, &r[10]));
    C(MPI_Irsend(out, 8, MPI_INT, next, 7, WORLD, &r[11]));
    C(MPI_Waitall(12, r, IGNORE_ALL));
    C(MPI_Buffer_detach(&detached, &detached_size));
    C(MPI_Sendrecv(out, 50000, MPI_INT, next, 9, in[0], 1 << 16, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE));
    sent(next, 200000);
    C(MPI_Sendrecv_replace(in[0], 3, MPI_DOUBLE, previous, 1, next, 1, WORLD, IGNORE));
    sent(previous, 24);
    C(MPI_Sendrecv(NULL, 0, MPI_INT, next, 2, NULL, 0, MPI_INT, previous, 2, WORLD, IGNORE));
    sent(next, 0);
}

/* Three receives, a null request and three sends, for each family to complete. */
static void post(MPI_Request *r, int tag) {
    r[3] = MPI_REQUEST_NULL;
    for (int i = 0; i < 3; i++) {
        C(MPI_Irecv(in[i], 100, MPI_INT, i ? previous : MPI_ANY_SOURCE, tag, WORLD, &r[i]));
        C(MPI_Isend(out, 10 + i, MPI_INT, next, tag, WORLD, &r[4 + i]));
        sent(next, 40 + 4 * i);
    }
}

static void completion_families(void) {
    MPI_Request r[7];
    MPI_Status statuses[7];
    int index, flag, done, indices[7], count;
    post(r, 20);
    for (int i = 6; i >= 0; i--)
        C(MPI_Wait(&r[i], &statuses[i]));
    C(MPI_Get_count(&statuses[2], MPI_INT, &count));
    CHECK(count == 12 && statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 20);
    post(r, 21);
    do C(MPI_Waitany(7, r, &index, IGNORE)); while (index != MPI_UNDEFINED);
    post(r, 22);
    do C(MPI_Waitsome(7, r, &done, indices, statuses)); while (done != MPI_UNDEFINED);
    post(r, 23);
    for (int i = 0; i < 7; i++)
        do C(MPI_Test(&r[i], &flag, IGNORE)); while (!flag);
    post(r, 24);
    do C(MPI_Testall(7, r, &flag, IGNORE_ALL)); while (!flag);
    post(r, 25);
    do C(MPI_Testany(7, r, &index, &flag, IGNORE)); while (!flag || index != MPI_UNDEFINED);
    post(r, 26);
    do C(MPI_Testsome(7, r, &done, indices, IGNORE_ALL)); while (done != MPI_UNDEFINED);
    post(r, 27);
    do C(MPI_Request_get_status(r[0], &flag, IGNORE)); while (!flag);
    C(MPI_Request_free(&r[4]));
    C(MPI_Waitall(7, r, statuses));
}

static void persistent(void) {
    MPI_Request r[4];
    MPI_Datatype triple;
    C(MPI_Type_contiguous(3, MPI_INT, &triple));
    C(MPI_Type_commit(&triple));
    C(MPI_Recv_init(in[0], 100, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &r[0]));
    C(MPI_Recv_init(in[1], 100, MPI_INT, previous, 31, WORLD, &r[1]));
    C(MPI_Send_init(out, 2, triple, next, 30, WORLD, &r[2]));
    C(MPI_Ssend_init(out, 1, MPI_INT, next, 31, WORLD, &r[3]));
    C(MPI_Type_free(&triple));
    for (int round = 0; round < 3; round++) {
        C(MPI_Start(&r[0]));
        C(MPI_Startall(3, r + 1));
        C(MPI_Waitall(4, r, IGNORE_ALL));
        C(MPI_Wait(&r[0], IGNORE));
        sent(next, 24), sent(next, 4);
    }
    for (int i = 0; i < 4; i++)
        C(MPI_Request_free(&r[i]));
}

/* The same handle comes back with another size each time. */
static void reused_datatypes(void) {
    for (int length = 1; length < 5; length++) {
        MPI_Datatype strided;
        C(MPI_Type_vector(length, 1, 2, MPI_INT, &strided));
        C(MPI_Type_commit(&strided));
        C(MPI_Sendrecv(out, 2, strided, next, 35, in[0], 100, MPI_INT, previous, 35, WORLD, IGNORE));
        C(MPI_Type_free(&strided));
        sent(next, 8 * length);
    }
}

static void probes(void) {
    MPI_Request r[5];
    MPI_Message message;
    int flag;
    for (int i = 0; i < 4; i++) {
        C(MPI_Isend(out, 20 + i, MPI_INT, next, 40 + i, WORLD, &r[i]));
        sent(next, 80 + 4 * i);
    }
    C(MPI_Probe(MPI_ANY_SOURCE, 40, WORLD, IGNORE));
    do C(MPI_Iprobe(previous, 41, WORLD, &flag, IGNORE)); while (!flag);
    for (int tag = 41; tag >= 40; tag--)
        C(MPI_Recv(in[0], 100, MPI_INT, previous, tag, WORLD, IGNORE));
    C(MPI_Mprobe(previous, 42, WORLD, &message, IGNORE));
    C(MPI_Mrecv(in[0], 100, MPI_INT, &message, IGNORE));
    do C(MPI_Improbe(MPI_ANY_SOURCE, 43, WORLD, &flag, &message, IGNORE)); while (!flag);
    C(MPI_Imrecv(in[0], 100, MPI_INT, &message, &r[4]));
    C(MPI_Waitall(5, r, IGNORE_ALL));
}

static void messages_that_never_were(void) {
    MPI_Request r[2];
    MPI_Status status;
    int cancelled;
    C(MPI_Irecv(in[0], 1, MPI_INT, previous, 50, WORLD, &r[0]));
    C(MPI_Cancel(&r[0]));
    C(MPI_Wait(&r[0], &status));
    C(MPI_Test_cancelled(&status, &cancelled));
    CHECK(cancelled);
    C(MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 50, WORLD, &r[0]));
    C(MPI_Irecv(in[0], 1, MPI_INT, MPI_PROC_NULL, 50, WORLD, &r[1]));
    C(MPI_Waitall(2, r, IGNORE_ALL));
    C(MPI_Waitall(0, NULL, IGNORE_ALL));
    C(MPI_Barrier(WORLD));
    C(MPI_Sendrecv(out, 1, MPI_INT, next, 50, in[0], 1, MPI_INT, previous, 50, WORLD, IGNORE));
    sent(next, 4);
    C(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    int failed = C(MPI_Send(out, 1, MPI_INT, size, 51, WORLD));
    CHECK(failed);
    failed = C(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 51, WORLD));
    CHECK(failed);
    C(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
}

/* More channels than the recorder keeps at one time. */
static void many_tags(void) {
    for (int tag = 100; tag < 5100; tag++) {
        C(MPI_Sendrecv(out, 1, MPI_CHAR, rank, tag, in[0], 1, MPI_CHAR, rank, tag, WORLD, IGNORE));
        sent(rank, 1);
    }
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void newer_kinds(void) {
    MPI_Request r[2];
    int flag;
    C(MPI_Isendrecv(out, 6, MPI_INT, next, 60, in[0], 6, MPI_INT, previous, 60, WORLD, &r[0]));
    C(MPI_Isendrecv_replace(in[1], 7, MPI_INT, next, 61, previous, 61, WORLD, &r[1]));
    C(MPI_Waitall(2, r, IGNORE_ALL));
    sent(next, 24), sent(next, 28);
    C(MPI_Precv_init(in[0], 4, 5, MPI_INT, previous, 62, WORLD, MPI_INFO_NULL, &r[0]));
    C(MPI_Psend_init(out, 4, 5, MPI_INT, next, 62, WORLD, MPI_INFO_NULL, &r[1]));
    for (int round = 0; round < 2; round++) {
        C(MPI_Startall(2, r));
        C(MPI_Pready(0, r[1]));
        C(MPI_Pready_range(1, 3, r[1]));
        C(MPI_Parrived(r[0], 0, &flag));
        C(MPI_Waitall(2, r, IGNORE_ALL));
        sent(next, 80);
    }
    for (int i = 0; i < 2; i++)
        C(MPI_Request_free(&r[i]));
#if MPI_VERSION >= 4
    C(MPI_Irecv_c(in[0], 100, MPI_INT, previous, 63, WORLD, &r[0]));
    C(MPI_Send_c(out, 9, MPI_INT, next, 63, WORLD));
    C(MPI_Wait(&r[0], IGNORE));
    sent(next, 36);
#endif
}
#else
static void newer_kinds(void) {}
#endif

/* Makes any call from one place, as a foreign function interface does. */
typedef int Any(const void *, long, long, long, long, long, void *);
enum { THROUGH_LINE = __LINE__ + 2 };
__attribute__((noinline)) static void through(void *function, const void *a, long b, long c, long d, long e, long f, void *g) {
    CHECK(((Any *)function)(a, b, c, d, e, f, g) == MPI_SUCCESS);
}

static void one_site_for_all(void) {
    enum { TAGS = 1500 };
    void *volatile functions[] = {MPI_Irecv, MPI_Send, MPI_Wait};
    const char *names[] = {"MPI_Irecv", "MPI_Send", "MPI_Wait"};
    MPI_Request r;
    for (int tag = 0; tag < TAGS; tag++) {
        through(functions[0], in[0], 1, (long)MPI_INT, rank, tag, (long)WORLD, &r);
        through(functions[1], out, 1, (long)MPI_INT, rank, tag, (long)WORLD, NULL);
        through(functions[2], &r, (long)IGNORE, 0, 0, 0, 0, NULL);
        sent(rank, 4);
    }
    for (int i = 0; i < 3; i++) fprintf(account, "call %s %d %d\n", names[i], THROUGH_LINE, TAGS);
}

int main(void) {
    BEGIN(MPI_THREAD_SINGLE);
    C(MPI_Comm_rank(WORLD, &rank));
    C(MPI_Comm_size(WORLD, &size));
    open_account(rank);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    double began = C(MPI_Wtime());
    void (*parts[])(void) = {send_modes, completion_families, persistent, reused_datatypes,
                             probes, messages_that_never_were, many_tags, newer_kinds,
                             one_site_for_all};
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++) {
        parts[part]();
        C(MPI_Barrier(WORLD));
    }
    double took = C(MPI_Wtime()) - began;
    CHECK(took > 0 && took < 1000);
    C(MPI_Finalize());
    close_account();
}
