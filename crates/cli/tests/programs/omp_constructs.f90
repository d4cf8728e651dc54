! The Fortran spellings of OpenMP's constructs and locks. Prints how often it met each.
program constructs
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer :: i, members = 0, locks = 0, nests = 0, tasks = 0, criticals = 0, done(60) = 0, chain = 0

  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  !$omp parallel num_threads(3)
  !$omp atomic
  members = members + 1
  !$omp do schedule(dynamic, 4)
  do i = 1, 60
    done(i) = i
    call omp_set_lock(lock)
    locks = locks + 1
    call omp_unset_lock(lock)
    call omp_set_nest_lock(nest)
    nests = nests + 1
    call omp_unset_nest_lock(nest)
    !$omp critical
    criticals = criticals + 1
    !$omp end critical
  end do
  !$omp end do
  !$omp single
  do i = 1, 25
    !$omp task depend(inout: chain) firstprivate(i, done)
    chain = chain + done(i)
    tasks = tasks + 1
    !$omp end task
  end do
  !$omp end single
  !$omp end parallel
  if (chain /= 325 .or. .not. omp_test_lock(lock)) error stop
  call omp_unset_lock(lock)

  print '(a, i0)', 'omp parallel=', 1, 'omp implicit task=', members, 'omp loop=', members, &
    'omp_set_lock=', locks, 'omp_set_nest_lock=', nests, 'omp_test_lock=', 1, &
    'omp critical=', criticals, 'omp task=', tasks, 'omp single=', 1, 'iterations=', 60
end program
