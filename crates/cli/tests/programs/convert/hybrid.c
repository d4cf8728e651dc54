/* A little of everything that an export holds, on two or more ranks. With an argument, rank 0 is
   killed inside a region. */
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <unistd.h>
#include <weft.h>

static void work(double seconds) {
    for (double end = omp_get_wtime() + seconds; omp_get_wtime() < end;) {}
}

static void threads(void) {
    int total = 0, chain = 0;
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 4; i++) {
            work(0.0005 * i);
#pragma omp critical
            total++;
        }
        /* Four dependences: a writer, two readers and a writer. */
#pragma omp single
        {
#pragma omp task depend(out : chain)
            work(0.001);
            for (int i = 0; i < 2; i++) {
#pragma omp task depend(in : chain)
                work(0.001);
            }
#pragma omp task depend(inout : chain)
            chain++;
#pragma omp taskwait
        }
    }
}

int main(int argc, char **argv) {
    int provided, rank, size, done, out[64] = {0}, in[64];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    uint32_t step = weft_region("step");
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);

    for (int round = 0; round < 10; round++) {
        MPI_Request requests[2];
        weft_enter(step);
        threads();
        work(0.002 * rank);
        MPI_Irecv(in, 64, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, round + 1, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[1]);
        if (round % 2)
            do MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
            while (!done);
        else
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Sendrecv(out, 3, MPI_INT, last, 2, in, 3, MPI_INT, next, 2, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Bcast(out, 2, MPI_INT, 0, reversed);
        MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, reversed, &requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        if (argc > 1 && round == 5 && rank == 0) kill(getpid(), SIGKILL);
        weft_leave(step);
    }

    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 4, MPI_INT, next, 0, 4, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * sizeof out, out, 64, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
}
