/* MPI calls that end a task, a parallel region or a callback, and so are compiled to jumps. */
#include <mpi.h>
#include <stdlib.h>

static int data[4];

static int free_inner(MPI_Comm outer, int key, void *inner, void *unused) { return MPI_Comm_free(inner); }

int main(int argc, char **argv) {
    int rank, level, key;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 5; i++) {
        if (rank == 0) {
#pragma omp task
            MPI_Send(data, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
#pragma omp taskwait
#pragma omp parallel num_threads(2)
#pragma omp master
            MPI_Barrier(MPI_COMM_WORLD);
        } else {
            MPI_Recv(data, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }

    MPI_Comm outer, inner;
    MPI_Comm_dup(MPI_COMM_WORLD, &outer), MPI_Comm_dup(MPI_COMM_WORLD, &inner);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    MPI_Comm_set_attr(outer, key, &inner);
    MPI_Comm_free(&outer);
    if (inner != MPI_COMM_NULL) abort();
    return MPI_Finalize();
}
