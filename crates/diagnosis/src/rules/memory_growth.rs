//! The ranks' memory keeps rising. This will end in swapping or a killed rank.
//!
//! The finding says when the host's or the job's memory will run out. It gives no line, because allocations are not
//! traced. In a command without steps that is shorter than 10 s, it is a note, since that may be only start-up.
//!
//! ## What to do
//!
//! Look for a list, cache or graph that gains something in every step. In PyTorch, keep `loss.item()` rather than the loss.
//! `tracemalloc` or a heap profiler on a short run finds the line.
//!
//! ## How it is detected
//!
//! Anonymous memory, resident or swapped and with that of child processes, is still rising at the last
//! steps, by at least 20 MB and 10 %. Pages of mapped files do not count, since the kernel can drop them. Shared memory counts
//! while the host's keeps rising too. Older recordings, and kernels before Linux 4.5, give only the resident memory as a whole.
//!
//! The finding projects what runs out first: the host's available memory, or the limit of a cgroup, such as a Slurm job's or a
//! container's. The page cache counts as available, and ranks that share a limit use it up together. The finding is a note if
//! that is more than a week away.
//!
//! Allocations are not traced, so the growth alone gives no line.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::{Host, OfHost};
use perfmpi_analysis::ids::{Bins, HostId, Rank};
use perfmpi_dataset::{Name, tables};
use perfmpi_units::{seconds, size};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Leak};
use crate::evidence::growth::Growth;
use crate::evidence::rising::{self, Rising};
use crate::finding::Severity;
use crate::rule::Rule;
use crate::run::Run;

pub static CAUSE: Cause =
    Cause { comes_with_start_up: true, ..Cause::new("memory_growth", EvidencePlot::new("memory", Measure::Highest)) };

pub const RULES: &[Rule] = &[Rule::Leak(find)];

/// Allocators and MPI's buffers gain less than this many bytes as they settle.
const MIN_BYTES: f64 = 2e7;

/// A large heap gains less than this share of itself by fragmenting.
pub const MIN_SHARE: f64 = 0.1;

/// Few jobs are allowed more than a week. Memory that lasts longer, and longer than the run has, gives only a note.
pub const FAR_AWAY_S: f64 = 7.0 * rising::DAY_S;

const ADVICE: &str =
    "Look for a list, cache or graph that gains something in every step. In PyTorch, keep loss.item(), not the loss.";

/// What is left of a host's memory, or of a cgroup's.
struct Headroom {
    host: Name,
    limit_bytes: Option<f64>,
    bytes: f64,
    /// Of the ranks that share it, in sum.
    bytes_per_second: f64,
}

impl Headroom {
    fn lasts_s(&self) -> f64 {
        self.bytes / self.bytes_per_second
    }

    fn projection(&self) -> String {
        let of_limit = self.limit_bytes.map(|limit| format!(" of the cgroup's limit of {}", size(limit)));
        let left = format!("{} left{} on {}", size(self.bytes), of_limit.unwrap_or_default(), self.host);
        format!("At that rate, the {left} last {}.", seconds(self.lasts_s()))
    }
}

fn find(run: &Run) -> Option<Leak> {
    let bins = rising::before_clean_up(run);
    let sharing = ranks_with_new_shared_memory(run, bins);
    let held = |rank| {
        let shared = sharing.contains(&rank).then_some(Usage::SharedMemory);
        let parts = [Usage::Anonymous, Usage::ChildrenAnonymous].into_iter().chain(shared);
        rising::levels(run, |bin| parts.clone().map(|part| run.history.level(rank, part, bin)).sum())
    };
    let matters = |_, growth: &Growth| growth.amount() >= MIN_BYTES.max(MIN_SHARE * growth.from);
    let rising = Rising::find(run, bins, held, matters)?;
    let ranks = rising.ranks();
    let worst = rising.worst();
    let rate = rising.per_second(&worst);
    let summary = format!(
        "The {} of {}{} has grown from {} to {}, and still rises by {} a second.",
        if sharing.contains(&rising.worst_rank()) && rising.is_mostly(Usage::SharedMemory) {
            "shared memory"
        } else {
            "memory"
        },
        if rising.is_mostly(Usage::ChildrenAnonymous) { "the child processes of " } else { "" },
        run.name(&ranks),
        size(worst.from),
        size(worst.to),
        size(rate)
    );
    let headrooms = on_hosts(run, &rising).into_iter().chain(in_cgroups(run, &rising));
    let headroom = headrooms.min_by(|a, b| a.lasts_s().total_cmp(&b.lasts_s()));
    let in_a_day = || format!("That makes {} in another day.", size(worst.to + rate * rising::DAY_S));
    let projection = headroom.as_ref().map_or_else(in_a_day, Headroom::projection);
    let leak = rising.leak("Memory has been growing", Claim::new(&CAUSE, &ranks, summary, ADVICE).with([projection]));
    let is_near = headroom.is_none_or(|headroom| headroom.lasts_s() < FAR_AWAY_S.max(run.job.duration_s()));
    Some(Leak { severity: if is_near { Severity::Warning } else { Severity::Note }, ..leak })
}

/// A rank that reads its way through a segment gains resident pages, but takes no more of its host's.
fn ranks_with_new_shared_memory(run: &Run, bins: Bins) -> BTreeSet<Rank> {
    let machines = &run.history.machines;
    let is_rising = |&(id, _): &(HostId, &Host)| {
        let levels = rising::levels(run, |bin| machines.of_host(id, OfHost::SharedMemory, Bins::only(bin)));
        Growth::of(&levels[bins.indices()], &|growth| growth.amount() >= MIN_BYTES).is_some()
    };
    HostId::enumerate(&machines.hosts).filter(is_rising).flat_map(|(_, host)| host.ranks.iter().copied()).collect()
}

