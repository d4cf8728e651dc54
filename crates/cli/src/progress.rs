//! A progress bar on standard error, if that is a terminal.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use weft_convert::Progress;

const REDRAW: Duration = Duration::from_millis(100);

/// Runs `work`, and shows how far it has come.
pub fn show<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    let (working, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let style =
                ProgressStyle::with_template("weft: {msg} [{wide_bar}] {percent}% {elapsed}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            let bar = ProgressBar::no_length().with_style(style);
            while finished.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                let (stage, done, total) = progress.now();
                bar.update(|state| {
                    state.set_len(total.max(1));
                    state.set_pos(done);
                });
                bar.set_message(stage);
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work(progress)
    })
}
