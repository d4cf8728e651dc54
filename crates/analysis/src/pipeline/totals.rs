//! The report on a trace that went on in totals: counts and profiles of the whole run, and all else
//! of the part that has events.

use weft_read::Trace;

use super::{Found, Goal, run_within};
use crate::report::doubts_on_matching;
use crate::{Error, Limits, Options, Report, findings};

impl Report {
    /// Reports on a trace as `Session::open` gives it. `None` on all workers but the first.
    pub fn of(trace: &mut Trace, options: &Options) -> Result<Option<Self>, Error> {
        let has_two_parts = !trace.is_profile() && trace.totals_from().is_some();
        let Found { analysis, report } = run_within(trace, options, Goal::Report)?;
        let start = report.map(|(report, _)| report);
        let is_of_part = options.limits.limits_time() || options.limits.steps.is_some();
        if !has_two_parts || is_of_part || !trace.has_whole_totals() {
            return Ok(start);
        }
        let doubts = start.as_ref().map(|_| doubts_on_matching(&analysis.survey));
        drop(analysis);
        trace.show_totals();
        // The steps come from the part that has events.
        let limits = Limits { step: None, ..options.limits.clone() };
        let whole = run_within(trace, &Options { limits, ..options.clone() }, Goal::Report)
            .map(|found| found.report.map(|own| own.0));
        trace.hide_totals();
        Ok(whole?.zip(start).map(|(whole, start)| whole.with(start, doubts.unwrap_or_default())))
    }

    /// Fills in what totals cannot show, if there are events from within the window.
    fn with(mut self, start: Self, doubts: Vec<String>) -> Self {
        if self.events_s() <= 0.0 {
            return self;
        }
        self.profile_only = false;
        self.warnings.extend(doubts);
        self.findings = findings::bounded::combine(&self, &start);
        self.tolerated_latency_s = start.tolerated_latency_s;
        self.take_sections_of_events(start);
        self
    }
}
