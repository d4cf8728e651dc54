/* Another tool's profiling layer, to link into a program or load beside it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    int size, result;
    PMPI_Type_size(MPI_INT, &size);
    /* Some layers, such as TAMPI, ask the loader for the next definition instead. */
    __typeof__(MPI_Send) *next = sends % 2 ? dlsym(RTLD_NEXT, "MPI_Send") : (void *)PMPI_Send;
    result = next(data, count, type, to, tag, comm);
    sends++;
    return result;
}

double MPI_Wtime(void) { return PMPI_Wtime(); }

int MPI_Finalize(void) {
    int result = PMPI_Finalize();
    printf("the layer saw %d sends\n", sends);
    return result;
}
