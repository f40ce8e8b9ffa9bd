//! The ranks are ready to run, but have no free core, or a slower one. The finding says what uses the cores.
//!
//! ## What to do
//!
//! | Reason | Remedy |
//! |---|---|
//! | More ranks than cores | Run fewer ranks on a node, or ask for more cores. |
//! | Ranks bound to the same cores | Check the launcher's binding, and libraries that change it when they load. |
//! | Threads | Set `OMP_NUM_THREADS` and its relatives to the cores that a rank has. |
//! | Threads of Horovod or Gloo | Give each rank one more core, for the thread that moves its data. |
//! | Child processes | Start fewer loader workers, or ask for cores for them. |
//! | Other processes, or the hypervisor | Ask for whole nodes, or leave the node out. |
//! | A slower processor | Ask for whole cores, with both their hyperthreads. If it lasts, have the cooling checked. |
//!
//! ## How it is detected
//!
//! - **From the start:** a rank's main thread is runnable without a core for 20 % of the time.
//! - **As a change:** the main threads of a host together get less CPU time than they did, and wait for it instead. The finding
//!   has the time by which that stretches a step. Ranks that only pass too few cores around among
//!   themselves lose nothing together, so crowding that was always there is not blamed for a later slowdown.
//! - **In calls:** the threads on which Horovod or Gloo moves data get a core less often when they need one, so calls take longer.
//! - **A slower processor:** with each sampled call, the rank's own thread times a fixed microsecond of work. That has slowed
//!   by half of what the rank's work has, or more. Other tenants of a shared host do this to any job, so it is a note unless it lasts two minutes.
//!
//! The reason comes from the affinity masks, and from who uses the host's CPU time: the ranks' threads, their children, other
//! processes or the hypervisor. The busiest other processes are named. If one rank's threads or children take the cores, it alone is named.

use std::collections::BTreeSet;

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::{Host, OfHost};
use perfmpi_analysis::ids::{HostId, Rank};
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::ranges;
use perfmpi_units::{amount, plural};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::cores::{self, MIN_CORES};
use crate::evidence::{library_threads, neighbours, processor};
use crate::rule::{Gain, Rule};
use crate::run::{COMPARABLE, MAX_NOISE_S, OVERSUBSCRIBED, Run, is_among, max};

pub static CAUSE: Cause = Cause {
    condition: "Ranks have been short of cores",
    ..Cause::new("cpu_contention", EvidencePlot::new("run_delay", Measure::Mean))
};

pub const RULES: &[Rule] =
    &[Rule::Gain(&[State::WithoutCore], without_cores), Rule::Gain(&[State::Working], slow_processor)];

/// Crowding that was always there explains no change. This share of a library's wait for cores must be new.
const MIN_NEW: f64 = 0.25;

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

fn cores_of_ranks(run: &Run, id: HostId, amount: Usage, window: &Window) -> f64 {
    host(run, id).ranks.iter().map(|&rank| run.per_second(rank, amount, window)).sum()
}

fn cores_taken(run: &Run, id: HostId, competitor: Competitor, window: &Window) -> f64 {
    let of_ranks = |amount| cores_of_ranks(run, id, amount, window);
    let sum = |amount| window.sum(|bin| run.history.machines.of_hosts.get(id, amount, bin));
    let of_host = |amount| if sum(OfHost::Sampled) > 0.0 { sum(amount) / sum(OfHost::Sampled) } else { 0.0 };
    match competitor {
        Competitor::Threads => of_ranks(Usage::ThreadsCpu) + of_ranks(Usage::LibraryCpu),
        Competitor::Children => of_ranks(Usage::ChildrenCpu),
        Competitor::OtherProcesses => {
            let of_job = [Usage::Cpu, Usage::ThreadsCpu, Usage::LibraryCpu, Usage::ChildrenCpu].map(of_ranks);
            of_job.iter().fold(of_host(OfHost::Busy), |rest, cores| rest - cores).max(0.0)
        }
        Competitor::Hypervisor => of_host(OfHost::Stolen),
    }
}

