//! The ranks' memory keeps rising. It may cost no time yet, but it ends in swapping or a killed rank.
//!
//! ## How it is detected
//!
//! Resident and swapped memory, with that of child processes, is [still rising](../diagnosis.md#leaks) at the last steps, by at
//! least 20 MB and 10 %. The finding projects when the host's available memory runs out, and is a note if that is more than a
//! week away. A cgroup's limit may come sooner.
//!
//! Growth that goes with another fault on the same ranks is evidence of that one. So a growing list that is walked in every
//! step gives [`compute`](compute.md), with the projection. Allocations are not traced, so `where` is set only if filling the
//! memory takes enough time to slow the steps.
//!
//! ## What to do
//!
//! Look for a list, cache or graph that gains something in every step. In PyTorch, keep `loss.item()` rather than the loss.
//! `tracemalloc` or a heap profiler on a short run finds the line.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::{Host, OfHost};
use perfmpi_analysis::ids::{Bins, HostId};
use perfmpi_dataset::Name;
use perfmpi_units::{seconds, size};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Leak};
use crate::evidence::growth::Growth;
use crate::evidence::rising::{self, Rising};
use crate::finding::Severity;
use crate::rule::Rule;
use crate::run::Run;

pub static CAUSE: Cause = Cause::new("memory_growth", EvidencePlot::new("memory", Measure::Highest));

pub const RULES: &[Rule] = &[Rule::Leak(find)];

/// Memory grows by this many bytes, and this share of itself, before it is a finding.
const MIN_BYTES: f64 = 2e7;
const MIN_SHARE: f64 = 0.1;

/// Memory that lasts longer, and longer than the run has, gives only a note.
const FAR_AWAY_S: f64 = 7.0 * rising::DAY_S;

const ADVICE: &str =
    "Look for a list, cache or graph that gains something in every step. In PyTorch, keep loss.item(), not the loss.";

struct Headroom {
    host: Name,
    bytes: f64,
    lasts_s: f64,
}

fn find(run: &Run) -> Option<Leak> {
    let matters = |growth: &Growth| growth.amount() >= MIN_BYTES.max(MIN_SHARE * growth.from);
    let rising = Rising::of_levels(run, &[Usage::Resident, Usage::Swapped, Usage::ChildrenResident], matters)?;
    let ranks = rising.ranks();
    let worst = rising.worst();
    let rate = rising.per_second(&worst);
    let in_children =
        Rising::of_levels(run, &[Usage::ChildrenResident], |growth| growth.amount() >= worst.amount() / 2.0);
    let summary = format!(
        "The memory of {}{} has grown from {} to {}, and still rises by {} a second.",
        if in_children.is_some() { "the child processes of " } else { "" },
        run.name(&ranks),
        size(worst.from),
        size(worst.to),
        size(rate)
    );
    let headroom = least_headroom(run, &rising);
    let projection = match &headroom {
        Some(Headroom { host, bytes, lasts_s }) => {
            format!("At that rate, the {} left on {host} last {}.", size(*bytes), seconds(*lasts_s))
        }
        None => format!("That makes {} in another day.", size(worst.to + rate * rising::DAY_S)),
    };
    let leak = rising.leak("Memory has been growing", Claim::new(&CAUSE, &ranks, summary, ADVICE).with([projection]));
    let is_near = headroom.is_none_or(|headroom| headroom.lasts_s < FAR_AWAY_S.max(run.job.duration_s()));
    Some(Leak { severity: if is_near { Severity::Warning } else { Severity::Note }, ..leak })
}

/// Of the host whose memory runs out first.
fn least_headroom(run: &Run, rising: &Rising) -> Option<Headroom> {
    let machines = &run.history.machines;
    let last_bins = Bins::new(rising.bins.end - 3, rising.bins.end);
    let headroom = |(id, host): (HostId, &Host)| {
        let bytes = machines.of_host(id, OfHost::Available, last_bins)?;
        let growths = host.ranks.iter().filter_map(|rank| rising.by_rank.get(rank));
        let rate: f64 = growths.map(|growth| rising.per_second(growth)).sum();
        Some(Headroom { host: host.name, bytes, lasts_s: bytes / rate })
    };
    machines.hosts_of(&rising.ranks()).filter_map(headroom).min_by(|a, b| a.lasts_s.total_cmp(&b.lasts_s))
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::TestRun;

    #[test]
    fn growth_must_be_large_beside_what_the_rank_holds() {
        let mut run = TestRun::new(2);
        run.level(0, Usage::Resident, |second| 1e8 + 2e6 * second);
        run.level(1, Usage::Resident, |second| 5e9 + 2e6 * second);
        assert_eq!(run.causes(), ["memory_growth on [0]"]);
    }
}
