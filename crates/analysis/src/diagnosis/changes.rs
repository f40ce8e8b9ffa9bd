//! Explains each slowdown, and prices it.

use anyhow::Result;

use super::claim::Claim;
use super::code;
use super::contrast::{Change, Contrast};
use super::rules::leaks::{self, Leak};
use super::rules::{cores, gpus, lateness, traffic};
use super::run::{Run, mean, most};
use crate::axis::seconds as in_seconds;
use crate::history::Calls;
use crate::report::{Cause, Finding, Severity};
use crate::steps::Stretch;
use crate::steps::slowdowns::{Shape, Slowdown};
use crate::units::{percent, seconds};

const CRITICAL: f64 = 0.25;
const WARNING: f64 = 0.05;

/// A stretch with fewer steps than the first is a pause. So is one with fewer than the second, if they are so many times
/// slower. One alone may well be a checkpoint.
const FEWEST_STEPS: f64 = 3.0;
const CRAWLING_STEPS: f64 = 10.0;
const STANDSTILL: f64 = 30.0;

/// Caches and memory that others share slow a job by up to this much, for up to this long.
const SLIGHT: f64 = 1.35;
const LONG_ENOUGH_S: f64 = 120.0;

/// A leak is the cause unless a rank is late by this share of the slowdown. Searching a queue empties the caches too.
const LATE_DESPITE_LEAK: f64 = 0.7;

/// Nothing that has leaked costs each call more than this.
const DEAREST_ITEM_S: f64 = 1e-5;

/// Bytes a second. A rank that gains memory more slowly in its extra time is doing something else as well.
const SLOWEST_FILLING: f64 = 1e8;

/// Takes from `leaks` those that turn out to be the cause of the slowdown, or a symptom of it.
pub fn explain(run: &Run, slowdown: &Slowdown, leaks: &mut Vec<Leak>) -> Result<Finding> {
    let [before, during, own] =
        [&slowdown.before, &slowdown.during, &slowdown.own].map(|bins| run.stretch(bins.clone()));
    let now = run.stretch(slowdown.clearest_part(&run.progress.by_bin));
    let change = Change { before, now };
    let late = Contrast::of_late_ranks(run, &change);
    let mut claim =
        with_memory_growth(cause(run, &change, &late, slowdown.shape, leaks)?, &late, slowdown.shape, &during, leaks);

    let lost = (during.steps * (own.step_s() - change.before.step_s()) / run.duration_s()).clamp(0.0, 1.0);
    let has_passed = during.bins.end < run.steady.bins.end;
    let is_pause = during.steps < FEWEST_STEPS || (change.factor() > STANDSTILL && change.now.steps < CRAWLING_STEPS);
    // Another part of the program is another for all ranks.
    let is_of_some = late.explains(&change) && late.rows.len() < run.rows().len();
    let is_other_part = !is_of_some && code::beat_has_moved(run, &change.before, &change.now)?;
    let is_slight =
        change.factor() < SLIGHT && matches!(claim.cause, Cause::Compute | Cause::Network | Cause::Unexplained);
    let may_be_noise = claim.may_be_noise || (is_slight && during.seconds < LONG_ENOUGH_S);
    let severity = match lost {
        _ if is_other_part || may_be_noise || (is_pause && (lost < CRITICAL || !has_passed)) => Severity::Note,
        CRITICAL.. => Severity::Critical,
        WARNING.. => Severity::Warning,
        // What has only just begun has cost little so far.
        _ if has_passed => Severity::Note,
        _ => Severity::Warning,
    };
    let other_part = "The steps' calls come from other lines than before, so this may be another part of the program.";
    claim.evidence.extend(is_other_part.then(|| other_part.into()));
    let headline = if is_pause {
        pause(&during)
    } else {
        headline(run, slowdown.shape, &change, &own, has_passed.then_some(&during))
    };
    Ok(Finding {
        onset_s: Some(in_seconds(during.span.0)),
        end_s: has_passed.then(|| in_seconds(during.span.1)),
        lost_fraction: Some(lost),
        ..claim.finding(run, severity, headline)
    })
}

/// The rules are tried from the most particular evidence to the most general.
fn cause(run: &Run, change: &Change, late: &Contrast, shape: Shape, leaks: &mut Vec<Leak>) -> Result<Claim> {
    let (now, before) = (&change.now, &change.before);
    let of_the_machine = cores::quota(run, now, Some(before))
        .or_else(|| cores::contention(run, change))
        .or_else(|| Some(gpus::sharing(run, now, Some(before))?.0));
    if let Some(claim) = of_the_machine {
        let also = late.explains(change).then(|| lateness::particular_cause(late)).flatten();
        return Ok(claim.with(also.map(|also| format!("At the same time: {}", also.summary))));
    }
    if let Some(claim) = gpus::throttle(run, change, late) {
        return if late.explains(change) { lateness::located(late, claim) } else { Ok(claim) };
    }
    let is_uneven = is_uneven(run, change);
    let (growth, calls) =
        (traffic::message_growth(run, change)?, most(run.rows().map(|row| run.per_step(row, Calls::Count, now))));
    let slows_mpi = |leak: &Leak| {
        let has_begun = leak.onset_s.is_none_or(|onset_s| onset_s < in_seconds(now.span.1));
        // What has leaked all along did not make the messages grow.
        let is_bystander = growth.is_some()
            && leak.onset_s.is_none()
            && (shape == Shape::Sudden || leak.claim.cause == Cause::HandleLeak);
        let is_enough = leak.reached * calls * DEAREST_ITEM_S >= change.extra_s();
        leak.claim.cause != Cause::MemoryGrowth && has_begun && is_enough && !is_bystander
    };
    if let Some(at) =
        leaks.iter().position(slows_mpi).filter(|_| late.share_of(change) < LATE_DESPITE_LEAK && !is_uneven)
    {
        let Leak { claim, headline, .. } = leaks.remove(at);
        return traffic::with_slowest_call(run, change, claim.with([headline]));
    }
    if let Some(claim) = growth {
        return Ok(claim);
    }
    let everyone = Contrast::of_all_ranks(run, now, Some(before));
    let suspects = if late.explains(change) { late } else { &everyone };
    if let Some(claim) = cores::slow_processor(suspects, change.factor().max(suspects.growth())) {
        return Ok(claim);
    }
    if !late.explains(change)
        && let Some(claim) = traffic::network(run, change)?
    {
        return Ok(claim);
    }
    if late.explains_in_turn(change) {
        let in_turn = lateness::take_turns(late, change);
        return Ok(lateness::explain(late, in_turn)?.with(confirmation(late).filter(|_| !in_turn)));
    }
    if is_uneven {
        // No line has gained time, so it is the one that has most.
        let claim = lateness::located(&Contrast::of_all_ranks(run, now, None), lateness::moving_straggler(&everyone))?;
        return traffic::with_slowest_call(run, change, claim);
    }
    traffic::with_slowest_call(run, change, unexplained(run, change))
}

