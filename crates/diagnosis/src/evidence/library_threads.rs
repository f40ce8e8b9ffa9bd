//! Horovod and Gloo move data on threads of their own. A call also lasts while those wait for a core, which looks like transfer.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::Name;
use perfmpi_units::percent;

use crate::run::{Run, mean};

/// The time that they were runnable without a core, in each second of the mean one of `ranks`.
pub fn run_delay(run: &Run, ranks: &[Rank], window: &Window) -> f64 {
    // Where GPUs move the data, these threads say little about a transfer.
    if run.job.has_function(|function| function.library == Some(Name("NCCL"))) {
        return 0.0;
    }
    mean(ranks.iter().map(|&rank| run_delay_of(run, rank, window)))
}

fn run_delay_of(run: &Run, rank: Rank, window: &Window) -> f64 {
    let of_library = run.per_second(rank, Usage::LibraryCpu, window);
    if of_library <= 0.0 {
        return 0.0;
    }
    // One sum is recorded for all threads but the main one. Theirs is taken to go with the CPU time that they use.
    let of_program = run.per_second(rank, Usage::ThreadsCpu, window).max(0.0);
    run.per_second(rank, Usage::ThreadsRunDelay, window) * of_library / (of_library + of_program)
}

/// The part of that which is new. Threads that spin for longer also wait for longer, so only a fall in the share served counts.
pub fn new_run_delay(run: &Run, ranks: &[Rank], now: &Window, before: &Window) -> f64 {
    // But on one host that has just become crowded, no network makes them spin. They spin for each other.
    if run.history.machines.hosts.len() == 1 && run.is_oversubscribed(now) && !run.is_oversubscribed(before) {
        return (run_delay(run, ranks, now) - run_delay(run, ranks, before)).max(0.0);
    }
    let running = |window| run.mean_per_second(ranks, Usage::LibraryCpu, window);
    let runnable = |window| running(window) + run_delay(run, ranks, window);
    if running(before) <= 0.0 {
        return 0.0;
    }
    let needed_before = running(now) * runnable(before) / running(before);
    (runnable(now) - needed_before).max(0.0)
}

/// The seconds in each step for which at least one of them lacked a core, if they do so independently. A collective needs them all.
pub fn held_up_s(run: &Run, ranks: &[Rank], window: &Window) -> f64 {
    let all_served: f64 = ranks.iter().map(|&rank| 1.0 - run_delay_of(run, rank, window).min(1.0)).product();
    (1.0 - all_served) * window.step_s()
}

/// A line of evidence.
pub fn comparison(run: &Run, ranks: &[Rank], now: &Window, before: &Window) -> String {
    let share = |window| percent(run_delay(run, ranks, window).min(1.0));
    format!(
        "The communication threads wait for a core for {} of the time, against {} before.",
        share(now),
        share(before)
    )
}
