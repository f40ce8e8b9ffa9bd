//! Explains each slowdown, and prices it.

use perfmpi_analysis::axis;
use perfmpi_analysis::ids::Bins;
use perfmpi_analysis::steps::{Shape, Slowdown};
use perfmpi_units::seconds;

use super::{late_ranks, leaks};
use crate::claim::{Claim, Leak};
use crate::contrast::{Change, Contrast};
use crate::evidence::{location, slowest_call};
use crate::finding::{Finding, Severity};
use crate::phrases::moment;
use crate::rule::{Rule, Stage};
use crate::rules::{self, moving_straggler, unexplained};
use crate::run::Run;

/// Shares of the run that are lost.
const CRITICAL: f64 = 0.25;
const WARNING: f64 = 0.05;

/// A window with fewer steps than the first is a pause. So is one with fewer than the second, if they are so many times
/// slower. One alone may well be a checkpoint.
const MIN_STEPS: f64 = 3.0;
const MIN_STEPS_IF_CRAWLING: f64 = 10.0;
const CRAWLING_FACTOR: f64 = 30.0;

/// Caches and memory that others share slow a job by up to this much, for up to this long.
const MAX_NOISE_FACTOR: f64 = 1.35;
const MAX_NOISE_S: f64 = 120.0;

const OTHER_PART: &str =
    "The steps' calls come from other lines than before, so this may be another part of the program.";

/// Takes from `leaks` those that turn out to be the cause of the slowdown, or a symptom of it.
pub fn explain(run: &Run, slowdown: &Slowdown, leaks: &mut Vec<Leak>) -> Finding {
    let change = Change::new(run, slowdown.baseline, slowdown.clearest);
    let claim = find_cause(run, &change, slowdown.shape, leaks);
    let claim = leaks::with_memory_growth(run, claim, &change, slowdown, leaks);

    let whole = &slowdown.whole;
    let lost_s = whole.steps * (slowdown.own.step_s() - change.before.step_s());
    let lost = (lost_s / run.job.duration_s()).clamp(0.0, 1.0);
    let has_passed = whole.bins.end < run.steady.bins.end;
    let is_crawling = change.factor() > CRAWLING_FACTOR && change.now.steps < MIN_STEPS_IF_CRAWLING;
    let is_pause = whole.steps < MIN_STEPS || is_crawling;
    // Another part of the program is another for all ranks.
    let is_of_some_ranks = change.has_late_rank() && !run.are_all(&change.late.ranks);
    let is_other_part = !is_of_some_ranks && location::marker_has_moved(run, &change.before, &change.now);
    let is_slight = claim.cause.is_general && change.factor() < MAX_NOISE_FACTOR && whole.seconds < MAX_NOISE_S;
    let may_be_checkpoint = is_pause && (lost < CRITICAL || !has_passed);

    let severity = match lost {
        _ if is_other_part || claim.is_note || is_slight || may_be_checkpoint => Severity::Note,
        CRITICAL.. => Severity::Critical,
        WARNING.. => Severity::Warning,
        _ if has_passed => Severity::Note,
        // What has only just begun has cost little so far.
        _ => Severity::Warning,
    };
    let headline = if is_pause {
        format!("The steps paused from {} to {}.", moment(whole.span.0), moment(whole.span.1))
    } else {
        headline(run, slowdown, has_passed)
    };
    Finding {
        onset_s: Some(axis::seconds(whole.span.0)),
        end_s: has_passed.then(|| axis::seconds(whole.span.1)),
        lost_fraction: Some(lost),
        ..claim.with(is_other_part.then(|| OTHER_PART.into())).finding(run, severity, headline)
    }
}

fn find_cause(run: &Run, change: &Change, shape: Shape, leaks: &mut Vec<Leak>) -> Claim {
    let first_in = |wanted: Stage| {
        rules::all().find_map(|rule| match rule {
            Rule::Slowdown(stage, find) if *stage == wanted => find(run, change),
            _ => None,
        })
    };
    if let Some(claim) = first_in(Stage::Starvation) {
        let also = change.has_late_rank().then(|| late_ranks::particular_cause(&change.late)).flatten();
        return claim.with(also.map(|also| format!("At the same time: {}", also.summary)));
    }
    if let Some(claim) = first_in(Stage::Throttling) {
        return claim;
    }
    let is_uneven = moving_straggler::has_become_uneven(run, change);
    let more_work = first_in(Stage::Workload);
    if !is_uneven && let Some(claim) = leaks::take_cause(run, change, shape, more_work.is_some(), leaks) {
        return slowest_call::added_to(run, change, claim);
    }
    if let Some(claim) = more_work.or_else(|| first_in(Stage::Speed)) {
        return claim;
    }
    if change.is_late_in_sum() {
        let take_turns = moving_straggler::take_turns(change);
        let confirmation = if take_turns { None } else { confirmation(&change.late) };
        return late_ranks::explain(&change.late, take_turns).with(confirmation);
    }
    let claim = if is_uneven { moving_straggler::of_uneven_work(run, change) } else { unexplained::claim(run, change) };
    slowest_call::added_to(run, change, claim)
}

fn confirmation(late: &Contrast) -> Option<String> {
    let remains = late.replayed().filter(|_| !late.run.is_oversubscribed(&late.now))?;
    let step = seconds(remains * late.now.step_s());
    Some(format!("Replayed with {} as quick as before, a step takes {step}.", late.run.name(&late.ranks)))
}

fn headline(run: &Run, slowdown: &Slowdown, has_passed: bool) -> String {
    let Slowdown { baseline, whole, own, clearest, shape } = slowdown;
    let step_s_in_fifth = |from_end: usize| {
        let length = (own.bins.len() / 5).max(1);
        let end = (own.bins.end - from_end * length).max(own.bins.start + length);
        run.window(Bins::new(end - length, end)).step_s()
    };
    let is_creep = *shape == Shape::Creep;
    let step_s = if is_creep { step_s_in_fifth(0) } else { clearest.step_s() };
    let ending = if has_passed {
        format!(", until {}", moment(whole.span.1))
    } else if is_creep && step_s > 1.03 * step_s_in_fifth(1) {
        ", and are still slowing".into()
    } else {
        String::new()
    };
    format!(
        "Steps slowed {:.1}x{} from {} ({} to {}){ending}.",
        step_s / baseline.step_s(),
        if *shape == Shape::Intermittent { " on average" } else { "" },
        moment(own.span.0),
        seconds(baseline.step_s()),
        seconds(step_s)
    )
}
