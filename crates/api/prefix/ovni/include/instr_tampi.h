/* The states of Task-Aware MPI, for code that marks them itself. Call instr_tampi_init on a thread
 * that ovni_thread_init has made ready, and then enter and exit states in nested pairs.
 */
#ifndef INSTR_TAMPI_H
#define INSTR_TAMPI_H

#include "ovni.h"

static inline void instr_tampi_init(void) { ovni_thread_require("tampi", "1.0.0"); }

__attribute__((no_instrument_function)) static inline void instr_tampi_emit_(const char *mcv) {
    struct ovni_ev event;
    memset(&event, 0, sizeof event);
    event.header.model = (uint8_t)mcv[0];
    event.header.category = (uint8_t)mcv[1];
    event.header.value = (uint8_t)mcv[2];
    event.header.clock = ovni_clock_now();
    ovni_ev_emit(&event);
}

#define INSTR_TAMPI_EVENT_(name, mcv) \
    __attribute__((no_instrument_function)) static inline void name(void) { instr_tampi_emit_(mcv); }

INSTR_TAMPI_EVENT_(instr_tampi_issue_nonblk_op_enter, "TCi")
INSTR_TAMPI_EVENT_(instr_tampi_issue_nonblk_op_exit, "TCI")
INSTR_TAMPI_EVENT_(instr_tampi_check_global_array_enter, "TGc")
INSTR_TAMPI_EVENT_(instr_tampi_check_global_array_exit, "TGC")
INSTR_TAMPI_EVENT_(instr_tampi_library_interface_enter, "TLi")
INSTR_TAMPI_EVENT_(instr_tampi_library_interface_exit, "TLI")
INSTR_TAMPI_EVENT_(instr_tampi_library_polling_enter, "TLp")
INSTR_TAMPI_EVENT_(instr_tampi_library_polling_exit, "TLP")
INSTR_TAMPI_EVENT_(instr_tampi_add_queues_enter, "TQa")
INSTR_TAMPI_EVENT_(instr_tampi_add_queues_exit, "TQA")
INSTR_TAMPI_EVENT_(instr_tampi_transfer_queues_enter, "TQt")
INSTR_TAMPI_EVENT_(instr_tampi_transfer_queues_exit, "TQT")
INSTR_TAMPI_EVENT_(instr_tampi_completed_request_enter, "TRc")
INSTR_TAMPI_EVENT_(instr_tampi_completed_request_exit, "TRC")
INSTR_TAMPI_EVENT_(instr_tampi_test_request_enter, "TRt")
INSTR_TAMPI_EVENT_(instr_tampi_test_request_exit, "TRT")
INSTR_TAMPI_EVENT_(instr_tampi_testall_requests_enter, "TRa")
INSTR_TAMPI_EVENT_(instr_tampi_testall_requests_exit, "TRA")
INSTR_TAMPI_EVENT_(instr_tampi_testsome_requests_enter, "TRs")
INSTR_TAMPI_EVENT_(instr_tampi_testsome_requests_exit, "TRS")
INSTR_TAMPI_EVENT_(instr_tampi_create_ticket_enter, "TTc")
INSTR_TAMPI_EVENT_(instr_tampi_create_ticket_exit, "TTC")
INSTR_TAMPI_EVENT_(instr_tampi_wait_ticket_enter, "TTw")
INSTR_TAMPI_EVENT_(instr_tampi_wait_ticket_exit, "TTW")

#undef INSTR_TAMPI_EVENT_

#endif
