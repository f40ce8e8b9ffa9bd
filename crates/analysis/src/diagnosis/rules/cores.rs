//! Ranks that could run, but are given no core, or a slower one.

use std::collections::BTreeSet;

use perfmpi_dataset::ranges;

use crate::diagnosis::claim::Claim;
use crate::diagnosis::contrast::{Change, Contrast};
use crate::diagnosis::run::{CROWDED, Run, mean, most};
use crate::history::Used;
use crate::history::machines::{Host, OfHost};
use crate::report::Cause;
use crate::steps::Stretch;
use crate::units::{amount, percent, plural};

/// A quota matters once it is used up in this share of its periods.
const THROTTLED: f64 = 0.2;

/// Less than this, in cores, is no competitor, and no loss.
const NOTABLE_CORES: f64 = 0.15;

/// The loss of cores accounts for at least this share of a slowdown, as a factor.
const ACCOUNTS: f64 = 0.3;

/// A slower processor accounts for at least this share, by so many probes or more on each side.
const PROCESSOR_ACCOUNTS: f64 = 0.6;
const FEWEST_PROBES: f64 = 3.0;

/// On a shared host, other tenants slow a core for seconds at a time. Past this long, it is a fault of the node.
const LASTING_S: f64 = 120.0;

/// With no `before`, as a standing condition.
pub fn quota(run: &Run, now: &Stretch, before: Option<&Stretch>) -> Option<Claim> {
    let share =
        |row, amount, stretch: Option<&Stretch>| stretch.map_or(0.0, |stretch| run.per_second(row, amount, stretch));
    let rise = |row, amount| share(row, amount, Some(now)) - share(row, amount, before);
    let is_tightened = |row| share(row, Used::Cpu, Some(now)) < 0.8 * share(row, Used::Cpu, before);
    let is_throttled = |row| share(row, Used::Throttled, Some(now)) >= THROTTLED && rise(row, Used::RunDelay) >= 0.05;
    let all_cpu = |stretch| run.rows().map(|row| share(row, Used::Cpu, stretch)).sum::<f64>();
    let has_fallen = all_cpu(Some(now)) < 0.9 * all_cpu(before);
    let rows = run.rows_where(|row| {
        is_throttled(row) && (rise(row, Used::Throttled) >= THROTTLED || has_fallen && is_tightened(row))
    });
    let cores = amount(run.history.quota_cores[*rows.first()?]?);
    let summary = format!(
        "{} throttled by a cgroup, whose quota of {cores} cores runs out in {} of its periods.",
        run.subject(&rows, ["is", "are"]),
        percent(run.mean_per_second(&rows, Used::Throttled, now).min(1.0))
    );
    let advice = "Raise the container's CPU limit to the number of ranks and threads in it. MPI spins while it waits, \
                  so every rank uses up a whole core of the quota.";
    Some(Claim::new(Cause::CpuQuota, &rows, summary, advice).with(starvation(run, &rows, now, before)))
}

/// Whether the processor itself explains that things take `factor` times as long.
pub fn slow_processor(contrast: &Contrast, factor: f64) -> Option<Claim> {
    let [now, typical] =
        [Contrast::now, Contrast::typical].map(|of| of(contrast, Used::LogOfProbes) / of(contrast, Used::Probes));
    let probes = contrast.now(Used::Probes) * contrast.now.steps * contrast.rows.len() as f64;
    let is_asleep = contrast.extra(Used::Asleep) > contrast.excess_s().abs() / 2.0;
    (now - typical >= PROCESSOR_ACCOUNTS * factor.ln() && probes >= FEWEST_PROBES && !is_asleep).then(|| {
        let subject = contrast.subject(["runs", "run"]);
        let summary = format!("{subject} on a slower processor: a fixed piece of work takes {:.1}x as long.", (now - typical).exp());
        let advice = "Something else runs on the core's other hyperthread, or its clock has fallen. Ask for whole cores, and if it \
                      lasts, have the node's cooling checked.";
        let claim = Claim::new(Cause::CpuContention, &contrast.rows, summary, advice);
        let outside = contrast.time_outside();
        Claim { may_be_noise: contrast.now.seconds < LASTING_S, layer: Some("probe"), ..claim }.with([outside])
    })
}

