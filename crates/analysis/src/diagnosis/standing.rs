//! Conditions that hold from the start. They are judged on the steps before anything slowed.

use anyhow::Result;

use super::claim::Claim;
use super::contrast::{Contrast, Typical};
use super::rules::lateness::{self, Rule};
use super::rules::{cores, gpus};
use super::run::{Run, mean, most};
use crate::history::machines::Host;
use crate::history::{Calls, Used};
use crate::report::{Cause, Finding, Severity};
use crate::steps::Stretch;
use crate::units::seconds;

const SHORTEST_S: f64 = 0.5;

/// Shares of the time that a fix must save, for a finding and for a warning.
const NOTABLE: f64 = 0.05;
const WARNING: f64 = 0.15;

/// A late rank is outside MPI so many times as long as the median one. Scheduling alone sets crowded ranks further apart.
const LATE: f64 = 1.2;
const LATE_IF_CROWDED: f64 = 1.5;

/// With the share of the stretch's time that a fix would save.
type Priced = (Claim, Option<f64>);

pub fn find(run: &Run, calm: &Stretch) -> Result<Vec<Finding>> {
    if calm.seconds < SHORTEST_S {
        return Ok(Vec::new());
    }
    let starved = cores::quota(run, calm, None).or_else(|| cores::standing_contention(run, calm));
    let starved = starved
        .map(|claim| (Some(saved_with_cores(run, &claim.rows, calm)), claim))
        .map(|(saved, claim)| (claim, saved));
    let is_starved = |row: &usize| {
        starved.as_ref().is_some_and(|(claim, _)| claim.rows.contains(row) && claim.rows.len() < run.rows().len())
    };
    let on_gpus = gpus::sharing(run, calm, None).or_else(|| Some((gpus::idle(run, calm)?, None)));
    let in_code = match imbalance(run, calm)?.filter(|(claim, _)| !claim.rows.iter().all(is_starved)) {
        None => uneven_steps(run, calm)?,
        found => found,
    };
    let in_code = if in_code.is_some() { in_code } else { on_all_ranks(run, calm)? };

    // A saving in each step holds for the slowed steps too, but not for start-up.
    let weight = (run.steady.steps * calm.step_s()).min(run.steady.seconds) / run.duration_s();
    let finding = |(claim, saved): Priced| {
        let is_guess = claim.may_be_noise || (claim.cause == Cause::OffCpu && claim.rows.len() == run.rows().len());
        let lost = saved.map(|saved| (saved * weight).clamp(0.0, 1.0));
        let severity =
            if saved.is_none_or(|saved| saved >= WARNING) && !is_guess { Severity::Warning } else { Severity::Note };
        let headline = format!("{} since {}.", condition(claim.cause), run.scope.beginning());
        Finding { lost_fraction: lost, ..claim.finding(run, severity, headline) }
    };
    let matters = |(_, saved): &Priced| saved.is_none_or(|saved| saved >= NOTABLE);
    Ok([starved, on_gpus, in_code].into_iter().flatten().filter(matters).map(finding).collect())
}

fn condition(cause: Cause) -> &'static str {
    match cause {
        Cause::CpuContention => "Ranks have been short of cores",
        Cause::CpuQuota => "A CPU quota has held ranks back",
        Cause::GpuSharing => "Ranks have crowded on one GPU",
        Cause::GpuIdle => "A GPU has been mostly idle",
        Cause::MovingStraggler => "Ranks have been late by turns",
        Cause::PythonGc => "Garbage collection has cost time",
        Cause::MemoryPressure => "Memory has been short",
        Cause::Io => "Reading and writing have cost time",
        Cause::OffCpu => "Sleep has cost time",
        _ => "The ranks have been out of balance",
    }
}

/// With a core each, a step would take about as long as the busiest rank works in it.
fn saved_with_cores(run: &Run, rows: &[usize], calm: &Stretch) -> f64 {
    let share = |row, amount| run.per_second(row, amount, calm);
    let works =
        |row| run.per_second(row, Calls::Outside, calm).min(share(row, Used::Cpu) + share(row, Used::Asleep).max(0.0));
    (1.0 - most(run.rows().map(works))).min(most(rows.iter().map(|&row| share(row, Used::RunDelay))))
}

/// A replay gives each rank a core. This is the most that can be saved on the cores that there are, with each row's
/// `work` so many times what it is.
fn spare_time(run: &Run, calm: &Stretch, work: impl Fn(usize) -> f64) -> f64 {
    let on_core = |row| {
        (run.per_second(row, Calls::Outside, calm) - run.per_second(row, Used::Asleep, calm)).min(run.per_second(
            row,
            Used::Cpu,
            calm,
        ))
    };
    let load =
        |host: &Host| Some(host.rows.iter().map(|&row| on_core(row) * work(row)).sum::<f64>() / f64::from(host.cores?));
    1.0 - most(run.history.machines.hosts.iter().filter_map(load))
}