fn without_cores(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, now) = (contrast.run, contrast.now);
    if let Some(before) = contrast.before() {
        return lost_cores(run, now, before);
    }
    let ranks = run.ranks_where(|rank| run.per_second(rank, Usage::RunDelay, now) >= OVERSUBSCRIBED);
    let (id, _) = run.history.machines.hosts_of(&ranks).next()?;
    Some(claim(run, &ranks, id, now, None))
}

/// Of one host.
struct Loss {
    host: HostId,
    at_fault: Vec<Rank>,
    /// In each step of a rank that is hit.
    seconds: f64,
}

fn lost_cores(run: &Run, now: &Window, before: &Window) -> Option<Claim> {
    let hosts = HostId::all(run.history.machines.hosts.len());
    let mut losses: Vec<Loss> = hosts.filter_map(|id| loss_on(run, id, now, before)).collect();
    losses.retain(|loss| loss.seconds > 0.0);
    losses.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let &Loss { host, seconds, .. } = losses.first()?;
    let alike = losses.into_iter().filter(|loss| loss.seconds >= COMPARABLE * seconds);
    let mut ranks: Vec<Rank> = alike.flat_map(|loss| loss.at_fault).collect();
    ranks.sort_unstable();
    Some(claim(run, &ranks, host, now, Some(before)).explaining(seconds))
}

/// Ranks that wait for each other on too few cores only pass them around. It is contention if, together, they get less.
fn loss_on(run: &Run, id: HostId, now: &Window, before: &Window) -> Option<Loss> {
    let Host { ranks, cores, .. } = host(run, id);
    let rise = |rank, amount| run.per_second(rank, amount, now) - run.per_second(rank, amount, before);
    let total_rise = |amount| ranks.iter().map(|&rank| rise(rank, amount)).sum::<f64>();
    let taken_rise = |it| cores_taken(run, id, it, now) - cores_taken(run, id, it, before);

    let steal = taken_rise(Competitor::Hypervisor).max(0.0);
    let lost = -total_rise(Usage::Cpu);
    let denied = total_rise(Usage::RunDelay) + steal;
    let was_oversubscribed = run.mean_per_second(ranks, Usage::RunDelay, before) >= OVERSUBSCRIBED;
    let has_new_competitor = COMPETITORS.map(taken_rise).iter().sum::<f64>() >= MIN_CORES;
    // Ranks that sleep or yield get a little more or less by chance, so with nothing to take it the loss must be plain.
    let has_lost = lost >= if has_new_competitor { MIN_CORES } else { COMPARABLE } && denied >= COMPARABLE * lost;
    let is_held_up = has_new_competitor && !was_oversubscribed && denied >= MIN_CORES;
    if !has_lost && !is_held_up {
        return None;
    }

    let are_all_hit = was_oversubscribed || steal > COMPARABLE * denied;
    let hit = if are_all_hit { ranks.clone() } else { foremost(ranks, |rank| rise(rank, Usage::RunDelay)) };
    let not_stolen = 1.0 - steal / f64::from(cores.unwrap_or(1));
    let still_served = not_stolen * share_served(run, &hit, now) / share_served(run, &hit, before);
    let runnable_s = run.mean_per_step(&hit, Usage::Cpu, now) + run.mean_per_step(&hit, Usage::RunDelay, now);

    // Where a rank's own threads or children take the cores, it is at fault and the others are its victims.
    let taken = |rank| rise(rank, Usage::ThreadsCpu) + rise(rank, Usage::ChildrenCpu);
    let takers = foremost(ranks, taken);
    let are_takers_enough = takers.iter().map(|&rank| taken(rank)).sum::<f64>() >= MIN_CORES.max(COMPARABLE * lost);
    Some(Loss {
        host: id,
        at_fault: if are_takers_enough { takers } else { hit },
        seconds: runnable_s * (1.0 - still_served),
    })
}

fn foremost(ranks: &[Rank], value: impl Fn(Rank) -> f64) -> Vec<Rank> {
    let largest = max(ranks.iter().map(|&rank| value(rank)));
    ranks.iter().copied().filter(|&rank| value(rank) >= COMPARABLE * largest).collect()
}

