/* Plays TAMPI on two ranks: posts messages and polls for them inside its states, and is paused in
 * a region of its own. Prints "RANK POLLS PAUSED_S". */
#define _GNU_SOURCE
#include <instr_tampi.h>
#include <mpi.h>
#include <unistd.h>
#include <weft.h>

static uint64_t emit(const char *mcv) {
    struct ovni_ev event = {0};
    int32_t any_cpu = -1;
    ovni_ev_set_clock(&event, ovni_clock_now());
    ovni_ev_set_mcv(&event, mcv);
    if (mcv[2] == 'x') ovni_payload_add(&event, (uint8_t *)&any_cpu, sizeof any_cpu);
    ovni_ev_emit(&event);
    return ovni_ev_get_clock(&event);
}

int main(int argc, char **argv) {
    int rank, polls = 0, words[10] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ovni_proc_init(1, "node", getpid());
    ovni_thread_init(gettid());
    instr_tampi_init();
    emit("OHx");
    for (int tag = 0; tag < 5; tag++) {
        MPI_Request request;
        instr_tampi_create_ticket_enter();
        instr_tampi_create_ticket_exit();
        instr_tampi_issue_nonblk_op_enter();
        usleep(rank == 0 ? 1000 : 1);
        if (rank == 0) MPI_Isend(words, 10, MPI_INT, 1, tag, MPI_COMM_WORLD, &request);
        else MPI_Irecv(words, 10, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        instr_tampi_issue_nonblk_op_exit();
        for (int done = 0; !done; polls++) {
            instr_tampi_library_polling_enter();
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            instr_tampi_library_polling_exit();
        }
    }

    weft_enter(weft_region("outer"));
    instr_tampi_wait_ticket_enter();
    uint64_t paused = emit("OHp");
    usleep(50000);
    paused = emit("OHr") - paused;
    /* The two do not nest. */
    weft_leave(weft_region("outer"));
    instr_tampi_wait_ticket_exit();
    emit("OHe");
    ovni_thread_free();
    ovni_proc_fini();
    printf("%d %d %.9f\n", rank, polls, paused / 1e9);
    MPI_Finalize();
}
