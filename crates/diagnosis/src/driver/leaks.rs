//! How leaks relate to each other, and to a slowdown.

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::steps::{Shape, Slowdown};

use crate::claim::{Claim, Leak};
use crate::contrast::Change;
use crate::rule::Rule;
use crate::rules::{self, compute, handle_leak, memory_growth, message_growth, python_gc};
use crate::run::{Run, is_among, max};

/// A leak is the cause unless a rank is late by this share of the slowdown. Searching a queue empties the caches too.
const MAX_LATENESS: f64 = 0.7;

/// Nothing that has leaked costs each call more than this.
const MAX_COST_OF_ITEM_S: f64 = 1e-5;

/// Bytes a second. A rank that gains memory more slowly in its extra time is doing something else as well.
const MIN_FILL_RATE: f64 = 1e8;

/// One fault may show in several levels. The first that fits is the finding, and the others are its evidence.
pub fn find(run: &Run) -> Vec<Leak> {
    let found = rules::all().filter_map(|rule| match rule {
        Rule::Leak(find) => find(run),
        _ => None,
    });
    let mut leaks: Vec<Leak> = Vec::new();
    for leak in found {
        let may_be_symptom = *leak.claim.cause != handle_leak::CAUSE;
        match leaks.iter_mut().find(|other| may_be_symptom && are_among(&leak.claim.ranks, &other.claim.ranks)) {
            Some(other) => other.claim.evidence.push(leak.claim.summary),
            None => leaks.push(leak),
        }
    }
    leaks
}

fn are_among(some: &[Rank], all: &[Rank]) -> bool {
    some.iter().all(|&rank| is_among(rank, all))
}

/// Takes the leak that has made MPI's calls slower, if one has.
pub fn take_cause(
    run: &Run,
    change: &Change,
    shape: Shape,
    has_more_work: bool,
    leaks: &mut Vec<Leak>,
) -> Option<Claim> {
    let calls_per_step = max(run.ranks().map(|rank| run.per_step(rank, Calls::Count, &change.now)));
    let slows_mpi = |leak: &Leak| {
        let has_begun = leak.onset_s.is_none_or(|onset_s| onset_s < seconds(change.now.span.1));
        // What has leaked all along did not make the messages grow.
        let is_bystander = has_more_work
            && leak.onset_s.is_none()
            && (shape == Shape::Sudden || *leak.claim.cause == handle_leak::CAUSE);
        let is_enough = leak.reached * calls_per_step * MAX_COST_OF_ITEM_S >= change.extra_s();
        *leak.claim.cause != memory_growth::CAUSE && has_begun && is_enough && !is_bystander
    };
    let index = leaks.iter().position(slows_mpi).filter(|_| change.lateness() < MAX_LATENESS)?;
    let leak = leaks.remove(index);
    Some(leak.claim.with([leak.headline]))
}

/// Memory that grows along with a slowdown of the same ranks is a symptom, unless filling it is all the extra work.
pub fn with_memory_growth(
    run: &Run,
    claim: Claim,
    change: &Change,
    slowdown: &Slowdown,
    leaks: &mut Vec<Leak>,
) -> Claim {
    let is_creep = slowdown.shape == Shape::Creep;
    let is_related = |leak: &Leak| {
        let apart_s = leak.onset_s.map_or(f64::MAX, |onset_s| (onset_s - seconds(slowdown.whole.span.0)).abs());
        let is_together = is_creep || apart_s < run.job.duration_s() / 8.0 || *claim.cause == python_gc::CAUSE;
        let shares_ranks = *claim.cause == message_growth::CAUSE || are_among(&leak.claim.ranks, &claim.ranks);
        *leak.claim.cause == memory_growth::CAUSE && shares_ranks && is_together
    };
    let Some(index) = leaks.iter().position(is_related) else { return claim };
    let Leak { claim: growth, per_second, .. } = leaks.remove(index);
    let is_filling = per_second * change.now.step_s() >= MIN_FILL_RATE * change.late.excess_s();
    if *claim.cause == compute::CAUSE && !is_creep && is_filling {
        growth.at(claim.place).with([claim.summary]).with(claim.evidence)
    } else {
        claim.with([growth.summary]).with(growth.evidence)
    }
}
