//! Tells each call what it launched or waited for, and each operation when it was launched.

use std::collections::VecDeque;
use std::io;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::records::{NO_ID, NONE, Record, Records, Tables, what};
use super::sorter::Sorter;

/// An event that was recorded before so many more launches of its queue has long happened.
const RECENT: usize = 1 << 14;

pub fn join(
    Records { tables, by_launch, mut by_time }: Records,
) -> io::Result<(Tables, Sorter<Record>)> {
    let mut launches = FxHashMap::<u32, VecDeque<u64>>::default();
    by_launch.sorted().process_results(|records| {
        for (id, group) in &records.chunk_by(|record| record.id) {
            let mut put = |record: Record| by_time.push(record.keyed_by_time(record.key[2]));
            // A call of the runtime may hold one of the driver, with the same id.
            let mut call: Option<Record> = None;
            for mut record in group {
                match (record.what, &mut call) {
                    (what::CALL, None) => call = Some(record),
                    (what::CALL, Some(outer)) => {
                        if (record.start, outer.end) < (outer.start, record.end) {
                            std::mem::swap(outer, &mut record);
                        }
                        put(Record { id: NO_ID, ..record })?;
                    }
                    (what::OPERATION, None) => put(record)?,
                    (what::OPERATION, Some(call)) => {
                        if call.other == NONE {
                            (call.queue, call.other) = (record.queue, record.name);
                            let own = launches.entry(record.queue).or_default();
                            own.drain(..own.len().saturating_sub(RECENT));
                            own.push_back(id);
                        }
                        put(Record { launched: call.start, ..record })?;
                    }
                    (_, Some(call)) if call.other == NONE => {
                        let before = launches.get(&record.other).and_then(|own| {
                            own.get(
                                own.partition_point(|&launch| launch < record.after)
                                    .checked_sub(1)?,
                            )
                        });
                        (call.queue, call.after) = (record.queue, before.copied().unwrap_or(NO_ID));
                    }
                    _ => {}
                }
            }
            call.map_or(Ok(()), put)?;
        }
        Ok::<_, io::Error>(())
    })??;
    Ok((tables, by_time))
}
