//! When a rank's main thread was inside a function that was only sampled, for `--region`.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use weft_read::{Location, Observation, Process, Site, Trace};

use crate::Error;
use crate::model::scope::Interval;
use crate::names::unqualified;
use crate::workers::Collective;

/// Each end of a stay is off by up to half a sample, so shorter ones would be mostly other code.
const MIN_MEAN_SAMPLES: u64 = 5;

/// The sampled places in one function.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stays(FxHashSet<Site>);

impl Stays {
    /// Every worker must call this. On the first, `unknown` is the error of looking for a region of
    /// that name.
    pub fn find(
        trace: &Trace,
        all: &Collective,
        name: &str,
        unknown: Error,
    ) -> Result<Self, Error> {
        let sites = all.sampled_sites(trace);
        let stays = all.decide(|| Self::among(trace, &sites, name, unknown))?;
        let mut count = 0;
        let visit = |process| stays.visit(trace, process, |_| count += 1);
        let samples: u64 = trace.own_processes().iter().map(visit).sum();
        let mut sums = vec![(samples, count)];
        all.gather(&mut sums);
        let (samples, count) = sums.iter().fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        all.decide(|| check_length(trace, name, samples, count))?;
        Ok(stays)
    }

    fn among(trace: &Trace, sites: &[Site], name: &str, unknown: Error) -> Result<Self, Error> {
        let locations = trace.locate(sites);
        let is_it = |function: &str| function == name || unqualified(function) == name;
        let inside = sites.iter().zip(&locations).filter(|(_, at)| functions(at).any(is_it));
        let stays = Self(inside.map(|(site, _)| *site).collect());
        if stays.0.is_empty() {
            return Err(unknown.also_among(locations.iter().flat_map(|at| functions(at))));
        }
        Ok(stays)
    }

    /// A stay runs from between two samples to between two others. Returns the samples inside.
    pub fn visit(&self, trace: &Trace, process: &Process, mut visit: impl FnMut(Interval)) -> u64 {
        let streams = process.sample_streams();
        let Some(&(_, stream)) = streams.iter().find(|(thread, _)| *thread == Some(0)) else {
            return 0;
        };
        let mut samples = trace.samples(process, stream);
        let (mut before, mut begun, mut count) = (None, None, 0);
        while let Some((now, observation)) = samples.next() {
            if let Observation::Sample { .. } = observation {
                let between = before.replace(now).unwrap_or(now).midpoint(now);
                if samples.stack().iter().flatten().any(|site| self.0.contains(site)) {
                    (begun, count) = (begun.or(Some(between)), count + 1);
                } else if let Some(start) = begun.take() {
                    visit(Interval { start, end: between });
                }
            }
        }
        begun.zip(before).into_iter().for_each(|(start, end)| visit(Interval { start, end }));
        count
    }
}

/// Says how well so many samples tell the ends of `count` stays.
fn check_length(trace: &Trace, name: &str, samples: u64, count: u64) -> Result<(), Error> {
    if trace.is_profile() {
        return Err(Error::OnlyTotals);
    } else if samples < MIN_MEAN_SAMPLES * count.max(1) {
        return Err(Error::ShortStays(name.into()));
    }
    let error = 100.0 * count as f64 / samples as f64;
    trace.warn(format!(
        "{name} was only sampled, so about {error:.0}% of the time in it may be other code's, \
         and more if it returns only for moments."
    ));
    Ok(())
}

fn functions(location: &Location) -> impl Iterator<Item = &str> {
    location.frames.iter().filter_map(|frame| frame.function.as_deref())
}
