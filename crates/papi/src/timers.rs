//! The wall clock and the calling thread's processor time, each in three units.

use std::time::SystemTime;

use weft_counters::kernel::thread_cpu_ns;

fn cycles(ns: i64) -> i64 {
    (i128::from(ns) * i128::from(crate::hardware::info().max_mhz) / 1000) as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_nsec() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_usec() -> i64 {
    PAPI_get_real_nsec() / 1000
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_cyc() -> i64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: reading the counter has no effect.
    return unsafe { std::arch::x86_64::_rdtsc() } as i64;
    #[cfg(not(target_arch = "x86_64"))]
    cycles(PAPI_get_real_nsec())
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_nsec() -> i64 {
    thread_cpu_ns() as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_usec() -> i64 {
    PAPI_get_virt_nsec() / 1000
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_cyc() -> i64 {
    cycles(PAPI_get_virt_nsec())
}
