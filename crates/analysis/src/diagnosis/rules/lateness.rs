//! Why ranks spend extra time outside MPI.

use anyhow::Result;
use perfmpi_dataset::tables::StackSample;

use crate::diagnosis::claim::Claim;
use crate::diagnosis::code;
use crate::diagnosis::contrast::{Change, Contrast, Typical};
use crate::diagnosis::run::most;
use crate::history::machines::OfHost;
use crate::history::{Calls, Used};
use crate::report::Cause;
use crate::units::{amount, percent, seconds, size};

/// A cause accounts for at least this share of the extra time.
const ACCOUNTS: f64 = 0.4;

/// No device takes longer over a page fault,
const SLOWEST_FAULT_S: f64 = 0.01;
/// and a program that moves fewer bytes a second is busy with something else.
const SLOWEST_IO: f64 = 2e7;

/// Where ranks take turns, steps grow this much more than their work does.
const OUT_OF_STEP: f64 = 1.15;

pub type Rule = fn(&Contrast, f64) -> Option<Claim>;

/// `in_turn` says that a different one of the ranks is late each time.
pub fn explain(contrast: &Contrast, in_turn: bool) -> Result<Claim> {
    let excess_s = contrast.excess_s();
    let claim = particular_cause(contrast)
        .or_else(|| in_turn.then(|| moving_straggler(contrast)))
        .or_else(|| off_cpu(contrast, excess_s));
    let mut claim = claim.unwrap_or_else(|| compute(contrast));
    if !matches!(claim.cause, Cause::Compute) {
        claim.evidence.push(contrast.time_outside());
    }
    located(contrast, claim.with(waiting(contrast)))
}

/// A cause that leaves evidence of its own, whatever else goes on.
pub fn particular_cause(contrast: &Contrast) -> Option<Claim> {
    [memory_pressure, python_gc, io].iter().find_map(|rule: &Rule| rule(contrast, contrast.excess_s()))
}

pub fn located(contrast: &Contrast, claim: Claim) -> Result<Claim> {
    let counts = |sample: &StackSample| claim.cause != Cause::PythonGc || sample.collecting == Some(true);
    let (place, mut sentence) = code::extra_time(contrast, counts)?.unzip();
    let mut claim = Claim { place, ..claim };
    claim.evidence.splice(0..0, sentence.take());
    Ok(claim)
}

/// Whether the steps grew by more than the work of any rank, and out of proportion to it.
pub fn take_turns(contrast: &Contrast, change: &Change) -> bool {
    contrast.rows.len() > 1
        && contrast.excess_s() <= 0.75 * change.extra_s()
        && change.factor() >= OUT_OF_STEP * contrast.growth()
}

fn waiting(contrast: &Contrast) -> Option<String> {
    let (run, blame) = (contrast.run, contrast.run.blame(&contrast.now));
    let others = run.rows_where(|row| contrast.rows.binary_search(&row).is_err());
    let share: f64 = contrast.rows.iter().map(|&row| blame[row]).sum();
    (!others.is_empty() && share > 0.0).then(|| {
        let in_mpi = percent(run.mean_per_second(&others, Calls::Mpi, &contrast.now).min(1.0));
        let (share, name) = (percent(share), run.name(&contrast.rows));
        format!("The others are in MPI for {in_mpi} of the time, and {share} of their waiting leads back to {name}.")
    })
}

