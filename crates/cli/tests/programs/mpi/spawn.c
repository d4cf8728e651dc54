/* One rank spawns two, and all three talk across the link and over its merger. */
#include "expect.h"

int main(int argc, char **argv) {
    MPI_Comm link, all;
    int out[4] = {0}, in[4];
    BEGIN(MPI_THREAD_SINGLE);
    C(MPI_Comm_get_parent(&link));
    C(MPI_Comm_rank(WORLD, &rank));
    int child = link != MPI_COMM_NULL, me = rank + child;
    open_account(me);
    if (child) {
        C(MPI_Send(out, me, MPI_INT, 0, 0, link));
        sent(0, 4 * me);
    } else {
        C(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
        if (C(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE))) {
            puts("no spawning");
            return MPI_Finalize();
        }
        for (int from = 0; from < 2; from++)
            C(MPI_Recv(in, 4, MPI_INT, from, 0, link, IGNORE));
    }
    C(MPI_Intercomm_merge(link, child, &all));
    C(MPI_Sendrecv(out, 3, MPI_INT, (me + 1) % 3, 0, in, 4, MPI_INT, (me + 2) % 3, 0, all, IGNORE));
    sent((me + 1) % 3, 12);
    C(MPI_Comm_free(&all));
    C(MPI_Comm_disconnect(&link));
    C(MPI_Finalize());
    close_account();
}
