/* Small cases for 2 ranks, chosen by the first argument. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank, data[100];

/* Message i has i integers. Each rank misses a different stretch of them. */
static void pause_recording(void) {
    for (int i = 1; i <= 30; i++) {
        if (i == (rank ? 15 : 5)) MPI_Pcontrol(0);
        if (i == (rank ? 20 : 10)) MPI_Pcontrol(1);
        if (i == 25) MPI_Pcontrol(2);
        if (rank) MPI_Recv(data, 100, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(data, i, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
}

static void poll(void) {
    MPI_Request request;
    int flag;
    MPI_Irecv(data, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 200000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(rank, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Wtime();
    }
    MPI_Send(data + 1, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static __attribute__((noinline)) void between_polls(void) {
    for (volatile int turn = 0; turn < 40; turn++) {}
}

static void poll_beside_work(void) {
    int flag;
    for (double end = MPI_Wtime() + 0.5; MPI_Wtime() < end; between_polls())
        MPI_Iprobe(rank, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

static void truncate_messages(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 3 && rank == 0; i++) MPI_Send(data, i < 2 ? 10 : 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 0) return;
    int first = MPI_Recv(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    int second = MPI_Wait(&request, MPI_STATUS_IGNORE);
    int third = MPI_Recv(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("errors %d %d %d\n", first != 0, second != 0, third != 0);
}

/* Leaves 500 messages unexpected at rank 1 for a while. */
static void backlog(void) {
    for (int i = 0; i < 500 && rank == 0; i++) MPI_Send(data, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    MPI_Wtime();
    if (rank == 0) {
        MPI_Send(data, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
        return;
    }
    MPI_Recv(data, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(30000);
    for (int i = 0; i < 500; i++) MPI_Recv(data, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void make_objects(void) {
    MPI_Comm copy;
    MPI_Win window;
    void *memory;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, copy, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Comm_free(&copy);
}

/* Prints the integer control variable `name`, through the program's own use of MPI_T. */
static void own_tool(const char *name) {
    int provided, index, count, value[64] = {0};
    MPI_T_cvar_handle handle;
    MPI_T_pvar_session session;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    PMPI_T_cvar_get_index(name, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    PMPI_T_cvar_read(handle, value);
    MPI_T_cvar_handle_free(&handle);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    if (rank == 0) printf("value %d\n", value[0]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "pause")) pause_recording();
    if (!strcmp(argv[1], "poll")) poll();
    if (!strcmp(argv[1], "beside")) poll_beside_work();
    if (!strcmp(argv[1], "truncate")) truncate_messages();
    if (!strcmp(argv[1], "tool")) own_tool(argv[2]);
    if (!strcmp(argv[1], "tool") || !strcmp(argv[1], "backlog")) backlog(), make_objects();
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(argv[1], "abort") && rank == 1) MPI_Abort(MPI_COMM_WORLD, 7);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
