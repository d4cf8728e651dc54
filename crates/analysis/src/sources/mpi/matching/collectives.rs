//! Links the members of each collective call. Calls repeat, so one plan serves many.

use super::collective_plan::{CallTimes, Plan, Planner, Role};
use crate::model::context::Context;
use crate::model::edges::Gates;
use crate::sources::mpi::parcels::Part;
use crate::spool::{Merge, Record, Spool};

/// About this many are put in order at a time.
const PARTS_AT_ONCE: usize = 2048;
/// A step has only a few kinds of collectives on one communicator.
const MAX_PLANS: usize = 8;
/// Of all plans together, unless one has more.
const MAX_ROLES: usize = 1 << 14;

/// Links one batch. Returns how many of its calls lack a member that is in the trace.
pub(super) fn link(context: &Context, parts: &[Spool<Part>], links: &mut impl Gates) -> u64 {
    let mut plans = Plans {
        planner: Planner::new(context),
        all: vec![Plan::default(); (MAX_ROLES / parts.len()).clamp(1, MAX_PLANS)],
        oldest: 0,
    };
    let (mut merged, mut partial) = (Merge::new(parts), 0);
    let (mut roles, mut times) = (Vec::new(), CallTimes::default());
    while let Some(first) = merged.next_key() {
        let calls = PARTS_AT_ONCE.div_ceil(parts.len()) as u64;
        let taken = merged.take_keys(first..first + calls);
        for (at, part) in (1..).zip(taken.iter_from(0)) {
            roles.push(Role::of(&part));
            times.add(&part);
            if taken.get(at).is_none_or(|next| next.key() != part.key()) {
                let plan = plans.find(&roles);
                partial += u64::from(plan.is_partial);
                plan.apply(&mut times, links);
                roles.clear();
            }
        }
    }
    partial
}

struct Plans<'a> {
    planner: Planner<'a>,
    all: Vec<Plan>,
    oldest: usize,
}

impl Plans<'_> {
    #[inline(always)]
    fn find(&mut self, roles: &[Role]) -> &Plan {
        let at = self.all.iter().position(|plan| plan.serves(roles)).unwrap_or_else(|| {
            let at = self.oldest;
            self.oldest = (at + 1) % self.all.len();
            self.planner.plan(roles, &mut self.all[at]);
            at
        });
        &self.all[at]
    }
}
