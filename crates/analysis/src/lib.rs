//! Turns a trace into profiles, wait states, causes, predictions and findings.
//!
//! Begin with `pipeline::run`, which calls every stage, and with `model`, which they all speak of.
//! Imports run one way: a module uses only those in its own group below, and in the groups above that.

#![forbid(unsafe_code)]

// Plumbing.
mod cache;
mod error;
mod parallel;
mod schema;
mod section;
mod spool;
pub mod table;
pub mod words;
mod workers;

// The model, and what feeds it.
mod model;
mod names;

mod sources;

// The stages, and what they leave.
mod duties;
mod limits;
mod options;
mod scan;
mod survey;
mod waits;

mod analysis;
mod causes;
mod loops;
mod samples;

mod replay;
pub mod status;

// Results.
pub mod report;

pub mod diff;
mod findings;
mod whatif;

mod trials;

// The ways in.
mod clocks;
mod pipeline;

pub mod listing;
mod session;
mod summary;

pub use analysis::Analysis;
pub use cache::Cache;
pub use error::Error;
pub use limits::{Limits, end_before_totals};
pub use model::change::{Change, describe_steps};
pub use model::patterns::{Pattern, Source};
pub use names::{brief, comm_name, describe_site, site_and_function, unqualified};
pub use options::Options;
pub use report::{Finding, FindingKind, Report};
pub use samples::source::{LineTime, SourceLine, TimeByLine};
pub use scan::Number;
pub use schema::SCHEMA;
pub use session::Session;
pub use summary::Summary;
pub use whatif::Prediction;