fn imbalance(run: &Run, calm: &Stretch) -> Result<Option<Priced>> {
    let polls = |row| run.per_step(row, Calls::EmptyPolls, calm);
    let fewest_polls = run.rows().map(polls).fold(f64::MAX, f64::min);
    // A rank that polls far more than another is waiting, so its time outside MPI is no measure of its work.
    let is_waiting = |row| polls(row) >= 2.0 * fewest_polls + 2.0;
    let outside = |row| run.per_step(row, Calls::Outside, calm);
    let mut sorted: Vec<f64> = run.rows().map(outside).collect();
    sorted.sort_by(f64::total_cmp);
    let usual_s = sorted[(sorted.len() - 1) / 2];
    let least_s = usual_s * if run.is_crowded(calm) { LATE_IF_CROWDED } else { LATE };
    let rows =
        run.leaders(|row| if outside(row) >= least_s && !is_waiting(row) { outside(row) - usual_s } else { 0.0 }, 0.5);
    let peers = run.rows_where(|row| outside(row) < least_s);
    let blame = run.blame(calm);
    if peers.is_empty() || rows.iter().map(|&row| blame[row]).sum::<f64>() < 0.4 {
        return Ok(None);
    }
    let contrast = Contrast { run, rows, now: calm.clone(), typical: Typical::Peers(peers) };
    let next_s = most(run.rows().filter(|row| !contrast.rows.contains(row) && !is_waiting(*row)).map(outside));
    let by_counters = (most(contrast.rows.iter().map(|&row| outside(row))) - next_s.max(usual_s)) / calm.step_s();
    let saved = contrast.replayed().map_or(by_counters, |remains| 1.0 - remains);
    let work = |row| if contrast.rows.contains(&row) { contrast.typical(Calls::Outside) / outside(row) } else { 1.0 };
    let claim =
        cores::slow_processor(&contrast, contrast.growth()).map_or_else(|| lateness::explain(&contrast, false), Ok)?;
    Ok(Some((claim, Some(saved.min(spare_time(run, calm, work))))))
}

fn uneven_steps(run: &Run, calm: &Stretch) -> Result<Option<Priced>> {
    let (contrast, is_crowded) = (Contrast::of_all_ranks(run, calm, None), run.is_crowded(calm));
    let Some(saved) =
        run.replay.with_even_steps(calm.span).map(|remains| 1.0 - remains).or_else(|| uneven_by_counters(run, calm))
    else {
        return Ok(None);
    };
    let saved = saved.min(spare_time(run, calm, |_| 1.0));
    // Crowded ranks are late by turns whatever their work.
    if saved < if is_crowded { 2.0 * WARNING } else { WARNING }
        || contrast.rows.len() < 2
        || most(run.blame(calm)) > 0.8
        || !run.progress.is_known()
    {
        return Ok(None);
    }
    let in_turn_s = saved * calm.step_s() / (contrast.rows.len() - 1) as f64;
    if let Some(claim) = lateness::python_gc(&contrast, in_turn_s) {
        let saved = saved + run.mean_per_second(&contrast.rows, Used::Collecting, calm);
        return Ok(Some((lateness::located(&contrast, claim)?, Some(saved))));
    }
    let even = format!(
        "With the same work spread evenly over the steps, one would take {}.",
        seconds((1.0 - saved) * calm.step_s())
    );
    Ok(Some((lateness::located(&contrast, lateness::moving_straggler(&contrast).with([even]))?, Some(saved))))
}

/// If even the busiest rank waits in the collective that each step ends in, they must be taking turns.
fn uneven_by_counters(run: &Run, calm: &Stretch) -> Option<f64> {
    let in_collectives = |row| {
        let cells = run.scope.axis.spread(calm.span).map(|(bin, _)| run.activity.cell(row, bin));
        cells.map(|cell| cell.estimated_collective_wait).sum::<f64>() / calm.seconds
    };
    let calls = mean(run.rows().map(|row| run.per_step(row, Calls::Count, calm)));
    (calls < 1.5 && !run.is_crowded(calm)).then(|| run.rows().map(in_collectives).fold(1.0, f64::min))
}

/// What holds up every rank alike makes none of them late.
fn on_all_ranks(run: &Run, calm: &Stretch) -> Result<Option<Priced>> {
    let waits_for_gpus = !run.history.machines.gpus.is_empty();
    let rules: [(Used, f64, Rule); 4] = [
        (Used::InPageFault, 0.1, lateness::memory_pressure),
        (Used::Collecting, 0.1, lateness::python_gc),
        (Used::OnFile, 0.15, lateness::io),
        (Used::SeenAsleep, if waits_for_gpus { f64::MAX } else { 0.3 }, lateness::off_cpu),
    ];
    for (amount, least, rule) in rules {
        let share = |row| run.per_second(row, amount, calm);
        let rows = run.leaders(share, 0.25);
        let saved = run.mean_per_second(&rows, amount, calm);
        let contrast = Contrast { run, rows, now: calm.clone(), typical: Typical::Nothing };
        let is_widespread = amount != Used::SeenAsleep || contrast.rows.len() == run.rows().len();
        if let Some(claim) = (saved >= least && is_widespread).then(|| rule(&contrast, saved * calm.step_s())).flatten()
        {
            return Ok(Some((lateness::located(&contrast, claim)?, Some(saved.min(1.0)))));
        }
    }
    Ok(None)
}