/// Memory that grows along with a slowdown of the same ranks is a symptom, unless filling it is all the extra work.
fn with_memory_growth(claim: Claim, late: &Contrast, shape: Shape, during: &Stretch, leaks: &mut Vec<Leak>) -> Claim {
    let is_related = |leak: &Leak| {
        let apart_s = leak.onset_s.map_or(f64::MAX, |onset_s| (onset_s - in_seconds(during.span.0)).abs());
        let is_together =
            shape == Shape::Creep || apart_s < late.run.duration_s() / 8.0 || claim.cause == Cause::PythonGc;
        let shares_ranks = claim.cause == Cause::MessageGrowth || leaks::is_among(&leak.claim.rows, &claim.rows);
        leak.claim.cause == Cause::MemoryGrowth && shares_ranks && is_together
    };
    let Some(Leak { claim: growth, per_second, .. }) = leaks.iter().position(is_related).map(|at| leaks.remove(at))
    else {
        return claim;
    };
    let is_filling = per_second * late.now.step_s() >= SLOWEST_FILLING * late.excess_s();
    match claim.cause == Cause::Compute && shape != Shape::Creep && is_filling {
        true => Claim { place: claim.place, ..growth }.with([claim.summary]).with(claim.evidence),
        false => claim.with([growth.summary]).with(growth.evidence),
    }
}

fn confirmation(late: &Contrast) -> Option<String> {
    let step = seconds(late.replayed().filter(|_| !late.run.is_crowded(&late.now))? * late.now.step_s());
    Some(format!("Replayed with {} as quick as before, a step takes {step}.", late.run.name(&late.rows)))
}

/// Whether the same work has come to fall unevenly on the steps.
fn is_uneven(run: &Run, change: &Change) -> bool {
    let wasted_s = |stretch: &Stretch| Some((1.0 - run.replay.with_even_steps(stretch.span)?) * stretch.step_s());
    wasted_s(&change.now)
        .zip(wasted_s(&change.before))
        .is_some_and(|(now, before)| now - before >= 0.4 * change.extra_s())
}

fn unexplained(run: &Run, change: &Change) -> Claim {
    let outside = |stretch| seconds(mean(run.rows().map(|row| run.per_step(row, Calls::Outside, stretch))));
    let in_mpi = percent(mean(run.rows().map(|row| run.per_second(row, Calls::Mpi, &change.now))).min(1.0));
    let summary = "No rank is late by enough, the messages are as they were, and nothing piles up.".into();
    let advice = "Compare the two stretches with perfreport --from and --to, and record again with PERFMPI_DETAIL=all.";
    let (now, before) = (outside(&change.now), outside(&change.before));
    Claim::new(Cause::Unexplained, &[], summary, advice)
        .with(run.scope.uses_mpi().then(|| format!("The average rank is outside MPI for {now} a step, against {before} before, and inside for {in_mpi} of the time.")))
}

fn pause(during: &Stretch) -> String {
    format!("The steps paused from {} to {}.", seconds(in_seconds(during.span.0)), seconds(in_seconds(during.span.1)))
}

fn headline(run: &Run, shape: Shape, change: &Change, during: &Stretch, passed: Option<&Stretch>) -> String {
    let (Stretch { bins, span, .. }, before) = (during, &change.before);
    let part = |from_end: usize| {
        let length = (bins.len() / 5).max(1);
        let end = bins.end.saturating_sub(from_end * length).max(bins.start + length);
        run.stretch(end - length..end).step_s()
    };
    let step_s = if shape == Shape::Creep { part(0) } else { change.now.step_s() };
    let (factor, from) = (step_s / before.step_s(), seconds(in_seconds(span.0)));
    let (was, is) = (seconds(before.step_s()), seconds(step_s));
    let ending = match (passed, shape) {
        (Some(whole), _) => format!(", until {}", seconds(in_seconds(whole.span.1))),
        (None, Shape::Creep) if part(0) > 1.03 * part(1) => ", and are still slowing".into(),
        _ => String::new(),
    };
    let on_average = if shape == Shape::Intermittent { " on average" } else { "" };
    format!("Steps slowed {factor:.1}x{on_average} from {from} ({was} to {is}){ending}.")
}
