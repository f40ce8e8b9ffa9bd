//! Heat, the power supply or a power limit has slowed the clock of a GPU.
//!
//! ## What to do
//!
//! Ask for the node's cooling and power supply to be checked. Until then, avoid that node. `nvidia-smi -q` or `amd-smi
//! static` shows the power limit.
//!
//! ## How it is detected
//!
//! During a slowdown the clock has fallen, the driver gives one of those reasons for a quarter of the time, and the late ranks hold
//! that GPU. The finding has only the seconds that the lower clock adds to the GPU's busy time. Without a slowdown, heat or the
//! power supply for a quarter of the time is a finding too: a warning if the clock has lost a tenth, and otherwise a note.
//! The power cap alone never is, since a healthy, busy GPU sits at it.
//!
//! Where a container hides who holds a GPU, the late ranks on its host are named. New errors of that GPU are added as evidence.

use perfmpi_analysis::history::machines::OfGpu;
use perfmpi_analysis::ids::{Bins, GpuId, Rank};
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::gpu_health::{self, Baseline};
use crate::evidence::gpus;
use crate::finding::{Finding, Severity};
use crate::rule::{Gain, Rule};
use crate::run::{COMPARABLE, MIN_CONDITION_S, Run, is_among, max};

pub static CAUSE: Cause = Cause::new("gpu_throttle", EvidencePlot::new("clock", Measure::Track("gpu_clock")));

pub const RULES: &[Rule] = &[Rule::Gain(gpus::MAY_WAIT, of_slowdown), Rule::Independent(without_slowdown)];

/// A GPU that is held back for less of the time only touches its limit now and then.
const MIN_THROTTLED: f64 = 0.25;

/// A healthy GPU's boost clock varies by less than this share.
const CLOCK_CUT: f64 = 0.1;

fn may_hold(run: &Run, rank: Rank, gpus: &[GpuId]) -> bool {
    gpus.iter().any(|&gpu| run.possible_holders(gpu).contains(&rank))
}

/// What the lower clock adds to each step. A GPU's clock also falls when it idles, so it takes a reason from the driver.
fn added_s(run: &Run, gpu: GpuId, now: &Window, before: &Window) -> f64 {
    let clock = |window: &Window| run.gpu_level(gpu, OfGpu::Clock, window.bins);
    let slowed = run.gpu_share(gpu, OfGpu::Slowed, now);
    let busy_s = run.gpu_level(gpu, OfGpu::Utilisation, now.bins).unwrap_or(1.0) * now.step_s();
    let has_reason = slowed.max(run.gpu_share(gpu, OfGpu::Capped, now)) >= MIN_THROTTLED;
    match clock(now).zip(clock(before)) {
        _ if !has_reason => 0.0,
        Some((clock_now, clock_before)) => busy_s * (1.0 - clock_now / clock_before),
        None => busy_s * (slowed - run.gpu_share(gpu, OfGpu::Slowed, before)),
    }
}

fn of_slowdown(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, now, before) = (contrast.run, contrast.now, contrast.before()?);
    let theirs = run.gpus_of_any(&contrast.ranks);
    let most_s = max(theirs.iter().map(|&gpu| added_s(run, gpu, now, before)));
    let is_throttled = |&gpu: &GpuId| most_s > 0.0 && added_s(run, gpu, now, before) >= COMPARABLE * most_s;
    let throttled: Vec<GpuId> = theirs.into_iter().filter(is_throttled).collect();
    let mut ranks = run.holders(&throttled);
    if ranks.is_empty() {
        ranks = run.ranks_where(|rank| is_among(rank, &contrast.ranks) && may_hold(run, rank, &throttled));
    }
    (!ranks.is_empty()).then(|| claim(run, &throttled, &ranks, now, Some(before)).explaining(most_s))
}

fn without_slowdown(run: &Run) -> Option<Finding> {
    let steady = run.steady.bins;
    let throttled = run.gpus_where(|gpu| {
        run.gpu_share(gpu, OfGpu::Slowed, &run.steady) >= MIN_THROTTLED && !run.possible_holders(gpu).is_empty()
    });
    let first = *throttled.first().filter(|_| run.steady.seconds >= MIN_CONDITION_S)?;
    let onset = steady.iter().find(|&bin| run.gpu_level(first, OfGpu::Slowed, Bins::only(bin)) >= Some(COMPARABLE));
    let onset = onset.filter(|&onset| onset > steady.start + 1);
    let before = onset.map(|onset| run.window(Bins::new(steady.start, onset)));
    let now = run.window(Bins::new(onset.unwrap_or(steady.start), steady.end));

    let ranks = run.ranks_where(|rank| may_hold(run, rank, &throttled));
    let claim = claim(run, &throttled, &ranks, &now, before.as_ref());
    let onset_s = onset.map(|bin| run.start_s(bin));
    let headline = format!("A GPU has been throttled since {}.", run.since(onset_s));
    let highest = max(steady.iter().filter_map(|bin| run.gpu_level(first, OfGpu::Clock, Bins::only(bin))));
    let clock = run.gpu_level(first, OfGpu::Clock, now.bins);
    let is_slight = onset.is_some() && clock.is_some_and(|clock| clock > (1.0 - CLOCK_CUT) * highest);
    let severity = if is_slight { Severity::Note } else { Severity::Warning };
    Some(Finding { onset_s, ..claim.finding(run, severity, headline) })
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
        "Check whether the GPU's power limit or clocks have been lowered, with nvidia-smi -q or amd-smi static."
    };
    let temperature = level(OfGpu::Temperature, now).map(|celsius| format!("It is at {celsius:.0} °C."));
    let claim = Claim::new(&CAUSE, ranks, summary, advice).with([reasons]).with(temperature);
    let others = || run.gpus_where(|gpu| !gpus.contains(&gpu) && !run.possible_holders(gpu).is_empty());
    gpu_health::added_to(claim, run, gpus, now, before.map_or_else(|| Baseline::Others(others()), Baseline::Before))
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
        assert_eq!(causes(0.0), ["gpu_work on [1]"]);
    }

    #[test]
    fn a_clock_explains_only_as_much_as_it_has_fallen() {
        let mut run = TestRun::with_late_rank();
        run.gpus_held_by(&[&[0], &[1], &[2], &[3]]);
        run.gpu(1, OfGpu::Clock, AFTER, 1190.0).gpu(1, OfGpu::Slowed, AFTER, 1.0);
        let gains: Vec<_> =
            run.findings().iter().map(|it| (it.cause.name, (it.measures["gained_s"] * 1e3).round())).collect();
        assert_eq!(gains, [("gpu_work", 73.0), ("gpu_throttle", 27.0)]);
    }
}
