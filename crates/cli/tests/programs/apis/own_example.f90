! The module weft. Its siblings in other languages record the same.
program example
    use weft
    implicit none
    integer(weft_id) :: step, refine
    character(20) :: padded = 'refine'

    step = weft_region('step')
    refine = weft_region(padded)
    call weft_thread_name('solver')
    call weft_enter(step)
    call weft_enter(refine)
    call weft_set(weft_counter('cells', 'cells', 'mesh', WEFT_INT64), ibset(0_8, 63))
    call weft_set(weft_counter('error', 'm', 'mesh', WEFT_DOUBLE), 1d-300)
    call weft_marker('converged', 'after 3 steps')
    call weft_leave(refine)
    call weft_pause()
    call weft_enter(weft_region('hidden'))
    call weft_leave(weft_region('hidden'))
    call weft_resume()
    call weft_leave(step)
end program
