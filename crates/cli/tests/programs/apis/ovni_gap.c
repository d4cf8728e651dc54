/* Pauses weft's recording inside one of TAMPI's states, which ovni's events take no notice of. */
#define _GNU_SOURCE
#include <instr_tampi.h>
#include <unistd.h>
#include <weft.h>

int main(void) {
    ovni_proc_init(1, "node", getpid());
    ovni_thread_init(gettid());
    instr_tampi_init();
    instr_tampi_library_interface_enter();
    usleep(1000);
    weft_pause();
    usleep(1000);
    instr_tampi_wait_ticket_enter();
    instr_tampi_wait_ticket_exit();
    instr_tampi_library_interface_exit();
    ovni_thread_free();
    ovni_proc_fini();
}
