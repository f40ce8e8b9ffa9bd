//! The ranks could run, but have no core or a slower one: there are too many ranks or threads, they are bound to the same cores, or something
//! else is running on the node.
//!
//! ## How it is detected
//!
//! - **From the start:** a rank's main thread is runnable without a core for 20 % of the time.
//! - **As a change:** the main threads of a host together get at least 0.15 cores less than they did, and wait for that
//!   time instead. The loss must be large enough to matter to the slowdown. Ranks that only pass too few cores around among
//!   themselves lose nothing together, so crowding that was always there is not blamed for a later slowdown.
//! - **A slower processor:** with each sampled call, the rank's own thread times a fixed microsecond of work. That has slowed
//!   by most of what the steps have. Other tenants of a shared host do this to any job, so it is a note unless it lasts two minutes.
//!
//! The reason comes from the affinity masks, and from who uses the host's CPU time: the ranks' threads, their children, other
//! processes or the hypervisor. If one rank's threads or children take the cores, it alone is named.
//!
//! ## What to do
//!
//! | Reason | Remedy |
//! |---|---|
//! | More ranks than cores | Run fewer ranks on a node, or ask for more cores. |
//! | Ranks bound to the same cores | Check the launcher's binding, and libraries that change it when they load. |
//! | Threads | Set `OMP_NUM_THREADS` and its relatives to the cores that a rank has. |
//! | Child processes | Start fewer loader workers, or ask for cores for them. |
//! | Other processes, or the hypervisor | Ask for whole nodes, or leave the node out. |
//! | A slower processor | Ask for whole cores, with both their hyperthreads. If it lasts, have the cooling checked. |

use std::collections::BTreeSet;

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::{Host, OfHost};
use perfmpi_analysis::ids::{HostId, Rank};
use perfmpi_analysis::steps::Window;
use perfmpi_dataset::ranges;
use perfmpi_units::{amount, plural};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::contrast::{Change, Contrast};
use crate::evidence::cores;
use crate::rule::{Resource, Rule, Stage};
use crate::run::{OVERSUBSCRIBED, Run, is_among, max};

pub static CAUSE: Cause = Cause {
    condition: "Ranks have been short of cores",
    ..Cause::new("cpu_contention", EvidencePlot::new("run_delay", Measure::Mean))
};

pub const RULES: &[Rule] = &[
    Rule::Slowdown(Stage::Starvation, lost_cores),
    Rule::Slowdown(Stage::Speed, slower_processor),
    Rule::FromTheStart(Resource::Cores, from_the_start),
];

/// Less than this, in cores, is no competitor, and no loss.
const MIN_CORES: f64 = 0.15;

/// The ranks wait for at least this share of the CPU time that they have lost.
const MIN_DENIED: f64 = 0.6;

/// The loss of cores accounts for at least this share of a slowdown, as a factor.
const MIN_EXPLAINED: f64 = 0.3;

/// A slower processor accounts for at least this share, by so many probes or more.
const MIN_EXPLAINED_BY_PROCESSOR: f64 = 0.6;
const MIN_PROBES: f64 = 3.0;

/// On a shared host, other tenants slow a core for seconds at a time. Past this long, it is a fault of the node.
const MAX_NOISE_S: f64 = 120.0;

#[derive(Clone, Copy)]
enum Competitor {
    Threads,
    Children,
    OtherProcesses,
    Hypervisor,
}

const COMPETITORS: [Competitor; 4] =
    [Competitor::Threads, Competitor::Children, Competitor::OtherProcesses, Competitor::Hypervisor];

fn host<'a>(run: &'a Run, id: HostId) -> &'a Host {
    &run.history.machines.hosts[id]
}

fn cores_taken(run: &Run, id: HostId, competitor: Competitor, window: &Window) -> f64 {
    let of_ranks = |amount| host(run, id).ranks.iter().map(|&rank| run.per_second(rank, amount, window)).sum::<f64>();
    let of_host = |amount| run.history.machines.of_host(id, amount, window.bins).unwrap_or(0.0);
    match competitor {
        Competitor::Threads => of_ranks(Usage::ThreadsCpu),
        Competitor::Children => of_ranks(Usage::ChildrenCpu),
        Competitor::OtherProcesses => {
            let of_job = [Usage::Cpu, Usage::ThreadsCpu, Usage::ChildrenCpu].map(of_ranks);
            of_job.iter().fold(of_host(OfHost::Busy), |rest, cores| rest - cores).max(0.0)
        }
        Competitor::Hypervisor => of_host(OfHost::Stolen),
    }
}

fn from_the_start(run: &Run, window: &Window) -> Option<Condition> {
    let ranks = run.ranks_where(|rank| run.per_second(rank, Usage::RunDelay, window) >= OVERSUBSCRIBED);
    let (id, _) = run.history.machines.hosts_of(&ranks).next()?;
    Some(cores::priced_with_a_core_each(run, claim(run, &ranks, id, window, None), window))
}

