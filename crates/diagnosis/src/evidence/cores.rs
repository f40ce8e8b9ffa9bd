//! What the lack of cores costs, and what the cores that there are allow.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::Host;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use crate::claim::{Claim, Condition};
use crate::run::{Run, max};

/// Less than this, in cores, is no competitor and no loss: daemons and our own sampling take some.
pub const MIN_CORES: f64 = 0.1;

/// A line of evidence.
pub fn run_delay(run: &Run, ranks: &[Rank], now: &Window, before: Option<&Window>) -> Option<String> {
    let share = |window| percent(run.mean_per_second(ranks, Usage::RunDelay, window).min(1.0));
    let earlier = before.map(|before| format!(", against {} before", share(before))).unwrap_or_default();
    run.is_read(ranks, Usage::RunDelay)
        .then(|| format!("Runnable but without a core: {} of the time{earlier}.", share(now)))
}

/// With a core each, a step would take about as long as the busiest rank works in it.
pub fn priced_with_a_core_each(run: &Run, claim: Claim, window: &Window) -> Condition {
    let share = |rank, amount| run.per_second(rank, amount, window);
    let work = |rank| {
        let with_a_core = share(rank, Usage::Cpu) + share(rank, Usage::Asleep).max(0.0);
        run.per_second(rank, Calls::Outside, window).min(with_a_core)
    };
    let run_delay = max(claim.ranks.iter().map(|&rank| share(rank, Usage::RunDelay)));
    let saving = (1.0 - max(run.ranks().map(work))).min(run_delay);
    Condition { claim, saving: Some(saving) }
}

/// A replay gives each rank a core. This is the most that can be saved on the cores that there are, with each rank's
/// `work` so many times what it is.
pub fn max_saving(run: &Run, window: &Window, work: impl Fn(Rank) -> f64) -> f64 {
    let on_core = |rank| {
        let awake = run.per_second(rank, Calls::Outside, window) - run.per_second(rank, Usage::Asleep, window);
        awake.min(run.per_second(rank, Usage::Cpu, window))
    };
    let load = |host: &Host| {
        let cores_needed: f64 = host.ranks.iter().map(|&rank| on_core(rank) * work(rank)).sum();
        Some(cores_needed / f64::from(host.cores?))
    };
    1.0 - max(run.history.machines.hosts.iter().filter_map(load))
}
