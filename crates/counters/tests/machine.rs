//! Names, and the real kernel.

mod support;

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;

use support::skip;
use weft_counters::kernel::Kernel;
use weft_counters::*;

fn resolved(name: &str) -> Result<Measure, Unavailable> {
    resolve(&Kernel::new(), name)
}

#[test]
fn spellings_of_perf_and_papi_give_the_kernels_numbers() {
    for (name, kind, config, domain) in [
        ("cycles", 0, 0, None),
        (" PERF::Cpu-Cycles ", 0, 0, None),
        ("perf_event:::perf::PERF_COUNT_HW_REF_CPU_CYCLES", 0, 9, None),
        ("perf::TASK-CLOCK", 1, 1, None),
        ("PERF_COUNT_SW_PAGE_FAULTS_MAJ", 1, 6, None),
        ("instructions:uk", 0, 1, Some(Domain::ALL)),
        ("perf::INSTRUCTIONS:u=1:k=0", 0, 1, Some(Domain::USER)),
        ("dTLB-store-misses", 3, 0x10103, None),
        ("PERF_COUNT_HW_CACHE_L1D:READ:MISS", 3, 0x10000, None),
        ("r01c2:u", 4, 0x1c2, Some(Domain::USER)),
        ("PAPI_TOT_INS:uk", 0, 1, Some(Domain::ALL)),
    ] {
        let found = resolved(name).unwrap().terms[0].native;
        assert_eq!((found.kind, found.config[0], found.domain), (kind, config, domain), "{name}");
    }
    assert_eq!(presets::all().len(), 108);
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    for (typed, meant) in [
        ("PAPI_TOT_CYS", "PAPI_TOT_CYC"),
        ("pagefaults", "page-faults"),
        ("tot_ins", "PAPI_TOT_INS"),
    ] {
        let Err(Unavailable::Unknown(near)) = resolved(typed) else { panic!("{typed} is known") };
        assert_eq!(near[0], meant);
    }
}

#[test]
fn a_name_in_any_case_is_the_same_counter_as_its_usual_spelling() {
    for usual in [
        "page-faults",
        "faults:u",
        "L1-dcache-load-misses",
        "perf::TASK-CLOCK",
        "perf_event:::perf::CYCLES:u=1",
        "PERF_COUNT_HW_CACHE_L1D:READ:MISS",
        "PAPI_TOT_INS",
        "r01c2:uk",
    ] {
        let expected = resolved(usual).unwrap();
        assert_eq!(expected.name, usual);
        for typed in [usual.to_lowercase(), usual.to_uppercase(), format!(" {usual}\t")] {
            assert_eq!(resolved(&typed).unwrap(), expected);
        }
    }
    let list = split_list(" cycles ,, Page-Faults\tPAPI_L1_DCM, CYCLES,");
    assert_eq!(list, ["cycles", "Page-Faults", "PAPI_L1_DCM"]);
}

#[test]
fn a_descriptor_that_has_become_another_is_not_read() {
    let faults = resolved("page-faults:u").unwrap().terms[0].native;
    let [group, other] = match [(); 2].map(|()| Kernel::new().open(&[faults])) {
        [Ok(group), Ok(other)] if group.descriptors().count() > 0 => [group, other],
        _ => return skip("perf_event is forbidden"),
    };
    let [own, others] = [&group, &other].map(|group| group.descriptors().next().unwrap().1);
    assert!(group.read(&mut [0]).is_some());

    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&[7; 1000]).unwrap();
    drop(writer);
    for replacement in [others, reader.as_raw_fd()] {
        // SAFETY: both descriptors are this test's.
        assert_eq!(unsafe { libc::dup2(replacement, own) }, own);
        assert_eq!(group.read(&mut [0]), None);
    }
    assert_eq!(reader.read_to_end(&mut Vec::new()).unwrap(), 1000);
    assert!(other.read(&mut [0]).is_some());
}

#[test]
fn hardware_counts_a_loop_of_known_length() {
    let kernel = Kernel::new();
    let measures = match ["instructions", "branches"].map(|name| choose(&kernel, name)) {
        [Ok(instructions), Ok(branches)] => [instructions, branches],
        [Err(why), _] | [_, Err(why)] => return skip(format!("hardware counters: {why}")),
    };
    let mut set = Set::open(&kernel, &measures, false).unwrap();
    set.switch(true);
    let mut count = |rounds: u64| {
        set.read().unwrap();
        set.mark();
        (0..rounds).for_each(|round| _ = black_box(round));
        set.read().unwrap();
        Vec::from_iter(set.totals().map(|count| count.unwrap().value as f64))
    };
    for (short, long) in count(10_000_000).into_iter().zip(count(30_000_000)) {
        assert!(short > 500_000.0 && (long / short - 3.0).abs() < 0.03, "{short} and {long}");
    }
}
