//! Perfetto's protobuf format: one file, with a track for each node, rank, thread and counter.

mod proto;
mod sequence;
mod thread;

use std::fs::File;
use std::io;
use std::sync::Mutex;

use rayon::prelude::*;
use weft_analysis::listing::{Thread, Wanted};

use self::sequence::{Sequence, Track};
use crate::exporting::hosts;
use crate::{Error, Export, Outcome, Result};

const FILE: &str = "trace.pftrace";

/// Track ids have their kind in the lowest bits, then a number. Counters' go on above that.
#[derive(Clone, Copy)]
enum Kind {
    Node = 1,
    Rank,
    Thread,
    Counter,
}

impl Kind {
    fn uuid(self, number: u32) -> u64 {
        u64::from(number) << 3 | self as u64
    }
}

pub fn export(export: &Export) -> Result<Outcome> {
    let wanted = Wanted { sent: true, received: true, dependences: true, waits: false };
    let listing = export.list(wanted)?;
    let path = export.folder.join(FILE);
    let file = Mutex::new(File::create(&path).map_err(Error::writing(&path))?);
    describe_machine(export, &file).map_err(Error::writing(&path))?;
    let threads: Vec<(_, (_, Thread))> = (1..).zip(export.threads()).collect();
    threads.into_par_iter().with_max_len(1).try_for_each(|(number, (process, thread))| {
        thread::write(export, &listing, &file, number, process, thread)
            .map_err(Error::writing(&path))
    })?;
    Ok(Outcome { entry: FILE.into(), notes: Vec::new() })
}

fn describe_machine(export: &Export, file: &Mutex<File>) -> io::Result<()> {
    let (hosts, host_of) = hosts(export);
    let node = |number: usize| {
        let (name, order) = (hosts[number], number as u32);
        Track { uuid: Kind::Node.uuid(order), parent: None, name, order, unit: None }
    };
    let mut sequence = Sequence::new(file, 1, &node(0));
    (1..hosts.len()).for_each(|number| sequence.describe(&node(number)));
    for (process, host) in export.processes().zip(host_of) {
        sequence.describe(&Track {
            uuid: Kind::Rank.uuid(process.rank),
            parent: Some(node(host).uuid),
            name: &format!("rank {}", process.rank),
            order: process.rank,
            unit: None,
        });
    }
    sequence.flush()
}
