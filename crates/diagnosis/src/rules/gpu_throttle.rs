//! Heat, the power supply or a power limit has cut the clock of a GPU that these ranks use.
//!
//! ## How it is detected
//!
//! During a slowdown the clock is below 90 % of what it was, the driver gives one of those reasons for a quarter of the time,
//! and the late ranks hold that GPU. Without a slowdown, heat or the power supply for a quarter of the time is a finding too.
//! The power cap alone never is, since a healthy, busy GPU sits at it.
//!
//! Where a container hides who holds a GPU, the late ranks on its host are named.
//!
//! ## What to do
//!
//! Have the node's cooling and power supply checked, and leave it out until then. `nvidia-smi -q` shows a lowered power limit.

use perfmpi_analysis::history::machines::OfGpu;
use perfmpi_analysis::ids::{Bins, GpuId, Rank};
use perfmpi_analysis::steps::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::contrast::Change;
use crate::evidence::location;
use crate::finding::{Finding, Severity};
use crate::rule::{Rule, Stage};
use crate::run::{Run, is_among};

pub static CAUSE: Cause = Cause::new("gpu_throttle", EvidencePlot::new("clock", Measure::Track("gpu_clock")));

pub const RULES: &[Rule] = &[Rule::Slowdown(Stage::Throttling, of_slowdown), Rule::Independent(without_slowdown)];

/// Heat or the power supply hold a GPU back for this share of the time.
const MIN_THROTTLED: f64 = 0.25;

/// A clock below this share of what it was has been cut.
const CLOCK_CUT: f64 = 0.9;

/// Inside a container the driver may hide who holds a GPU. Then any rank on its host may.
fn possible_holders<'a>(run: &'a Run, id: GpuId) -> &'a [Rank] {
    let machines = &run.history.machines;
    let gpu = run.gpu(id);
    let is_hidden = machines.gpus.iter().all(|other| other.host != gpu.host || other.holders.is_empty());
    if is_hidden && !gpu.is_shared { &machines.hosts[gpu.host].ranks } else { &gpu.holders }
}

fn may_hold(run: &Run, rank: Rank, gpus: &[GpuId]) -> bool {
    gpus.iter().any(|&gpu| possible_holders(run, gpu).contains(&rank))
}

/// A GPU's clock also falls when it idles, so a fall counts only with a reason from the driver.
fn is_newly_throttled(run: &Run, gpu: GpuId, Change { now, before, .. }: &Change) -> bool {
    let clock = |window: &Window| run.gpu_level(gpu, OfGpu::Clock, window.bins);
    let slowed = run.gpu_share(gpu, OfGpu::Slowed, now);
    match clock(now).zip(clock(before)) {
        Some((clock_now, clock_before)) => {
            let has_reason = slowed.max(run.gpu_share(gpu, OfGpu::Capped, now)) >= MIN_THROTTLED;
            has_reason && clock_now < CLOCK_CUT * clock_before
        }
        None => slowed - run.gpu_share(gpu, OfGpu::Slowed, before) >= MIN_THROTTLED,
    }
}

fn of_slowdown(run: &Run, change: &Change) -> Option<Claim> {
    let throttled = run.gpus_where(|gpu| is_newly_throttled(run, gpu, change));
    let holders = run.ranks_where(|rank| may_hold(run, rank, &throttled));
    let claim = |ranks: &[Rank]| claim(run, &throttled, ranks, &change.now, Some(&change.before));
    if !change.has_late_rank() {
        return (!holders.is_empty()).then(|| claim(&holders));
    }
    let late_holders: Vec<Rank> = change.late.ranks.iter().copied().filter(|&rank| is_among(rank, &holders)).collect();
    if late_holders.is_empty() {
        return None;
    }
    let are_holders_known = !run.holders(&throttled).is_empty();
    Some(location::located(&change.late, claim(if are_holders_known { &holders } else { &late_holders })))
}

fn without_slowdown(run: &Run) -> Option<Finding> {
    let steady = run.steady.bins;
    let throttled = run.gpus_where(|gpu| {
        run.gpu_share(gpu, OfGpu::Slowed, &run.steady) >= MIN_THROTTLED && !possible_holders(run, gpu).is_empty()
    });
    let first = *throttled.first()?;
    let onset = steady.iter().find(|&bin| run.gpu_level(first, OfGpu::Slowed, Bins::only(bin)) >= Some(0.5));
    let onset = onset.filter(|&onset| onset > steady.start + steady.len() / 10);
    let before = onset.map(|onset| run.window(Bins::new(steady.start, onset)));
    let now = run.window(Bins::new(onset.unwrap_or(steady.start), steady.end));

    let ranks = run.ranks_where(|rank| may_hold(run, rank, &throttled));
    let claim = claim(run, &throttled, &ranks, &now, before.as_ref());
    let onset_s = onset.map(|bin| run.start_s(bin));
    let headline = format!("A GPU has been throttled since {}.", run.since(onset_s));
    Some(Finding { onset_s, ..claim.finding(run, Severity::Warning, headline) })
}

fn claim(run: &Run, gpus: &[GpuId], ranks: &[Rank], now: &Window, before: Option<&Window>) -> Claim {
    let level = |level, window: &Window| run.gpu_level(gpus[0], level, window.bins);
    let earlier = before.and_then(|before| level(OfGpu::Clock, before));
    let earlier = earlier.map(|clock| format!(", against {clock:.0} MHz before")).unwrap_or_default();
    let clock = level(OfGpu::Clock, now).map(|clock| format!(" to {clock:.0} MHz{earlier}")).unwrap_or_default();
    let summary = format!("The clock of {}, used by {}, is cut{clock}.", run.name_gpus(gpus), run.name(ranks));

    let slowed = run.gpu_share(gpus[0], OfGpu::Slowed, now);
    let reasons = format!(
        "The driver names heat or the power supply for {} of the time, and the power cap for {}.",
        percent(slowed),
        percent(run.gpu_share(gpus[0], OfGpu::Capped, now))
    );
    let advice = if slowed >= MIN_THROTTLED {
        "Have the node's cooling and power supply checked, and leave it out until then."
    } else {
        "Check whether the GPU's power limit or clocks have been lowered, with nvidia-smi -q."
    };
    let temperature = level(OfGpu::Temperature, now).map(|celsius| format!("It is at {celsius:.0} °C."));
    Claim::new(&CAUSE, ranks, summary, advice).with([reasons]).with(temperature)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn a_lower_clock_counts_only_with_a_reason_from_the_driver() {
        let causes = |capped| {
            let mut run = TestRun::with_late_rank();
            run.gpus_held_by(&[&[0], &[1], &[2], &[3]]);
            run.gpu(1, OfGpu::Clock, AFTER, 700.0).gpu(1, OfGpu::Capped, AFTER, capped);
            run.causes()
        };
        assert_eq!(causes(1.0), ["gpu_throttle on [1]"]);
        assert_eq!(causes(0.0), ["compute on [1]"]);
    }
}