fn compute(contrast: &Contrast) -> Claim {
    let summary =
        format!("{} for {}.", contrast.subject(["computes", "compute"]), contrast.compare_time(Calls::Outside));
    let advice = match contrast.typical {
        Typical::Past(..) => {
            "Look there for work that has grown or begun: a list that is never trimmed, larger inputs, or denormal numbers."
        }
        _ => "Spread the work evenly over the ranks, or move what only these do out of the loop.",
    };
    let threads = (contrast.extra(Used::ThreadsCpu) >= ACCOUNTS * contrast.excess_s())
        .then(|| format!("CPU time of other threads: {}.", contrast.compare_time(Used::ThreadsCpu)));
    let (summary, advice) = match threads.is_some() && contrast.extra(Used::Cpu) < ACCOUNTS * contrast.excess_s() {
        true => (
            format!("{summary} The extra work is in other threads, for which the main one waits."),
            "Look at what those threads do. In Python, a busy one holds the interpreter's lock, and delays every line.",
        ),
        false => (summary, advice),
    };
    let on_core = contrast.evidence("CPU time of the main thread, MPI included", Used::Cpu, seconds);
    Claim::new(Cause::Compute, &contrast.rows, summary, advice).with(on_core).with(threads)
}

pub fn moving_straggler(contrast: &Contrast) -> Claim {
    let (run, now) = (contrast.run, &contrast.now);
    let outside = |&row: &usize| run.per_step(row, Calls::Outside, now);
    let busiest = seconds(most(contrast.rows.iter().map(outside)));
    let summary = format!(
        "A different rank is late each step, among {}: a step takes {}, though none is outside MPI for more than {busiest} of it.",
        run.name(&contrast.rows),
        seconds(now.step_s()),
    );
    let blame = Some(most(run.blame(now))).filter(|&blame| blame > 0.0);
    let blame = blame.map(|blame| format!("No rank causes more than {} of the waiting.", percent(blame)));
    let asleep = (contrast.extra(Used::Asleep) >= ACCOUNTS * contrast.excess_s().max(0.05 * now.step_s()))
        .then(|| contrast.evidence(time_asleep(contrast), Used::Asleep, seconds))
        .flatten();
    let advice = "Even out the work within each step: batch inputs of like size together, and have all ranks do \
                  occasional work in the same step.";
    Claim::new(Cause::MovingStraggler, &contrast.rows, summary, advice).with(blame).with(asleep)
}

/// Only the run delay tells sleep from waiting for a core, and some kernels do not give it.
fn time_asleep(contrast: &Contrast) -> &'static str {
    if contrast.is_read(Used::RunDelay) { "Time asleep" } else { "Time asleep or without a core" }
}

pub fn off_cpu(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    // A main thread that sleeps while its own pool works is computing.
    let idle_s = contrast.extra(Used::Asleep) - contrast.extra(Used::ThreadsCpu).max(0.0);
    (contrast.is_read(Used::Asleep) && idle_s >= excess_s / 2.0).then(|| {
        let subject = match contrast.is_read(Used::RunDelay) {
            true => contrast.subject(["sleeps", "sleep"]),
            false => contrast.subject(["sleeps or lacks a core", "sleep or lack a core"]),
        };
        let summary = format!("{subject}{} for {}.", contrast.run.outside_mpi(), contrast.compare_time(Used::Asleep));
        let children = (contrast.now(Used::ChildrenCpu) >= ACCOUNTS * excess_s)
            .then(|| format!("CPU time of child processes: {}.", contrast.compare_time(Used::ChildrenCpu)));
        let advice = match children {
            Some(_) => "The rank waits for its busy child processes. Give the loader more workers, or less to do.",
            None => "Find what it waits for there, such as a loader, a lock, a server or a GPU, and overlap that with the step.",
        };
        Claim::new(Cause::OffCpu, &contrast.rows, summary, advice).with(children)
    })
}

