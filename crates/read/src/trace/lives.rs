//! When processes began and ended, by a clock that holds for all nodes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::shared::amend;
use crate::{ClockCorrection, Correction, Piece, ProcessState, Trace};

impl Trace {
    /// Moves all times of each node, once. Time zero is again the first moment of any process.
    pub fn correct_clocks(&mut self, Correction { mut corrections, alignment }: Correction) {
        assert!(self.alignment.replace(alignment).is_none() && corrections.len() == self.nodes);
        let starts = self
            .processes
            .iter()
            .map(|p| corrections[p.node].apply(p.start, &mut Piece::default()));
        let origin = starts.min().unwrap_or(0);
        let shifts = corrections.iter_mut().flat_map(|correction| &mut correction.shifts);
        shifts.for_each(|shift| *shift = shift.saturating_sub(origin));
        self.origin_unix_ns = self.origin_unix_ns.saturating_add_signed(origin);
        self.amend_bounds(|trace| {
            trace.move_times(corrections.into_iter().map(Arc::new).collect())
        });
    }

    fn move_times(&mut self, corrections: Vec<Arc<ClockCorrection>>) {
        for process in &mut self.processes {
            let correction = &corrections[process.node];
            (process.start, process.end) =
                (correction.time(process.start), correction.time(process.last_seen));
            amend(&mut process.bounds, |bounds| bounds.correct(correction));
            amend(&mut process.usage, |usage| {
                usage.cpu_ns.iter_mut().for_each(|(time, _)| *time = correction.time(*time));
                usage.memory.iter_mut().for_each(|own| own.time = correction.time(own.time));
            });
            for stream in &mut process.streams {
                (stream.start, stream.end) =
                    (correction.time(stream.start), correction.time(stream.last_seen));
                stream.correction = correction.clone();
                stream.ovni.iter_mut().for_each(|thread| thread.correction = correction.clone());
            }
        }
        self.end_unfinished();
    }

    /// Extends the processes that never exited, and their threads, to when they were last alive.
    pub(crate) fn end_unfinished(&mut self) {
        let run_end = self.ended_unix_ns.unwrap_or(0).saturating_sub(self.origin_unix_ns);
        let last_start = self.processes.iter().map(|process| process.start).max().unwrap_or(0);
        let mut job_ends: FxHashMap<Option<usize>, u64> = FxHashMap::default();
        for process in &mut self.processes {
            process.last_seen = process.end;
            process.streams.iter_mut().for_each(|stream| stream.last_seen = stream.end);
            let end = job_ends.entry(process.world).or_default();
            *end = process.end.max(*end);
        }
        for process in &mut self.processes {
            process.end = match (process.state, job_ends[&process.world]) {
                (ProcessState::Exited(_), _) => continue,
                _ if process.exited_early => continue,
                (ProcessState::Running, _) => process.end,
                // A hung job writes nothing, so only the run's end tells how long it hung.
                (ProcessState::CutShort, job_end) if job_end >= last_start => job_end.max(run_end),
                (ProcessState::CutShort, job_end) => job_end,
            };
            for stream in &mut process.streams {
                let is_finished = || stream.ovni.as_ref().is_some_and(|own| own.is_finished());
                if !stream.is_closed.unwrap_or_else(is_finished) {
                    stream.end = process.end;
                }
            }
        }
        self.end = self.processes.iter().map(|process| process.end).max().unwrap_or(0);
    }
}
