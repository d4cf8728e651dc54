//! Bad input, at random and at the stated limits.

mod limits;
mod random;