fn lost_cores(run: &Run, change: &Change) -> Option<Claim> {
    let hosts = HostId::all(run.history.machines.hosts.len());
    let affected: Vec<(HostId, Vec<Rank>)> = hosts.filter_map(|id| Some((id, at_fault_on(run, change, id)?))).collect();
    let first_host = affected.first()?.0;
    let mut ranks: Vec<Rank> = affected.into_iter().flat_map(|(_, ranks)| ranks).collect();
    ranks.sort_unstable();
    Some(claim(run, &ranks, first_host, &change.now, Some(&change.before)))
}

/// Ranks that wait for each other on too few cores only pass them around. It is contention if, together, they get less.
fn at_fault_on(run: &Run, change: &Change, id: HostId) -> Option<Vec<Rank>> {
    let Change { now, before, .. } = change;
    let Host { ranks, cores, .. } = host(run, id);
    let total_rise = |amount| ranks.iter().map(|&rank| change.rise(run, rank, amount)).sum::<f64>();
    let stolen = |window: &Window| run.history.machines.of_hosts.sum(id, OfHost::Stolen, window.bins) / window.seconds;
    let competing = |window| COMPETITORS.iter().map(|&it| cores_taken(run, id, it, window)).sum::<f64>();

    let steal = (stolen(now) - stolen(before)).max(0.0);
    let lost = -total_rise(Usage::Cpu);
    let denied = total_rise(Usage::RunDelay) + steal;
    let was_oversubscribed = run.mean_per_second(ranks, Usage::RunDelay, before) >= OVERSUBSCRIBED;
    let has_lost = lost >= MIN_CORES && denied >= MIN_DENIED * lost;
    let has_new_competitor =
        !was_oversubscribed && denied >= MIN_CORES && competing(now) - competing(before) >= MIN_CORES;
    if !has_lost && !has_new_competitor {
        return None;
    }

    let are_all_hit = was_oversubscribed || steal > denied / 2.0;
    let hit = if are_all_hit { ranks.clone() } else { foremost(ranks, |rank| change.rise(run, rank, Usage::RunDelay)) };
    let not_stolen = (1.0 - steal / f64::from(cores.unwrap_or(1))).max(0.01);
    let slowed_by = share_served(run, &hit, before) / share_served(run, &hit, now) / not_stolen;
    let explains = slowed_by.ln() >= MIN_EXPLAINED * change.factor().ln().min(1.0);
    explains.then(|| taking_the_cores(run, change, ranks, lost).unwrap_or(hit))
}

/// Those with at least a third of the largest value.
fn foremost(ranks: &[Rank], value: impl Fn(Rank) -> f64) -> Vec<Rank> {
    let largest = max(ranks.iter().map(|&rank| value(rank)));
    ranks.iter().copied().filter(|&rank| value(rank) >= largest / 3.0).collect()
}

/// Of the time in which the ranks could run.
fn share_served(run: &Run, ranks: &[Rank], window: &Window) -> f64 {
    let running = run.mean_per_second(ranks, Usage::Cpu, window);
    running / (running + run.mean_per_second(ranks, Usage::RunDelay, window))
}

/// Where a rank's own threads or children take the cores, it is at fault and the others are its victims.
fn taking_the_cores(run: &Run, change: &Change, ranks: &[Rank], lost: f64) -> Option<Vec<Rank>> {
    let taken = |rank| change.rise(run, rank, Usage::ThreadsCpu) + change.rise(run, rank, Usage::ChildrenCpu);
    let takers = foremost(ranks, taken);
    (takers.iter().map(|&rank| taken(rank)).sum::<f64>() >= MIN_CORES.max(lost / 2.0)).then_some(takers)
}

fn claim(run: &Run, ranks: &[Rank], id: HostId, now: &Window, before: Option<&Window>) -> Claim {
    let local: Vec<Rank> = ranks.iter().copied().filter(|&rank| is_among(rank, &host(run, id).ranks)).collect();
    let (reason, advice) = binding(run, &local, host(run, id), now, before)
        .or_else(|| too_many_ranks(host(run, id)).filter(|_| before.is_none()))
        .unwrap_or_else(|| competition(run, &local, id, now, before));
    let summary = format!("{} for a core: {reason}.", run.subject(ranks, ["waits", "wait"]));
    let waiting_threads = run.mean_per_second(ranks, Usage::ThreadsRunDelay, now);
    let threads = (waiting_threads >= OVERSUBSCRIBED)
        .then(|| format!("On average, {} more threads of each are waiting for one.", amount(waiting_threads)));
    Claim::new(&CAUSE, ranks, summary, advice).with(cores::run_delay(run, ranks, now, before)).with(threads)
}

