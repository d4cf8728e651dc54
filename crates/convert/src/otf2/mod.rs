//! OTF2, through the official library, which is loaded when it is first needed.

mod codes;
mod export;
mod import;
mod library;

pub use self::export::export;
pub(crate) use self::import::{accepts, import};
