//! The table of wrapped functions: their names, their arguments and who records them.

use super::runtime::Runtime;
use super::{Call, parallel, sync, taskloop, tasks, worksharing};
use crate::core::arch::{FloatRegisterArg, entry_stub};
use crate::core::loader::{Action, Hook, ThunkArg};
use crate::core::program::modules;
use crate::core::write::thread;
use crate::sources::openmp::constructs::*;
use crate::sources::openmp::{frames, locks, ompt};

/// Where a call's site comes from, and whether a runtime with OMPT reports it by itself.
#[derive(PartialEq)]
enum Form {
    Plain,
    /// The first argument is the construct's body, whose line is the directive's own.
    Outlined,
    /// Recorded here under every runtime.
    Routine,
}

/// The site to record for a call from `site`. A call at the very end of a region's body returns
/// straight to the recorder, and takes the site of that region.
#[inline(always)]
fn in_program(site: usize) -> usize {
    #[cold]
    fn enclosing() -> usize {
        thread::with(|thread| frames::enclosing_site(thread)).unwrap_or(0)
    }
    if modules::is_own(site) { enclosing() } else { site }
}

macro_rules! entry_points {
    ($($form:ident [$($name:ident)*] $arguments:tt |$call:ident| $handler:expr;)*) => {
        pub const HOOKS: &[Hook] = &[
            Hook::new(ompt::FORK.to_bytes(), Action::Watch(ompt::watch_fork)),
            $($(Hook::new(
                stringify!($name).as_bytes(),
                Action::Wrap(wrapper!($form $arguments |$call| $handler)),
            ),)*)*
        ];
    };
}

macro_rules! wrapper {
    ($form:ident ($($argument:ident)*) |$call:ident| $handler:expr) => {{
        unsafe extern "C-unwind" fn wrapper(
            $($argument: usize,)* thunk: ThunkArg, caller: FloatRegisterArg,
        ) -> usize {
            let arguments = [$($argument),*];
            let body = <[usize]>::first(&arguments).filter(|_| Form::$form == Form::Outlined);
            let site = in_program(body.map_or(caller.get(), |body| body + 1));
            // SAFETY: `prepare` gives each of the library's wrappers its runtime.
            let (function, runtime) = (thunk.get().real(), unsafe { thunk.get().context::<Runtime>() });
            if runtime.has_ompt && Form::$form != Form::Routine {
                return Call { arguments, function, runtime, site }.leave_to_ompt();
            }
            let $call = Call { arguments, function, runtime, site };
            // SAFETY: the program passes what the runtime asks for, and handlers ask no more.
            #[allow(unused_unsafe)]
            unsafe { $handler }
        }
        entry_stub!(wrapper)
    }};
}