/// Of the time in which the ranks could run.
fn share_served(run: &Run, ranks: &[Rank], window: &Window) -> f64 {
    let running = run.mean_per_second(ranks, Usage::Cpu, window);
    running / (running + run.mean_per_second(ranks, Usage::RunDelay, window))
}

fn claim(run: &Run, ranks: &[Rank], id: HostId, now: &Window, before: Option<&Window>) -> Claim {
    let local: Vec<Rank> = ranks.iter().copied().filter(|&rank| is_among(rank, &host(run, id).ranks)).collect();
    let (reason, advice) = binding(run, &local, host(run, id), now, before)
        .or_else(|| too_many_ranks(host(run, id)).filter(|_| before.is_none()))
        .unwrap_or_else(|| competition(run, &local, id, now, before));
    let summary = format!("{} for a core: {reason}.", run.subject(ranks, ["waits", "wait"]));
    let waiting_threads = run.mean_per_second(ranks, Usage::ThreadsRunDelay, now);
    let threads = (waiting_threads >= OVERSUBSCRIBED)
        .then(|| format!("On average, {} other threads of each rank also wait for a core.", amount(waiting_threads)));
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

/// Whether its threads use more CPU time than the program's other threads. With `before`, whether they have gained more.
fn is_library_busiest(run: &Run, id: HostId, now: &Window, before: Option<&Window>) -> bool {
    let cores = |amount, window| cores_of_ranks(run, id, amount, window);
    let gain = |amount| cores(amount, now) - before.map_or(0.0, |before| cores(amount, before));
    gain(Usage::LibraryCpu) >= gain(Usage::ThreadsCpu).max(MIN_CORES)
}

fn competition(run: &Run, local: &[Rank], id: HostId, now: &Window, before: Option<&Window>) -> Reason {
    let gain = |it| cores_taken(run, id, it, now) - before.map_or(0.0, |before| cores_taken(run, id, it, before));
    let worst = COMPETITORS.into_iter().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).expect("there are four");
    let name = host(run, id).name;
    let is_host_read = run.history.machines.of_host(id, OfHost::Busy, now.bins).is_some();
    let library_waits = library_threads::run_delay(run, local, now) >= MIN_CORES;
    let is_library = match worst {
        _ if gain(worst) < MIN_CORES => is_host_read && library_waits && is_library_busiest(run, id, now, None),
        Competitor::Threads => is_library_busiest(run, id, now, before),
        _ => false,
    };
    if is_library {
        return (
            format!("the communication threads of {} compete for the same cores on {name}", run.job.library()),
            "Give each rank one more core than its own threads need, and bind it to its cores.",
        );
    }
    if gain(worst) < MIN_CORES {
        let reason = if is_host_read {
            format!("nothing else that is busy shows on {name}")
        } else {
            format!("what else runs on {name} is not known")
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
        Competitor::OtherProcesses => {
            let busiest = neighbours::busiest(run, id, now.span).map(|names| format!(", above all {names}"));
            (
                format!("processes outside the job take {cores} cores on {name}{}", busiest.unwrap_or_default()),
                "Stop those processes, ask for whole nodes, or leave this node out.",
            )
        }
        Competitor::Hypervisor => {
            (format!("the hypervisor takes {cores} cores from {name}"), "Use a virtual machine with dedicated cores.")
        }
    }
}

/// Any cause of longer calls makes these threads spin more, and so compete more. So the network's rule is asked before this one.
pub fn library_without_cores(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, now, before) = (contrast.run, contrast.now, contrast.before()?);
    let lost_on = |id| library_threads::new_run_delay(run, &host(run, id).ranks, now, before);
    let hosts = HostId::all(run.history.machines.hosts.len());
    let losses: Vec<(HostId, f64)> = hosts.map(|id| (id, lost_on(id))).collect();
    let &(id, lost) = losses.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let delay = library_threads::run_delay(run, &host(run, id).ranks, now);
    if delay < MIN_CORES || lost < MIN_NEW * delay {
        return None;
    }
    let alike = losses.iter().filter(|loss| loss.1 >= COMPARABLE * lost);
    let mut ranks: Vec<Rank> = alike.flat_map(|loss| host(run, loss.0).ranks.clone()).collect();
    ranks.sort_unstable();
    // If the main threads have lost their cores too, that finding knows which rank took them.
    let of_main_threads = loss_on(run, id, now, before).and_then(|_| lost_cores(run, now, before));
    let claim = of_main_threads.unwrap_or_else(|| claim(run, &ranks, id, now, Some(before)));
    let evidence = library_threads::comparison(run, &ranks, now, before);
    let held_up_s = |window| library_threads::held_up_s(run, &host(run, id).ranks, window);
    Some(claim.with([evidence]).explaining(held_up_s(now) - held_up_s(before)))
}

