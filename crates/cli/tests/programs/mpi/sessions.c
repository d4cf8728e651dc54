/* A program that never calls MPI_Init. For 2 ranks. */
#include "expect.h"

int main(void) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;
    MPI_Group all;
    MPI_Comm comm, half;
    int in, out = 0;
    C(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    C(MPI_Group_from_session_pset(session, "mpi://WORLD", &all));
    C(MPI_Comm_create_from_group(all, "weft.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    C(MPI_Comm_rank(comm, &rank));
    open_account(rank);
    C(MPI_Comm_split(comm, 0, -rank, &half));
    C(MPI_Sendrecv(&out, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0, comm, IGNORE));
    C(MPI_Sendrecv(&out, 1, MPI_CHAR, rank, 0, &in, 1, MPI_CHAR, rank, 0, half, IGNORE));
    sent(1 - rank, 4), sent(1 - rank, 1);
    C(MPI_Comm_free(&half));
    C(MPI_Comm_free(&comm));
    C(MPI_Group_free(&all));
    C(MPI_Session_finalize(&session));
    close_account();
#else
    puts("no sessions");
#endif
}