fn rate_of<'a>(rising: &Rising, ranks: impl IntoIterator<Item = &'a Rank>) -> f64 {
    ranks.into_iter().filter_map(|rank| rising.by_rank.get(rank)).map(|growth| rising.per_second(growth)).sum()
}

fn on_hosts(run: &Run, rising: &Rising) -> Vec<Headroom> {
    let machines = &run.history.machines;
    let headroom = |(id, host): (HostId, &Host)| {
        let bytes =
            rising.bins.iter().rev().find_map(|bin| machines.of_host(id, OfHost::Available, Bins::only(bin)))?;
        Some(Headroom { host: host.name, limit_bytes: None, bytes, bytes_per_second: rate_of(rising, &host.ranks) })
    };
    machines.hosts_of(&rising.ranks()).filter_map(headroom).collect()
}

/// Each rank reads its cgroup as it grows. Of those that share one, the latest reading counts.
fn in_cgroups(run: &Run, rising: &Rising) -> Vec<Headroom> {
    let until_ns = run.history.axis.bin(rising.bins.last()).1;
    let mut latest: BTreeMap<Rank, tables::ProcessSample> = BTreeMap::new();
    run.scan(|sample: &tables::ProcessSample| {
        let rank = run.job.rank(sample.process).filter(|rank| rising.by_rank.contains_key(rank));
        let is_reading = sample.cgroup_memory_limit_bytes.is_some() && sample.start_ns < until_ns;
        latest.extend(rank.filter(|_| is_reading).map(|rank| (rank, *sample)));
    });
    let mut cgroups: BTreeMap<_, Vec<Rank>> = BTreeMap::new();
    for (&rank, sample) in &latest {
        cgroups.entry((run.job.members[rank].process.host, sample.cgroup_memory_id)).or_default().push(rank);
    }
    let headroom = |((host, _), ranks): ((Name, _), Vec<Rank>)| {
        let sample = ranks.iter().map(|rank| &latest[rank]).max_by_key(|sample| sample.end_ns)?;
        let limit_bytes = sample.cgroup_memory_limit_bytes?;
        // The kernel's count of a cgroup's page cache lags by seconds, which can make what the ranks hold look free.
        let held_bytes: u64 = ranks.iter().filter_map(|rank| latest[rank].anonymous_bytes).sum();
        Some(Headroom {
            host,
            limit_bytes: Some(limit_bytes as f64),
            bytes: sample.cgroup_memory_available_bytes?.min(limit_bytes.saturating_sub(held_bytes)) as f64,
            bytes_per_second: rate_of(rising, &ranks),
        })
    };
    cgroups.into_iter().filter_map(headroom).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALWAYS, SECOND, TestRun};

    #[test]
    fn growth_must_be_large_beside_what_the_rank_holds() {
        let mut run = TestRun::new(2);
        run.level(0, Usage::Anonymous, |second| 1e8 + 2e6 * second);
        run.level(1, Usage::Anonymous, |second| 5e9 + 2e6 * second);
        assert_eq!(run.causes(), ["memory_growth on [0]"]);
    }

    #[test]
    fn a_short_command_without_steps_may_only_be_starting_up() {
        let severity = |mut run: TestRun| {
            run.level(0, Usage::Anonymous, |second| 1e8 + 2e6 * second);
            run.findings()[0].severity
        };
        assert_eq!(severity(TestRun::plain_command(40)), Severity::Warning);
        assert_eq!(severity(TestRun::plain_command(5)), Severity::Note);
    }

    #[test]
    fn ranks_that_share_a_cgroup_use_it_up_together() {
        let projection = |cgroups: [u64; 2]| {
            let mut run = TestRun::new(2);
            for (process, cgroup) in (0..).zip(cgroups) {
                run.process(process).host = Name("node");
                run.level(process, Usage::Anonymous, |second| 2e6 * second).row(tables::ProcessSample {
                    process,
                    end_ns: 30 * SECOND,
                    cgroup_memory_limit_bytes: Some(400_000_000),
                    cgroup_memory_available_bytes: Some(100_000_000),
                    cgroup_memory_id: Some(cgroup),
                    ..Default::default()
                });
            }
            run.findings().remove(0).evidence.remove(0)
        };
        let start = "At that rate, the 100 MB left of the cgroup's limit of 400 MB on node last";
        assert_eq!(projection([7, 7]), format!("{start} {}.", seconds(25.0)));
        assert_eq!(projection([7, 8]), format!("{start} {}.", seconds(50.0)));
    }

    #[test]
    fn shared_memory_counts_only_while_the_host_has_ever_more() {
        let causes = |on_host: fn(f64) -> f64| {
            let mut run = TestRun::new(2);
            run.level(0, Usage::SharedMemory, |second| 2e6 * second);
            for second in ALWAYS {
                let span = (second as i64 * SECOND, (second as i64 + 1) * SECOND);
                let readings = [(OfHost::Sampled, Some(1.0)), (OfHost::SharedMemory, Some(on_host(second as f64)))];
                run.history.machines.of_hosts.add_readings(HostId(0), span, readings);
            }
            run.causes()
        };
        assert_eq!(causes(|second| 2e6 * second), ["memory_growth on [0]"]);
        assert!(causes(|_| 1e9).is_empty());
    }
}
