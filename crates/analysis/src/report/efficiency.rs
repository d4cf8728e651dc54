//! The efficiencies of the POP model. `docs/metrics.md` defines them.

use serde::{Deserialize, Serialize};

use super::shaped::shaped;
use super::{DeviceFactors, Report};
use crate::Analysis;
use crate::model::place::Class;
use crate::words::seconds;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Factors {
    pub parallel: f64,
    pub load_balance: f64,
    pub communication: f64,
}

shaped! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Efficiency {
        #[json(flatten)]
        pub hybrid: Factors,
        /// The factors of MPI's communication efficiency.
        pub serialisation: f64,
        pub transfer: f64,
        /// The share of the work, as the factors count it, that was done on a processor.
        pub on_cpu: f64,
        pub mpi: Factors,
        pub openmp: Factors,
        /// The share of the hosts' time outside the runtimes of devices. The factors above count the rest as work.
        #[json(skip_serializing_if = "Option::is_none")]
        pub offload: Option<f64>,
        #[json(skip_serializing_if = "Option::is_none")]
        pub device: Option<DeviceFactors>,
    }
}

pub(crate) fn measure(
    analysis: &Analysis,
    Report { by_rank, devices, threads_in_window, .. }: &Report,
    ideal_network_gain: f64,
) -> Efficiency {
    let (survey, context) = (&analysis.survey, &analysis.survey.context);
    let (processes, ranks): (Vec<_>, Vec<_>) =
        survey.chosen().zip(by_rank).filter(|own| own.1.is_in_window).unzip();
    let (mut busiest_slots, mut length) = (Vec::new(), 0);
    for process in processes {
        let mut slots = vec![0; context.process_threads[process].slots];
        for thread in context.process_threads[process]
            .threads
            .clone()
            .filter(|&at| context.threads[at].duty.needs_core())
        {
            slots[context.threads[thread].slot] +=
                analysis.class_ns(thread, |c| matches!(c, Class::Work | Class::Offload));
            // This is the window's length, unless recording was paused or a region was asked for.
            length = length.max(analysis.class_ns(thread, |class| class != Class::Unrecorded));
        }
        if context.process_threads[process].is_pooled {
            slots[0] /= slots.len() as u64;
        }
        busiest_slots.push(seconds(slots.into_iter().max().unwrap_or(0)));
    }
    let paused = survey.scans.iter().any(|scan| scan.notes.gaps > 0);
    let whole = !paused && survey.limits.region.is_none();
    let length = seconds(if whole { survey.window_ns() } else { length });

    let threads = *threads_in_window;
    let work: f64 = ranks.iter().map(|row| row.work_s()).sum();
    let on_cpu = ratio(ranks.iter().map(|row| row.useful_s).sum(), work);
    let in_device_calls: f64 = ranks.iter().map(|row| row.device_s).sum();
    let useful = (work + in_device_calls) / threads as f64;
    // The threads' factors are what MPI's leave of the whole, so MPI's must hold all work: a rank
    // loses no time to a call during which another of its threads works.
    let outside = ranks.iter().zip(&busiest_slots).map(|(row, &work)| row.outside_mpi_s.max(work));
    let all_outside: f64 = outside.clone().zip(&ranks).map(|(s, row)| s * row.threads as f64).sum();
    let most_outside = outside.fold(0.0, f64::max);
    let hybrid = Factors::of(useful, busiest_slots.iter().copied().fold(0.0, f64::max), length);
    let mpi = Factors::of(all_outside / threads as f64, most_outside, length);
    let ideal = (length - ideal_network_gain).min(length).max(most_outside);
    let openmp = Factors {
        parallel: ratio(hybrid.parallel, mpi.parallel),
        load_balance: ratio(hybrid.load_balance, mpi.load_balance),
        communication: ratio(hybrid.communication, mpi.communication),
    };
    let (serialisation, transfer) = (ratio(most_outside, ideal), ratio(ideal, length).min(1.0));
    let device = DeviceFactors::of(devices);
    let offload =
        device.map(|_| (1.0 - in_device_calls / (length * threads as f64)).clamp(0.0, 1.0));
    Efficiency { hybrid, serialisation, transfer, on_cpu, mpi, openmp, offload, device }
}

impl Factors {
    fn of(mean: f64, most: f64, length: f64) -> Self {
        let [parallel, load_balance, communication] =
            [(mean, length), (mean, most), (most, length)].map(|(a, b)| ratio(a, b).min(1.0));
        Self { parallel, load_balance, communication }
    }
}

/// Where there is nothing, nothing is lost.
pub(super) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}
