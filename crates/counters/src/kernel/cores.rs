//! The counting units of the machine's cores. A hybrid processor has one for each kind of core,
//! and an event counts only while its thread is on a core of its own unit.

use std::ffi::c_int;
use std::fs;
use std::sync::LazyLock;

use super::Target;
use crate::Refusal;

struct Unit {
    number: u32,
    /// As "0-7,16". Empty if it serves all.
    cpus: String,
}

static UNITS: LazyLock<Vec<Unit>> = LazyLock::new(|| {
    let devices = fs::read_dir("/sys/bus/event_source/devices").into_iter().flatten().flatten();
    let unit = |device: fs::DirEntry| {
        let read =
            |name| Some(fs::read_to_string(device.path().join(name)).ok()?.trim().to_owned());
        // Units outside the cores have a `cpumask` instead.
        let cpus = read("cpus").or_else(|| (device.file_name() == "cpu").then(String::new))?;
        Some(Unit { number: read("type")?.parse().ok()?, cpus })
    };
    let mut units: Vec<_> = devices.filter_map(unit).collect();
    units.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    units
});

pub fn has_unit() -> bool {
    !UNITS.is_empty()
}

/// The unit to name in an event, if there is a choice.
pub fn unit_for(target: Target) -> Result<Option<u32>, Refusal> {
    match target {
        _ if UNITS.len() < 2 => Ok(None),
        Target::Processor(cpu) => choose(&UNITS, &[cpu as usize]).map(Some),
        Target::Thread(thread) => choose(&UNITS, &allowed_cpus(thread)).map(Some),
        Target::CallingThread => choose(&UNITS, &allowed_cpus(0)).map(Some),
    }
}

/// The processors that a thread may run on; 0 is the calling one.
pub fn allowed_cpus(thread: c_int) -> Vec<usize> {
    // SAFETY: all zeros is an empty set, which is valid to write, and the numbers are inside it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(thread, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

fn choose(units: &[Unit], cpus: &[usize]) -> Result<u32, Refusal> {
    let serves = |unit: &Unit, cpu: usize| {
        unit.cpus.split(',').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse().is_ok_and(|first: usize| first <= cpu)
                && last.parse().is_ok_and(|last: usize| cpu <= last)
        })
    };
    let found = units.iter().find(|unit| cpus.iter().all(|&cpu| serves(unit, cpu)));
    found.map(|unit| unit.number).ok_or_else(|| Refusal::MixedCores(units[0].cpus.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_must_stay_on_one_kind_of_core() {
        let units =
            [(4, "0-7,12"), (10, "8-11")].map(|(number, cpus)| Unit { number, cpus: cpus.into() });
        assert_eq!(choose(&units, &[0, 7, 12]), Ok(4));
        assert_eq!(choose(&units, &[8, 11]), Ok(10));
        assert_eq!(choose(&units, &[7, 8]), Err(Refusal::MixedCores("0-7,12".into())));
    }
}
