//! Arithmetic on the times of several scenarios at once.

/// A time in each scenario, in nanoseconds.
pub(super) type Times<const SCENARIOS: usize> = [f64; SCENARIOS];

/// One instruction, where an unsigned number takes several. No time is long enough to differ.
#[inline(always)]
pub(super) fn as_float(ns: u64) -> f64 {
    ns as i64 as f64
}

/// Raises each time to `floor` less `lead`, but for the scenarios with a bit in `except`.
#[inline(always)]
pub(super) fn raise<const SCENARIOS: usize>(
    times: &mut Times<SCENARIOS>,
    floor: &Times<SCENARIOS>,
    lead: u64,
    except: u8,
) {
    // Which is the later cannot be predicted, so the usual case has no branch.
    let mut floor = floor.map(|floor| floor - as_float(lead));
    if except != 0 {
        for which in (0..SCENARIOS).filter(|which| except >> which & 1 == 1) {
            floor[which] = f64::NEG_INFINITY;
        }
    }
    *times = std::array::from_fn(|which| {
        std::hint::select_unpredictable(floor[which] > times[which], floor[which], times[which])
    });
}
