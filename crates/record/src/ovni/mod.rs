//! ovni's API. Events are stored as they come, with their callers' times, in a stream of their own
//! for each thread; the reader knows what they mean. Where libovni would abort, this complains.

mod attributes;
mod clock;
mod emit;
mod layout;
mod life;
mod marks;
mod writer;

pub use self::life::forget_after_fork;
pub use self::writer::progress;