entry_points! {
    Outlined [GOMP_parallel] (body data threads flags) |call| parallel::run(call, None, false);
    Outlined [GOMP_parallel_reductions] (body data threads flags) |call| parallel::run(call, None, true);
    Outlined [GOMP_parallel_sections] (body data threads count flags)
        |call| parallel::run(call, Some((&SECTIONS, 1)), false);
    Outlined [
        GOMP_parallel_loop_static GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided
        GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided
    ] (body data threads start end step chunk flags)
        |call| parallel::run(call, Some((&LOOP, step)), false);
    Outlined [
        GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_runtime
        GOMP_parallel_loop_maybe_nonmonotonic_runtime
    ] (body data threads start end step flags) |call| parallel::run(call, Some((&LOOP, step)), false);
    Outlined [GOMP_teams_reg] (body data teams limit flags) |call| parallel::run_teams(call);

    // Before GCC 4.9, the program itself ran the forking thread's share, between two calls.
    Outlined [GOMP_parallel_start] (body data threads) |call| parallel::start(call, None);
    Outlined [GOMP_parallel_sections_start] (body data threads count)
        |call| parallel::start(call, Some((&SECTIONS, 1)));
    Outlined [
        GOMP_parallel_loop_static_start GOMP_parallel_loop_dynamic_start
        GOMP_parallel_loop_guided_start
    ] (body data threads start end step chunk) |call| parallel::start(call, Some((&LOOP, step)));
    Outlined [GOMP_parallel_loop_runtime_start] (body data threads start end step)
        |call| parallel::start(call, Some((&LOOP, step)));
    Plain [GOMP_parallel_end] () |call| parallel::end(call);

    Plain [
        GOMP_loop_static_start GOMP_loop_dynamic_start GOMP_loop_guided_start
        GOMP_loop_nonmonotonic_dynamic_start GOMP_loop_nonmonotonic_guided_start
        GOMP_loop_ordered_static_start GOMP_loop_ordered_dynamic_start
        GOMP_loop_ordered_guided_start
    ] (start end step chunk from to) |call| worksharing::begin_loop(call, step, from, to);
    Plain [
        GOMP_loop_ull_static_start GOMP_loop_ull_dynamic_start GOMP_loop_ull_guided_start
        GOMP_loop_ull_nonmonotonic_dynamic_start GOMP_loop_ull_nonmonotonic_guided_start
        GOMP_loop_ull_ordered_static_start GOMP_loop_ull_ordered_dynamic_start
        GOMP_loop_ull_ordered_guided_start
    ] (up start end step chunk from to) |call| worksharing::begin_loop(call, step, from, to);
    Plain [
        GOMP_loop_runtime_start GOMP_loop_nonmonotonic_runtime_start
        GOMP_loop_maybe_nonmonotonic_runtime_start GOMP_loop_ordered_runtime_start
    ] (start end step from to) |call| worksharing::begin_loop(call, step, from, to);
    Plain [
        GOMP_loop_ull_runtime_start GOMP_loop_ull_nonmonotonic_runtime_start
        GOMP_loop_ull_maybe_nonmonotonic_runtime_start GOMP_loop_ull_ordered_runtime_start
    ] (up start end step from to) |call| worksharing::begin_loop(call, step, from, to);
    Plain [GOMP_loop_start GOMP_loop_ordered_start]
        (start end step schedule chunk from to reductions memory)
        |call| worksharing::begin_loop(call, step, from, to);
    Plain [GOMP_loop_ull_start GOMP_loop_ull_ordered_start]
        (up start end step schedule chunk from to reductions memory)
        |call| worksharing::begin_loop(call, step, from, to);
    Plain [
        GOMP_loop_doacross_static_start GOMP_loop_doacross_dynamic_start
        GOMP_loop_doacross_guided_start GOMP_loop_ull_doacross_static_start
        GOMP_loop_ull_doacross_dynamic_start GOMP_loop_ull_doacross_guided_start
    ] (depth counts chunk from to) |call| worksharing::begin_loop(call, 1, from, to);
    Plain [GOMP_loop_doacross_runtime_start GOMP_loop_ull_doacross_runtime_start]
        (depth counts from to) |call| worksharing::begin_loop(call, 1, from, to);
    Plain [GOMP_loop_doacross_start GOMP_loop_ull_doacross_start]
        (depth counts schedule chunk from to reductions memory)
        |call| worksharing::begin_loop(call, 1, from, to);
    Plain [
        GOMP_loop_static_next GOMP_loop_dynamic_next GOMP_loop_guided_next GOMP_loop_runtime_next
        GOMP_loop_nonmonotonic_dynamic_next GOMP_loop_nonmonotonic_guided_next
        GOMP_loop_nonmonotonic_runtime_next GOMP_loop_maybe_nonmonotonic_runtime_next
        GOMP_loop_ull_static_next GOMP_loop_ull_dynamic_next GOMP_loop_ull_guided_next
        GOMP_loop_ull_runtime_next GOMP_loop_ull_nonmonotonic_dynamic_next
        GOMP_loop_ull_nonmonotonic_guided_next GOMP_loop_ull_nonmonotonic_runtime_next
        GOMP_loop_ull_maybe_nonmonotonic_runtime_next
        GOMP_loop_ordered_static_next GOMP_loop_ordered_dynamic_next
        GOMP_loop_ordered_guided_next GOMP_loop_ordered_runtime_next
        GOMP_loop_ull_ordered_static_next GOMP_loop_ull_ordered_dynamic_next
        GOMP_loop_ull_ordered_guided_next GOMP_loop_ull_ordered_runtime_next
    ] (from to) |call| worksharing::next_chunk(call.forward(), from, to);

    Plain [GOMP_sections_start] (count) |call| worksharing::begin_sections(call);
    Plain [GOMP_sections2_start] (count reductions memory) |call| worksharing::begin_sections(call);
    Plain [GOMP_sections_next] () |call| worksharing::next_section(call.forward());
    Plain [GOMP_loop_end_nowait GOMP_sections_end_nowait] () |call| worksharing::end_nowait(call);
    Plain [GOMP_single_start] () |call| worksharing::single(call);
    Plain [GOMP_single_copy_start] () |call| worksharing::single_with_copy(call);
    Plain [GOMP_cancel] (what condition) |call| worksharing::cancel(call, condition);

    Plain [GOMP_barrier GOMP_barrier_cancel] () |call| sync::barrier(call, &BARRIER);
    // The kind is 2 for an explicit barrier, and less for those that end a region or a construct.
    Plain [GOMP_barrier_ext GOMP_barrier_cancel_ext] (kind)
        |call| sync::barrier(call, if kind as i32 == 2 { &BARRIER } else { &IMPLICIT_BARRIER });
    Plain [GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end GOMP_sections_end_cancel] ()
        |call| sync::barrier(call, &IMPLICIT_BARRIER);
    Plain [GOMP_workshare_task_reduction_unregister] (cancelled) |call| call.inside(&REDUCTION);

    Plain [GOMP_critical_start] () |call| sync::acquire(call, &CRITICAL, locks::UNNAMED_CRITICAL);
    Plain [GOMP_critical_end] () |call| sync::release(call, locks::UNNAMED_CRITICAL);
    Plain [GOMP_critical_name_start] (name)
        |call| sync::acquire(call, &CRITICAL, locks::section_id(name as u64));
    Plain [GOMP_critical_name_end] (name) |call| sync::release(call, locks::section_id(name as u64));
    Plain [GOMP_atomic_start] () |call| sync::acquire(call, &ATOMIC, locks::ATOMIC_LOCK);
    Plain [GOMP_atomic_end] () |call| sync::release(call, locks::ATOMIC_LOCK);
    Plain [GOMP_ordered_start] () |call| sync::acquire(call, &ORDERED, sync::ordered_lock());
    Plain [GOMP_ordered_end] () |call| sync::release(call, sync::ordered_lock());
    // It takes one index for each loop of the nest.
    Plain [GOMP_doacross_wait GOMP_doacross_ull_wait] (a b c d e f g h i j k l m n o p)
        |call| call.inside(&DOACROSS);

    Routine [__kmpc_dispatch_next_4] (place thread is_last from to step)
        |call| worksharing::next_llvm_chunk::<i32, i32>(call.forward(), [from, to, step]);
    Routine [__kmpc_dispatch_next_4u] (place thread is_last from to step)
        |call| worksharing::next_llvm_chunk::<u32, i32>(call.forward(), [from, to, step]);
    Routine [__kmpc_dispatch_next_8] (place thread is_last from to step)
        |call| worksharing::next_llvm_chunk::<i64, i64>(call.forward(), [from, to, step]);
    Routine [__kmpc_dispatch_next_8u] (place thread is_last from to step)
        |call| worksharing::next_llvm_chunk::<u64, i64>(call.forward(), [from, to, step]);

    // The names that end in an underscore are Fortran's.
    Routine [omp_set_lock omp_set_lock_] (lock) |call| sync::acquire(call, &SET_LOCK, lock as u64);
    Routine [omp_set_nest_lock omp_set_nest_lock_] (lock)
        |call| sync::acquire(call, &SET_NEST_LOCK, lock as u64);
    Routine [omp_test_lock omp_test_lock_] (lock) |call| sync::test(call, &TEST_LOCK, lock as u64);
    Routine [omp_test_nest_lock omp_test_nest_lock_] (lock)
        |call| sync::test(call, &TEST_NEST_LOCK, lock as u64);
    Routine [omp_unset_lock omp_unset_lock_ omp_unset_nest_lock omp_unset_nest_lock_] (lock)
        |call| sync::release(call, lock as u64);

    Outlined [GOMP_task] (body data copy size align condition flags depend priority detach)
        |call| tasks::create(call, condition, flags as u32, depend);
    Outlined [GOMP_taskloop] (body data copy size align flags count priority start end step)
        |call| taskloop::create(call, true);
    Outlined [GOMP_taskloop_ull] (body data copy size align flags count priority start end step)
        |call| taskloop::create(call, false);
    Plain [GOMP_taskwait] () |call| tasks::wait(call, 0);
    Plain [GOMP_taskwait_depend] (depend) |call| tasks::wait(call, depend);
    Plain [GOMP_taskgroup_start] () |call| tasks::begin_group(call);
    Plain [GOMP_taskgroup_end] () |call| tasks::end_group(call);
    Plain [omp_fulfill_event omp_fulfill_event_] (event) |call| tasks::fulfil(call, event);

    Plain [GOMP_target_ext] (device body count addresses sizes kinds flags depend more)
        |call| call.inside(&TARGET);
    Plain [GOMP_target_data_ext] (device count addresses sizes kinds) |call| call.inside(&TARGET_DATA);
    Plain [GOMP_target_end_data] () |call| call.inside(&TARGET_DATA);
    Plain [GOMP_target_update_ext GOMP_target_enter_exit_data]
        (device count addresses sizes kinds flags depend) |call| call.inside(&TARGET_DATA);
}