pub fn io(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    let is_blocked = contrast.extra(Used::OnFile) >= ACCOUNTS * excess_s;
    // Files in the page cache keep a rank busy in the kernel instead, and brief waits are over before a sample sees them.
    let has_grown =
        contrast.is_read(Used::IoBytes) && contrast.now(Used::IoBytes) >= 3.0 * contrast.typical(Used::IoBytes);
    let is_copying = contrast.extra(Used::IoBytes) >= SLOWEST_IO * excess_s
        || (contrast.extra(Used::SystemCpu).max(0.0) + contrast.extra(Used::Asleep) >= ACCOUNTS * excess_s
            && contrast.extra(Used::IoBytes) >= SLOWEST_IO / 100.0 * excess_s);
    let is_idle = contrast.extra(Used::SeenAsleep) >= ACCOUNTS * excess_s;
    (is_blocked || (has_grown && is_copying && !is_idle)).then(|| {
        let (summary, other) = if is_blocked {
            let (subject, blocked) = (contrast.subject(["waits", "wait"]), contrast.compare_time(Used::OnFile));
            (format!("{subject} on files for {blocked}."), contrast.evidence("Read and written", Used::IoBytes, size))
        } else {
            let subject = contrast.subject(["reads and writes", "read and write"]);
            let blocked = contrast.evidence("Time blocked", Used::Asleep, seconds).filter(|_| contrast.is_read(Used::RunDelay));
            (format!("{subject} {}.", contrast.compare(Used::IoBytes, size)), blocked)
        };
        let advice = "Read and write less often, in the background, or on a node-local disk; do not flush or sync in every step.";
        let kernel = contrast.evidence("CPU time in the kernel", Used::SystemCpu, seconds);
        Claim::new(Cause::Io, &contrast.rows, summary, advice).with(other).with(kernel)
    })
}

pub fn python_gc(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    (contrast.extra(Used::Collecting) >= ACCOUNTS * excess_s).then(|| {
        let (name, time) = (contrast.run.name(&contrast.rows), contrast.compare_time(Used::Collecting));
        let share = percent((contrast.now(Used::Collecting) / contrast.now.step_s()).min(1.0));
        let advice = "Call gc.freeze() after set-up, and keep fewer objects alive. Or call gc.disable(), and gc.collect() \
                      on all ranks in the same step.";
        Claim::new(Cause::PythonGc, &contrast.rows, format!("Python's garbage collector stops {name} for {time}."), advice)
            .with([format!("It is at work in {share} of the stack samples.")])
    })
}

pub fn memory_pressure(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    let (run, now) = (contrast.run, &contrast.now);
    let stalled_s =
        contrast.extra(Used::InPageFault).max(contrast.extra(Used::Asleep) + contrast.extra(Used::SystemCpu).max(0.0));
    (contrast.extra(Used::MajorFaults) * SLOWEST_FAULT_S >= excess_s && stalled_s >= excess_s / 4.0).then(|| {
        let faults = contrast.compare(Used::MajorFaults, amount);
        let summary = format!("{} pages back from disk: major faults number {faults}.", contrast.subject(["fetches", "fetch"]));
        let swapped = Some(run.mean_per_second(&contrast.rows, Used::Swapped, now)).filter(|&bytes| bytes > 0.0);
        let host = memory_of_host(contrast);
        let advice = "Ask for more memory, run fewer ranks on a node, or hold less. If the node has room, the job's cgroup is the limit.";
        Claim::new(Cause::MemoryPressure, &contrast.rows, summary, advice)
            .with(swapped.map(|bytes| format!("Swapped out: {} a rank.", size(bytes))))
            .with(host)
    })
}

/// What the first of the ranks' hosts says of its memory. RHEL's kernels, for one, give no pressure by default.
fn memory_of_host(contrast: &Contrast) -> Option<String> {
    let machines = &contrast.run.history.machines;
    let (at, host) = machines.hosts_of(&contrast.rows).next()?;
    let reading = |column| machines.of_host(at, column, &contrast.now.bins);
    let clauses = [
        reading(OfHost::Available).map(|bytes| format!("has {} available", size(bytes))),
        reading(OfHost::SwappedIn).map(|pages| format!("swaps in {} pages a second", amount(pages))),
        reading(OfHost::MemoryStalled).map(|share| format!("is stalled on memory for {} of the time", percent(share))),
    ];
    let clauses: Vec<String> = clauses.into_iter().flatten().collect();
    let (last, others) = clauses.split_last()?;
    Some(match others {
        [] => format!("{} {last}.", host.name),
        _ => format!("{} {}, and {last}.", host.name, others.join(", ")),
    })
}
