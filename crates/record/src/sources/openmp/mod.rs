//! OpenMP. `ompt` listens to runtimes that have the tool interface, `gomp` wraps the entry points
//! of GCC's, and both write the same events through `frames`, `teams`, `tasks` and `locks`.

mod constructs;
mod frames;
mod frequent;
mod gomp;
mod locks;
mod ompt;
mod tasks;
mod teams;

use self::frames::{Frame, Ids};
use crate::core::Source;
use crate::core::loader::HookSet;
use crate::core::write::thread::Thread;

static HOOKS: HookSet = HookSet {
    prepare: gomp::prepare,
    defining_symbol: Some(c"GOMP_parallel"),
    ..HookSet::new("OpenMP", gomp::HOOKS)
};

#[derive(Default)]
pub struct OpenMp {
    frames: Vec<Frame>,
    team_ids: Ids,
    task_ids: Ids,
    /// When the thread asked for a lock that it may not get.
    asked_at: u64,
    /// The site of the call that a wrapper is passing to a runtime with OMPT, or 0.
    wrapped_site: usize,
    /// Where a runtime with OMPT kept the word of the thread's last team.
    team_word: usize,
}

impl Source for OpenMp {
    fn hook_sets() -> impl Iterator<Item = &'static HookSet> {
        [&HOOKS].into_iter()
    }

    fn on_thread_start(thread: &mut Thread) {
        if teams::was_started_as_worker() {
            thread.mark_as_worker();
        }
    }

    fn after_fork() {
        teams::forget_worker_after_fork();
    }

    fn on_exit() {
        ompt::at_exit();
    }
}
