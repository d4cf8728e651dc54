//! VampirTrace's user API.

mod calls;
mod exports;
