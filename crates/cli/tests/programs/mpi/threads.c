/* Threads that send at once, on channels of their own and on a shared one, and that complete each
 * other's requests. For 2 ranks. */
#include <pthread.h>
#include "expect.h"

enum { THREADS = 3, ROUNDS = 200 };
static MPI_Request left_for_main[THREADS][2];
static int out[8], late[THREADS];

static void *work(void *argument) {
    int thread = (long)argument, in[2][8];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request r[4];
        C(MPI_Irecv(in[0], 8, MPI_INT, rank, thread, WORLD, &r[0]));
        C(MPI_Isend(out, thread + 1, MPI_INT, rank, thread, WORLD, &r[1]));
        C(MPI_Isend(out, 2, MPI_INT, rank, 99, WORLD, &r[2]));
        C(MPI_Irecv(in[1], 8, MPI_INT, rank, 99, WORLD, &r[3]));
        C(MPI_Waitall(4, r, IGNORE_ALL));
        sent(rank, 4 * thread + 4), sent(rank, 8);
    }
    C(MPI_Irecv(&late[thread], 1, MPI_INT, 1 - rank, 50 + thread, WORLD, &left_for_main[thread][0]));
    C(MPI_Isend(out, 1, MPI_INT, 1 - rank, 50 + thread, WORLD, &left_for_main[thread][1]));
    sent(1 - rank, 4);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    BEGIN(MPI_THREAD_MULTIPLE);
    C(MPI_Comm_rank(WORLD, &rank));
    open_account(rank);
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    C(MPI_Waitall(2 * THREADS, &left_for_main[0][0], IGNORE_ALL));
    C(MPI_Finalize());
    close_account();
}