fn slow_processor(&Gain { contrast, seconds, .. }: &Gain) -> Option<Claim> {
    processor::explains(contrast, seconds).then(|| {
        let subject = contrast.subject(["runs", "run"]);
        let slower = processor::slowness(contrast);
        let summary = format!("{subject} on a slower processor: a fixed piece of work takes {slower:.1}x as long.");
        let advice = "Something else runs on the core's other hyperthread, or its clock has fallen. Ask for whole cores, and \
                      if it lasts, have the node's cooling checked.";
        let claim = Claim::new(&CAUSE, &contrast.ranks, summary, advice).measuring([("probe_factor", slower)]);
        Claim { is_note: contrast.now.seconds < MAX_NOISE_S, layer: Some("probe"), condition: "A processor has been slower than the others", ..claim }
    })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, ALWAYS, TestRun};

    fn with_rank_2_short_of_a_core() -> TestRun {
        let mut run = TestRun::slowed(4);
        run.usage(2, Usage::Cpu, AFTER, 0.5).usage(2, Usage::RunDelay, AFTER, 0.5);
        run
    }

    #[test]
    fn the_rank_that_loses_its_core_is_named() {
        assert_eq!(with_rank_2_short_of_a_core().causes(), ["cpu_contention on [2]"]);
    }

    fn with_library_threads_waiting(seconds: std::ops::Range<usize>, program_cores: f64) -> TestRun {
        let mut run = TestRun::slowed(2);
        run.host(0, OfHost::Sampled, ALWAYS, 1.0).host(0, OfHost::Busy, ALWAYS, 3.0);
        for rank in 0..2 {
            run.usage(rank, Usage::LibraryCpu, ALWAYS, 0.5).usage(rank, Usage::ThreadsCpu, ALWAYS, program_cores);
            run.usage(rank, Usage::ThreadsRunDelay, seconds.clone(), 0.25);
        }
        run
    }

    #[test]
    fn calls_that_slow_as_the_threads_of_a_library_lose_their_cores() {
        let [finding] = &with_library_threads_waiting(AFTER, 0.0).findings()[..] else { panic!("not one finding") };
        assert_eq!((finding.cause, &finding.ranks[..]), (&CAUSE, &[0, 1][..]));
        assert!(finding.summary.ends_with("compete for the same cores on node."), "{}", finding.summary);
    }

    #[test]
    fn neither_old_crowding_nor_that_of_the_programs_threads_explains_slower_calls() {
        assert_eq!(with_library_threads_waiting(ALWAYS, 0.0).causes(), ["unexplained on []"]);
        assert_eq!(with_library_threads_waiting(AFTER, 4.0).causes(), ["unexplained on []"]);
    }

    #[test]
    fn a_new_pool_of_threads_is_not_blamed_on_a_library_that_always_spun() {
        let mut run = with_rank_2_short_of_a_core();
        for rank in 0..4 {
            run.usage(rank, Usage::LibraryCpu, ALWAYS, 1.0);
        }
        run.usage(0, Usage::ThreadsCpu, AFTER, 3.0);
        let [finding] = &run.findings()[..] else { panic!("not one finding") };
        assert!(finding.summary.contains("the other threads take"), "{}", finding.summary);
    }

    #[test]
    fn a_rank_whose_children_take_the_core_is_named_instead() {
        let mut run = with_rank_2_short_of_a_core();
        run.usage(0, Usage::ChildrenCpu, AFTER, 1.0);
        assert_eq!(run.causes(), ["cpu_contention on [0]"]);
    }
}
