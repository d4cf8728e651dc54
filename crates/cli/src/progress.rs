//! Shows on standard error how far long work has come: as a bar, or in a job's log as rare lines.

use std::io::IsTerminal;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use weft_read::Progress;

const QUIET_AT_FIRST: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);
const BETWEEN_LINES: Duration = Duration::from_secs(30);

pub fn show<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    let (working, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || follow(progress, &finished));
        let _working = working;
        work()
    })
}

fn follow(progress: &Progress, finished: &Receiver<()>) {
    let goes_on_after = |time| finished.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !std::io::stderr().is_terminal() {
        while goes_on_after(BETWEEN_LINES) {
            let (stage, done, total) = progress.now();
            crate::say(format_args!("{stage}: {}%", 100 * done / total.max(1)));
        }
    } else if goes_on_after(QUIET_AT_FIRST) {
        let style = ProgressStyle::with_template("weft: {msg} [{wide_bar}] {percent}% {elapsed}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::no_length().with_style(style);
        while goes_on_after(REDRAW) {
            let (stage, done, total) = progress.now();
            bar.update(|state| {
                state.set_len(total.max(1));
                state.set_pos(done);
            });
            bar.set_message(stage);
        }
        bar.finish_and_clear();
    }
}