/// A reason, and its advice.
type Reason = (String, &'static str);

fn binding(run: &Run, local: &[Rank], host: &Host, now: &Window, before: Option<&Window>) -> Option<Reason> {
    let allowed = |window: &Window| -> BTreeSet<u32> {
        let middle_ns = window.span.0.midpoint(window.span.1);
        let lists = local.iter().filter_map(|&rank| run.history.affinity(rank, middle_ns));
        lists.flat_map(|list| ranges::parse(list.0).unwrap_or_default()).flatten().collect()
    };
    let cores = allowed(now);
    let all_cores = host.cores.map_or(usize::MAX, |cores| cores as usize);
    let is_confined = (1..local.len().min(all_cores)).contains(&cores.len());
    let is_new = before.is_none_or(|before| allowed(before).len() > cores.len());
    (is_confined && is_new).then(|| {
        let who = format!("{} are bound to {}", plural(local.len(), "rank"), plural(cores.len(), "core"));
        let advice = "Bind each rank to cores of its own. Check the launcher's binding, and libraries that change it when they load.";
        (format!("{who} of {} ({})", host.name, ranges::format(cores)), advice)
    })
}

fn too_many_ranks(host: &Host) -> Option<Reason> {
    let cores = host.cores.map(|cores| cores as usize).filter(|&cores| host.ranks.len() > cores)?;
    let reason = format!("{} share {} on {}", plural(host.ranks.len(), "rank"), plural(cores, "core"), host.name);
    Some((reason, "Run no more ranks on a node than it has cores, or ask for more cores."))
}

fn competition(run: &Run, local: &[Rank], id: HostId, now: &Window, before: Option<&Window>) -> Reason {
    let gain = |it| cores_taken(run, id, it, now) - before.map_or(0.0, |before| cores_taken(run, id, it, before));
    let worst = COMPETITORS.into_iter().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).expect("there are four");
    let name = host(run, id).name;
    if gain(worst) < MIN_CORES {
        let reason = match run.history.machines.of_host(id, OfHost::Busy, now.bins) {
            Some(_) => format!("nothing else that is busy shows on {name}"),
            None => format!("what else runs on {name} is not known"),
        };
        return (
            reason,
            "Check that the ranks are bound to different cores, and that the job's cpuset holds enough of them.",
        );
    }
    let cores = amount(cores_taken(run, id, worst, now));
    let threads = amount(run.mean_per_second(local, Usage::Threads, now));
    match worst {
        Competitor::Threads => (
            format!("{threads} threads run in each, and the other threads take {cores} cores on {name}"),
            "Limit the threads of each rank to its cores, as with OMP_NUM_THREADS, or give it more cores.",
        ),
        Competitor::Children => (
            format!("the ranks' child processes take {cores} cores on {name}"),
            "Start fewer workers, or ask for cores for them.",
        ),
        Competitor::OtherProcesses => (
            format!("processes outside the job take {cores} cores on {name}"),
            "Stop those processes, ask for whole nodes, or leave this node out.",
        ),
        Competitor::Hypervisor => {
            (format!("the hypervisor takes {cores} cores from {name}"), "Use a virtual machine with dedicated cores.")
        }
    }
}

fn slower_processor(run: &Run, change: &Change) -> Option<Claim> {
    let everyone = change.of_ranks(run.all_ranks());
    let suspects = if change.has_late_rank() { &change.late } else { &everyone };
    slow_processor(suspects, change.factor().max(suspects.growth()))
}

/// Whether the processor itself explains that things take `factor` times as long.
pub fn slow_processor(contrast: &Contrast, factor: f64) -> Option<Claim> {
    let log_now = contrast.now(Usage::LogOfProbes) / contrast.now(Usage::Probes);
    let log_typical = contrast.typical(Usage::LogOfProbes) / contrast.typical(Usage::Probes);
    let explains = log_now - log_typical >= MIN_EXPLAINED_BY_PROCESSOR * factor.ln();
    let probes = contrast.now(Usage::Probes) * contrast.now.steps * contrast.ranks.len() as f64;
    let is_asleep = contrast.extra(Usage::Asleep) > contrast.excess_s().abs() / 2.0;
    (explains && probes >= MIN_PROBES && !is_asleep).then(|| {
        let subject = contrast.subject(["runs", "run"]);
        let slower = (log_now - log_typical).exp();
        let summary = format!("{subject} on a slower processor: a fixed piece of work takes {slower:.1}x as long.");
        let advice = "Something else runs on the core's other hyperthread, or its clock has fallen. Ask for whole cores, and \
                      if it lasts, have the node's cooling checked.";
        let claim = Claim::new(&CAUSE, &contrast.ranks, summary, advice).with([contrast.time_outside()]);
        Claim { is_note: contrast.now.seconds < MAX_NOISE_S, layer: Some("probe"), ..claim }
    })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    fn with_rank_2_short_of_a_core() -> TestRun {
        let mut run = TestRun::slowed(4);
        run.usage(2, Usage::Cpu, AFTER, 0.5).usage(2, Usage::RunDelay, AFTER, 0.5);
        run
    }

    #[test]
    fn the_rank_that_loses_its_core_is_named() {
        assert_eq!(with_rank_2_short_of_a_core().causes(), ["cpu_contention on [2]"]);
    }

    #[test]
    fn a_rank_whose_children_take_the_core_is_named_instead() {
        let mut run = with_rank_2_short_of_a_core();
        run.usage(0, Usage::ChildrenCpu, AFTER, 1.0);
        assert_eq!(run.causes(), ["cpu_contention on [0]"]);
    }
}
