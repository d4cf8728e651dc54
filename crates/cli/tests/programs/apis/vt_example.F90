! Every call of VampirTrace's API in Fortran. It prints what VT_IS_ON gave.
#include "vt_user.inc"
#include "vt_user_message.inc"
program example
    implicit none
    integer :: group, small, large, load, error, solve, slow, comm, was_on, is_on
    character(20) :: padded = 'step'

    VT_COUNT_GROUP_DEF('mesh', group)
    VT_COUNT_DEF('small', '#', VT_COUNT_TYPE_INTEGER, group, small)
    VT_COUNT_DEF('large', 'B', VT_COUNT_TYPE_INTEGER8, group, large)
    VT_COUNT_DEF('load', '%', VT_COUNT_TYPE_REAL, VT_COUNT_DEFGROUP, load)
    VT_COUNT_DEF('error', 'm', VT_COUNT_TYPE_DOUBLE, VT_COUNT_DEFGROUP, error)
    VT_USER_DEF('solve', 'P', 'solver.f90', 12, solve)
    VT_MARKER_DEF('slow', VT_MARKER_TYPE_HINT, slow)
    VT_MSG_COMM_DEF('queue', comm)
    VT_COMMENT_DEF('an example')

    VT_USER_START(padded)
    VT_COUNT_INTEGER_VAL(small, -huge(1))
    VT_COUNT_INTEGER8_VAL(large, huge(1_8))
    VT_COUNT_REAL_VAL(load, 0.25)
    VT_COUNT_DOUBLE_VAL(error, 1d-300)
    VT_USER_START2(solve)
    VT_MARKER(slow, 'text')
    VT_COMMENT('half way')
    VT_USER_END2(solve)
    VT_OFF()
    VT_IS_ON(was_on)
    VT_COUNT_INTEGER_VAL(small, 1)
    VT_ON()
    VT_MSG_SEND(comm, 7, 100)
    VT_MSG_RECV(comm, 7, 100)
    VT_USER_END('step')
    VT_BUFFER_FLUSH()
    VT_TIMESYNC()
    VT_UPDATE_COUNTER()
    VT_SET_REWIND_MARK()
    VT_REWIND()
    VT_IS_ON(is_on)
    print '(i0, 1x, i0)', was_on, is_on
end program
