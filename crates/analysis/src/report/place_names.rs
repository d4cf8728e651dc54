//! What the table of causes calls each place, so that a timeline can call it the same.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Evidence, Name, Section};
use crate::model::place::{NOWHERE, Place};

pub(super) const PLACE_NAMES: Section<Vec<PlaceName>> = Section::new(rows);

/// Where a thread is, by the id of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Around {
    Inside(u32),
    /// In no region, up to a call of this one.
    Before(u32),
    /// From its last call to its end.
    After(u32),
    /// It enters no region at all.
    Nothing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlaceName {
    pub place: Around,
    pub name: Name,
    pub site: Option<Name>,
}

/// Only an analysis that makes lists has them.
fn rows(evidence: &Evidence) -> Vec<PlaceName> {
    let survey = evidence.survey();
    if survey.context.wanted.is_none() {
        return Vec::new();
    }
    let spots = survey.scans.iter().flat_map(|scan| scan.timeline.spots.iter());
    let row = |family: Place| {
        let place = match family {
            Place::Region(region) => Around::Inside(region),
            Place::Between(NOWHERE, NOWHERE) => Around::Nothing,
            Place::Between(from, NOWHERE) => Around::After(from),
            Place::Between(_, to) => Around::Before(to),
            _ => return None,
        };
        let sampled = evidence.sampled.as_cause(family);
        let label = sampled.unwrap_or_else(|| evidence.names.label(family));
        Some(PlaceName { place, name: label.region, site: label.site })
    };
    BTreeSet::from_iter(spots.map(|spot| spot.place.family())).into_iter().filter_map(row).collect()
}
