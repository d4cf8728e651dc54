//! Traces written event by event, whose right answers are worked out on paper or by a simulator.

mod cache;
mod causes;
mod clocks;
mod findings;
mod kept;
mod matching;
mod openmp;
mod processor;
mod profile;
mod random;
mod reruns;
mod script;
mod spilling;
mod status;
mod steps;
mod summary;
mod threads;
mod waits;
mod whole_calls;
mod workers;
