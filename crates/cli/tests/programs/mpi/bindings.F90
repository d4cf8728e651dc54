! The same calls through mpif.h, the mpi module or mpi_f08, keeping the account of expect.h.
#define C(name) call count_call(name, __LINE__); call
program bindings
#if defined(USE_F08)
  use mpi_f08
#elif defined(USE_MODULE)
  use mpi
#endif
  implicit none
#if defined(USE_F08)
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: copy
#else
#if !defined(USE_MODULE)
  include 'mpif.h'
#endif
  integer :: requests(2), copy
#endif
  integer :: rank, other, e, round, line, calls(100) = 0
  integer :: outgoing(8) = 1, incoming(16), counts(2) = 1, places(2) = [0, 1]
  character(32) :: names(100), file
  logical :: done

  C('MPI_Init') MPI_Init(e)
  C('MPI_Comm_rank') MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  write (file, '(a,i0)') 'expected.', rank
  open (10, file=file)
  other = 1 - rank
  C('MPI_Comm_dup') MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
  do round = 1, 3
    C('MPI_Irecv') MPI_Irecv(incoming, 16, MPI_INTEGER, other, 0, copy, requests(1), e)
    C('MPI_Isend') MPI_Isend(outgoing, round, MPI_INTEGER, other, 0, copy, requests(2), e)
    C('MPI_Waitall') MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    write (10, '(a,i0,1x,i0)') 'message ', other, 4*round
    C('MPI_Irecv') MPI_Irecv(incoming, 16, MPI_INTEGER, other, 1, copy, requests(1), e)
    ! A strided section makes some bindings build a datatype of their own.
    C('MPI_Send') MPI_Send(outgoing(1:2*round:2), round, MPI_INTEGER, other, 1, copy, e)
    write (10, '(a,i0,1x,i0)') 'message ', other, 4*round
    done = .false.
    do while (.not. done)
      C('MPI_Test') MPI_Test(requests(1), done, MPI_STATUS_IGNORE, e)
    end do
    C('MPI_Allreduce') MPI_Allreduce(MPI_IN_PLACE, outgoing, 2, MPI_INTEGER, MPI_SUM, copy, e)
    C('MPI_Alltoallv') MPI_Alltoallv(outgoing, counts, places, MPI_INTEGER, incoming, counts, places, MPI_INTEGER, copy, e)
    C('MPI_Gatherv') MPI_Gatherv(outgoing, 1, MPI_INTEGER, incoming, counts, places, MPI_INTEGER, 0, copy, e)
  end do
  if (outgoing(1) /= 8) stop 9
  C('MPI_Comm_free') MPI_Comm_free(copy, e)
  C('MPI_Finalize') MPI_Finalize(e)
  do line = 1, 100
    if (calls(line) > 0) write (10, '(a,a,1x,i0,1x,i0)') 'call ', trim(names(line)), line, calls(line)
  end do

contains
  subroutine count_call(name, line)
    character(*), intent(in) :: name
    integer, intent(in) :: line
    names(line) = name
    calls(line) = calls(line) + 1
  end subroutine
end program
