//! Names, and the real kernel.

use std::hint::black_box;
use std::io::Write;
use std::process::Command;

use weft_counters::kernel::Kernel;
use weft_counters::*;

/// Past the test harness's capture, so that it is seen.
fn skip(why: impl std::fmt::Display) {
    std::io::stderr().write_all(format!("SKIPPED: {why}\n").as_bytes()).unwrap();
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
        ("PAPI_REF_CYC", 0, 9, None),
    ] {
        let expected = Native { domain, ..Native::new(kind, config) };
        assert_eq!(ways(name).unwrap()[0].terms[0].native, expected, "{name}");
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
        let Err(Unavailable::Unknown(near)) = ways(typed) else { panic!("{typed} is known") };
        assert_eq!(near[0], meant);
    }
}

/// libpfm4 takes the processor that it is to pretend from the environment, once.
#[test]
fn presets_use_each_processors_own_events() {
    const NAME: &str = "presets_use_each_processors_own_events";
    let Ok(unit) = std::env::var("LIBPFM_FORCE_PMU") else {
        if !pfm::is_installed() || !cfg!(target_arch = "x86_64") {
            return skip("the tables of x86 processors need libpfm4 on x86-64");
        }
        for unit in ["skx", "icx", "amd64_fam17h_zen2", "amd64_fam19h_zen3"] {
            let mut again = Command::new(std::env::current_exe().unwrap());
            let output = again.arg(NAME).env("LIBPFM_FORCE_PMU", unit).output().unwrap();
            assert!(output.status.success(), "{unit}: {}", String::from_utf8_lossy(&output.stdout));
        }
        return;
    };
    let codes = |name| {
        let way = ways(name).unwrap().into_iter().next().unwrap_or_else(|| panic!("no {name}"));
        Vec::from_iter(way.terms.iter().map(|term| (term.weight, term.native.config[0] & 0xffff)))
    };
    if unit.starts_with("amd") {
        assert_eq!(codes("PAPI_FP_OPS"), [(1, 0x0f03)]);
        assert_eq!(codes("PAPI_L2_DCM"), [(1, 0x0864)]);
    } else {
        assert_eq!(codes("PAPI_DP_OPS"), [(1, 0x01c7), (2, 0x04c7), (4, 0x10c7), (8, 0x40c7)]);
        assert_eq!(codes("PAPI_VEC_SP").iter().fold(0, |all, term| all | term.1), 0xa8c7);
        assert_eq!(codes("PAPI_L2_ICM"), [(1, 0x2424)]);
        assert_eq!(codes("PAPI_BR_NTK"), [(1, 0x10c4)]);
    }
    assert!(pfm::events().len() > 20);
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
