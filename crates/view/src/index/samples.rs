//! The sampled function of each thread over time. It names work that is in no region of its own.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use weft_read::{Observation, Site, Trace};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::file::{Extent, Sink};
use super::{Thread, Threads};

/// The innermost frame that has a name.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Sample {
    pub time: u64,
    address: u64,
    module: u32,
    pub function: u32,
}

impl Sample {
    pub fn site(&self) -> Site {
        Site { module: self.module as usize, address: self.address }
    }
}

/// The functions' names, and the samples of each row that has any.
pub fn store(
    trace: &Trace,
    threads: &Threads,
    sink: &Sink,
) -> (Vec<String>, FxHashMap<u32, Extent>) {
    let sites = Vec::from_iter(trace.sampled_sites(&trace.processes));
    let locations = trace.locate(&sites);
    let (mut names, mut numbers, mut functions) =
        (Vec::new(), FxHashMap::default(), FxHashMap::default());
    for (site, name) in sites.iter().zip(&locations).filter_map(|(s, at)| Some((s, at.function()?)))
    {
        let number = numbers.entry(name).or_insert_with(|| {
            names.push(name.to_owned());
            names.len() as u32 - 1
        });
        functions.insert(site, *number);
    }

    let streams = trace.processes.par_iter().flat_map_iter(|process| {
        let streams = process.sample_streams().into_iter();
        streams.filter_map(move |(number, stream)| Some((process, number? as u32, stream)))
    });
    let rows = streams.map(|(process, number, stream)| {
        let (mut observations, mut samples) = (trace.samples(process, stream), Vec::new());
        while let Some((time, observation)) = observations.next() {
            let mut frames = observations.stack().iter().rev().flatten();
            if matches!(observation, Observation::Sample { .. })
                && let Some((site, &function)) = frames.find_map(|s| Some((s, functions.get(s)?)))
            {
                samples.push(Sample {
                    time,
                    address: site.address,
                    module: site.module as u32,
                    function,
                });
            }
        }
        (threads.row(Thread { rank: process.rank, number }), sink.put(&samples))
    });
    (names, rows.collect())
}