pub fn standing_contention(run: &Run, now: &Stretch) -> Option<Claim> {
    let rows = run.rows_where(|row| run.per_second(row, Used::RunDelay, now) >= CROWDED);
    let (at, host) = run.history.machines.hosts_of(&rows).next()?;
    Some(contention_claim(run, rows.clone(), (at, host), now, None))
}

/// Ranks that wait for each other on too few cores only pass them around. It is contention if, together, they get less.
pub fn contention(run: &Run, change: &Change) -> Option<Claim> {
    let (now, before, machines) = (&change.now, &change.before, &run.history.machines);
    let rise = |row, amount| run.per_second(row, amount, now) - run.per_second(row, amount, before);
    let served = |rows: &[usize], stretch| {
        let [running, waiting] = [Used::Cpu, Used::RunDelay].map(|amount| run.mean_per_second(rows, amount, stretch));
        running / (running + waiting)
    };
    let (mut rows, mut first_host) = (Vec::new(), None);
    for (at, host) in machines.hosts.iter().enumerate() {
        let stolen = |stretch: &Stretch| machines.of_hosts.sum(at, OfHost::Stolen, &stretch.bins) / stretch.seconds;
        let (steal, total) = ((stolen(now) - stolen(before)).max(0.0), |amount| {
            host.rows.iter().map(|&row| rise(row, amount)).sum::<f64>()
        });
        let (lost, denied) = (-total(Used::Cpu), total(Used::RunDelay) + steal);
        let competing = competitors(run, (at, host), now).iter().sum::<f64>()
            - competitors(run, (at, host), before).iter().sum::<f64>();
        let was_crowded = run.mean_per_second(&host.rows, Used::RunDelay, before) >= CROWDED;
        let has_lost = lost >= NOTABLE_CORES && denied >= 0.6 * lost;
        if !(has_lost || !was_crowded && denied >= NOTABLE_CORES && competing >= NOTABLE_CORES) {
            continue;
        }
        let worst = most(host.rows.iter().map(|&row| rise(row, Used::RunDelay)));
        let is_hit = |&row: &usize| was_crowded || steal > denied / 2.0 || rise(row, Used::RunDelay) >= worst / 3.0;
        let hit: Vec<usize> = host.rows.iter().copied().filter(is_hit).collect();
        let loss =
            served(&hit, before) / served(&hit, now) / (1.0 - steal / f64::from(host.cores.unwrap_or(1))).max(0.01);
        if loss.ln() >= ACCOUNTS * change.factor().ln().min(1.0) {
            // Where a rank's own threads or children take the cores, it is at fault and the others are its victims.
            let greed = |row: usize| rise(row, Used::ThreadsCpu) + rise(row, Used::ChildrenCpu);
            let greediest = most(host.rows.iter().map(|&row| greed(row)));
            let greedy: Vec<usize> = host.rows.iter().copied().filter(|&row| greed(row) >= greediest / 3.0).collect();
            let is_own_doing = greedy.iter().map(|&row| greed(row)).sum::<f64>() >= NOTABLE_CORES.max(lost / 2.0);
            rows.extend(if is_own_doing { greedy } else { hit });
            first_host = first_host.or(Some((at, host)));
        }
    }
    rows.sort_unstable();
    Some(contention_claim(run, rows, first_host?, now, Some(before)))
}

/// The cores that are used by the ranks' other threads, by their children, by other processes, and by other machines.
fn competitors(run: &Run, (at, host): (usize, &Host), stretch: &Stretch) -> [f64; 4] {
    let of_ranks = |amount| host.rows.iter().map(|&row| run.per_second(row, amount, stretch)).sum::<f64>();
    let of_host = |amount| run.history.machines.of_host(at, amount, &stretch.bins).unwrap_or(0.0);
    let [main, threads, children] = [Used::Cpu, Used::ThreadsCpu, Used::ChildrenCpu].map(of_ranks);
    [threads, children, (of_host(OfHost::Busy) - main - threads - children).max(0.0), of_host(OfHost::Stolen)]
}

