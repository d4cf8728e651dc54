// An error handler that throws through the MPI call, and so through its wrapper.
#include <mpi.h>
#include <cstdio>
#include <stdexcept>

static void raise_error(MPI_Comm *, int *, ...) { throw std::runtime_error("caught"); }

int main() {
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
