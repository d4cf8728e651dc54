! The flaws of omp_timed.c, in Fortran.
program timed
  use omp_lib
  implicit none
  integer, parameter :: threads = 3, rounds = 3
  character(20) :: flaw
  interface
    subroutine usleep(microseconds) bind(c)
      use iso_c_binding
      integer(c_int), value :: microseconds
    end subroutine
  end interface

  call get_command_argument(1, flaw)
  if (flaw == 'imbalance') call imbalance()
  if (flaw == 'contention') call contention()
  if (flaw == 'graph') call graph()

contains

  double precision function work(milliseconds)
    integer, value :: milliseconds
    work = omp_get_wtime()
    call usleep(1000 * milliseconds)
    work = omp_get_wtime() - work
  end function

  subroutine imbalance()
    double precision :: length(threads), finish(threads), waited, excess, worked, serial
    integer :: round, me
    waited = 0; excess = 0; worked = 0; serial = 0
    do round = 1, rounds
      !$omp parallel do num_threads(threads) schedule(static, 1)
      do me = 1, threads
        length(me) = work(merge(220, 20 * me, me == round))
        finish(me) = omp_get_wtime()
      end do
      waited = waited + sum(maxval(finish) - finish)
      excess = excess + maxval(length) - sum(length) / threads
      worked = worked + sum(length)
      serial = serial + work(150)
    end do
    print '(a, f9.6)', 'barrier=', waited, 'imbalance=', excess, 'work=', worked, &
      'idle=', serial * (threads - 1)
  end subroutine

  subroutine contention()
    double precision :: waited, asked, held
    integer(omp_lock_kind) :: lock
    integer :: round
    waited = 0
    call omp_init_lock(lock)
    !$omp parallel num_threads(threads) private(asked, held) reduction(+: waited)
    do round = 1, rounds
      asked = omp_get_wtime()
      !$omp critical
      waited = waited + omp_get_wtime() - asked
      held = work(40)
      !$omp end critical
      !$omp barrier
      asked = omp_get_wtime()
      call omp_set_lock(lock)
      waited = waited + omp_get_wtime() - asked
      held = work(30)
      call omp_unset_lock(lock)
      !$omp barrier
    end do
    !$omp end parallel
    print '(a, f9.6)', 'lock=', waited
  end subroutine

  subroutine graph()
    double precision :: top, left, right, bottom, parent, child, aside
    !$omp parallel num_threads(threads)
    !$omp single
    !$omp task depend(out: top)
    top = work(80)
    !$omp end task
    !$omp task depend(in: top) depend(out: left)
    left = work(200)
    !$omp end task
    !$omp task depend(in: top) depend(out: right)
    right = work(100)
    !$omp end task
    !$omp task depend(in: left, right)
    bottom = work(60)
    !$omp end task
    !$omp task
    aside = work(150)
    !$omp end task
    !$omp taskwait
    !$omp task
    !$omp task
    child = work(120)
    !$omp end task
    !$omp taskwait
    parent = work(50)
    !$omp end task
    !$omp end single
    !$omp end parallel
    print '(a, f9.6)', 'work=', top + left + right + bottom + aside + child + parent, &
      'span=', max(top + max(left, right) + bottom, aside) + child + parent
  end subroutine
end program