fn contention_claim(
    run: &Run,
    rows: Vec<usize>,
    host: (usize, &Host),
    now: &Stretch,
    before: Option<&Stretch>,
) -> Claim {
    let (reason, advice) = reason(run, &rows, host, now, before);
    let summary = format!("{} for a core: {reason}.", run.subject(&rows, ["waits", "wait"]));
    let threads = run.mean_per_second(&rows, Used::ThreadsRunDelay, now);
    let threads = (threads >= CROWDED)
        .then(|| format!("On average, {} more threads of each are waiting for one.", amount(threads)));
    Claim::new(Cause::CpuContention, &rows, summary, advice).with(starvation(run, &rows, now, before)).with(threads)
}

fn reason(
    run: &Run,
    rows: &[usize],
    (at, host): (usize, &Host),
    now: &Stretch,
    before: Option<&Stretch>,
) -> (String, &'static str) {
    let name = host.name;
    let local: Vec<usize> = rows.iter().copied().filter(|row| host.rows.binary_search(row).is_ok()).collect();
    let allowed = |stretch: &Stretch| {
        let lists = local.iter().filter_map(|&row| run.history.affinity(row, stretch.span.0.midpoint(stretch.span.1)));
        lists.flat_map(|list| ranges::parse(list.0).unwrap_or_default()).flatten().collect::<BTreeSet<u32>>()
    };
    let (cores, all_cores) = (allowed(now), host.cores.map_or(usize::MAX, |cores| cores as usize));
    let is_confined = (1..local.len().min(all_cores)).contains(&cores.len());
    if is_confined && before.is_none_or(|before| allowed(before).len() > cores.len()) {
        let reason = format!(
            "{} are bound to {} of {name} ({})",
            plural(local.len(), "rank"),
            plural(cores.len(), "core"),
            ranges::format(cores)
        );
        return (
            reason,
            "Bind each rank to cores of its own. Check the launcher's binding, and libraries that change it when they load.",
        );
    } else if before.is_none() && host.rows.len() > all_cores {
        let reason = format!("{} share {} on {name}", plural(host.rows.len(), "rank"), plural(all_cores, "core"));
        return (reason, "Run no more ranks on a node than it has cores, or ask for more cores.");
    }
    let earlier = before.map_or([0.0; 4], |before| competitors(run, (at, host), before));
    let taken = competitors(run, (at, host), now);
    let worst = (0..4).max_by(|&a, &b| (taken[a] - earlier[a]).total_cmp(&(taken[b] - earlier[b]))).unwrap_or(0);
    let threads = amount(mean(local.iter().map(|&row| run.per_second(row, Used::Threads, now))));
    let cores = amount(taken[worst]);
    let is_host_read = run.history.machines.of_host(at, OfHost::Busy, &now.bins).is_some();
    match worst {
        _ if taken[worst] - earlier[worst] < NOTABLE_CORES => (
            match is_host_read {
                true => format!("nothing else that is busy shows on {name}"),
                false => format!("what else runs on {name} is not known"),
            },
            "Check that the ranks are bound to different cores, and that the job's cpuset holds enough of them.",
        ),
        0 => (
            format!("{threads} threads run in each, and the other threads take {cores} cores on {name}"),
            "Limit the threads of each rank to its cores, as with OMP_NUM_THREADS, or give it more cores.",
        ),
        1 => (
            format!("the ranks' child processes take {cores} cores on {name}"),
            "Start fewer workers, or ask for cores for them.",
        ),
        2 => (
            format!("processes outside the job take {cores} cores on {name}"),
            "Stop those processes, ask for whole nodes, or leave this node out.",
        ),
        _ => (format!("the hypervisor takes {cores} cores from {name}"), "Use a virtual machine with dedicated cores."),
    }
}

fn starvation(run: &Run, rows: &[usize], now: &Stretch, before: Option<&Stretch>) -> Option<String> {
    let share = |stretch| percent(run.mean_per_second(rows, Used::RunDelay, stretch).min(1.0));
    let earlier = before.map(|before| format!(", against {} before", share(before))).unwrap_or_default();
    run.is_read(rows, Used::RunDelay)
        .then(|| format!("Runnable but without a core: {} of the time{earlier}.", share(now)))
}
