//! Turns each slowdown, and each kind of recurring stall, into findings with a price and a severity.

use perfmpi_analysis::axis;
use perfmpi_analysis::changes::{Shape, Slowdown, Stalls};
use perfmpi_analysis::ids::Bins;
use perfmpi_analysis::window::Window;
use perfmpi_units::seconds;

use super::entries::{Entry, MATERIAL};
use super::severity::{self, Circumstances};
use super::{account, whole_job};
use crate::claim::Leak;
use crate::contrast::{Contrast, Past, Typical};
use crate::finding::Finding;
use crate::phrases::{capitalised, factor, moment};
use crate::run::Run;

/// A brief slowdown whose steps take so many times as long is a pause.
const PAUSE: f64 = 2.0;

/// Creep is judged by the last of so many parts, and goes on if that is slower than the one before.
const PARTS_OF_CREEP: usize = 5;

/// Marks those of `leaks` that turn out to be a cause of the slowdown.
pub fn explain(run: &Run, slowdown: &Slowdown, leaks: &mut [Leak]) -> Vec<Finding> {
    let Slowdown { baseline, whole, own, clearest, shape, .. } = slowdown;
    let on_the_way = (*shape == Shape::Creep).then(|| run.window(Bins::new(own.bins.start, clearest.bins.start)));
    let past = Past::new(run, baseline.clone(), on_the_way, clearest);
    let all = Contrast { run, ranks: run.all_ranks(), now: clearest, typical: Typical::Past(&past) };
    let gain_s = clearest.step_s() - baseline.step_s();
    let has_passed = whole.bins.end < run.steady.bins.end;
    let is_pause = slowdown.is_brief && clearest.step_s() >= PAUSE * baseline.step_s();
    let headline = if is_pause {
        format!("The {} paused from {} to {}.", run.steps_or_tasks(), moment(whole.span.0), moment(whole.span.1))
    } else {
        headline(run, slowdown, has_passed)
    };

    let finding = |Entry { claim, seconds, .. }: Entry| {
        let lost = (slowdown.lost_s() * seconds / gain_s / run.job.duration_s()).clamp(0.0, 1.0);
        let circumstances = Circumstances { slowdown, lost, factor: 1.0 + seconds / baseline.step_s(), has_passed };
        let severity = severity::of_slowdown(run, &claim, &circumstances);
        let claim = claim.measuring(step_times(baseline, clearest));
        Finding {
            onset_s: Some(axis::seconds(whole.span.0)),
            end_s: has_passed.then(|| axis::seconds(whole.span.1)),
            lost_fraction: Some(lost),
            ..claim.finding(run, severity, headline.clone())
        }
    };
    let onset = (*shape == Shape::Sudden).then_some(whole.bins.start);
    whole_job::qualified(&all, onset, account::of_change(&all, gain_s, leaks)).into_iter().map(finding).collect()
}

pub fn explain_stalls(run: &Run, stalls: &Stalls) -> Vec<Finding> {
    let Stalls { count, is_even, during, calm } = stalls;
    let past = Past::new(run, calm.clone(), None, during);
    let all = Contrast { run, ranks: run.all_ranks(), now: during, typical: Typical::Past(&past) };
    let gain_s = during.step_s() - calm.step_s();
    let headline = format!(
        "The {} have stalled {count} times since {}{}, for {} in all.",
        run.steps_or_tasks(),
        run.since(None),
        if *is_even { ", at even intervals" } else { "" },
        seconds(stalls.lost_s())
    );
    let finding = |Entry { claim, seconds, .. }: Entry| {
        let lost = (stalls.lost_s() * seconds / gain_s / run.job.duration_s()).clamp(0.0, 1.0);
        let severity = severity::of_stalls(run, &claim, lost, *is_even);
        let claim = claim.measuring(step_times(calm, during)).measuring([("stalls", *count as f64)]);
        let claim = claim.with(["These figures compare the steps around the stalls with the calm ones.".into()]);
        Finding { lost_fraction: Some(lost), ..claim.finding(run, severity, headline.clone()) }
    };
    whole_job::qualified(&all, None, account::of_change(&all, gain_s, &mut [])).into_iter().map(finding).collect()
}

fn step_times(before: &Window, now: &Window) -> [(&'static str, f64); 2] {
    [("step_before_s", before.step_s()), ("step_s", now.step_s())]
}

fn headline(run: &Run, slowdown: &Slowdown, has_passed: bool) -> String {
    let Slowdown { baseline, whole, own, clearest, shape, .. } = slowdown;
    let step_s_in_part = |from_end: usize| {
        let length = (own.bins.len() / PARTS_OF_CREEP).max(1);
        let end = (own.bins.end - from_end * length).max(own.bins.start + length);
        let part = Bins::new(end - length, end);
        let bins = own.each_bin().filter(|&bin| part.contains(bin));
        Window::of_bins(&run.history.axis, &run.progress.by_bin, bins).step_s()
    };
    let is_creep = *shape == Shape::Creep;
    let step_s = if is_creep { step_s_in_part(0).max(clearest.step_s()) } else { clearest.step_s() };
    let last_rise = (step_s - step_s_in_part(1)) / (step_s - baseline.step_s());
    let ending = if has_passed {
        format!(", until {}", moment(whole.span.1))
    } else if is_creep && last_rise * PARTS_OF_CREEP as f64 >= MATERIAL {
        ", and are still slowing".into()
    } else {
        String::new()
    };
    format!(
        "{} slowed {}{} from {} ({} to {}){ending}.",
        capitalised(run.steps_or_tasks()),
        factor(step_s / baseline.step_s()),
        if *shape == Shape::Intermittent { " on average" } else { "" },
        moment(own.span.0),
        seconds(baseline.step_s()),
        seconds(step_s)
    )
}
