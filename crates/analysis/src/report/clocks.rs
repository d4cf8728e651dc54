//! The correction of clocks, in words.

use super::Report;
use crate::words::{plural, time};

impl Report {
    /// What was done to the clocks of several nodes, to follow "Clocks: ".
    pub fn describe_clocks(&self) -> Option<String> {
        let clocks = self.clocks.filter(|clocks| clocks.unaligned_nodes < clocks.nodes)?;
        let nodes = plural(clocks.nodes as u64, "node");
        let mut text = if clocks.offset_s == 0.0 && clocks.drift_ppm == 0.0 {
            format!("those of the {nodes} needed no correction.")
        } else {
            let (offset, drift) = (time(clocks.offset_s), clocks.drift_ppm);
            format!(
                "those of the {nodes} were up to {offset} apart, and drifted by {drift:.1} ppm. That is corrected."
            )
        };
        text += &match (clocks.uncertainty_s, clocks.bound_s) {
            (Some(likely), Some(most)) if most > 2.0 * likely => {
                format!(" They agree to about {}, at worst {}.", time(likely), time(most))
            }
            (Some(likely), _) => format!(" They agree to about {}.", time(likely)),
            (None, _) => " How well they agree cannot be told from its messages.".into(),
        };
        Some(text)
    }
}
