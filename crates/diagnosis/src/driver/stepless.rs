//! A job without steps has no pace to judge, but the loss of its cores still shows, and can be dated.

use perfmpi_analysis::changes::{self, Slowdown};
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Bin;
use perfmpi_analysis::states::State;
use perfmpi_units::percent;

use super::entries;
use super::severity::{self, Circumstances};
use crate::contrast::{Contrast, Past, Typical};
use crate::finding::{Finding, Severity};
use crate::phrases::moment;
use crate::run::{Run, max};

/// The share of its time that the worst-served rank may use stands for the pace, as if a bin had so many steps at best.
const STEPS_IN_BIN: f64 = 100.0;

pub fn losses_of_cores(run: &Run) -> Vec<Slowdown> {
    let axis = &run.history.axis;
    let denied = |bin: Bin| {
        let of_rank =
            |rank| run.history.usage.get(rank, Usage::RunDelay, bin) / run.history.usage.get(rank, Usage::Sampled, bin);
        max(run.ranks().map(of_rank)).min(1.0)
    };
    let pace: Vec<f64> = axis.all_bins().map(|bin| STEPS_IN_BIN * (1.0 - denied(bin))).collect();
    changes::find(axis, &pace, axis.whole(), false).slowdowns
}

pub fn explain(run: &Run, slowdown: &Slowdown) -> Vec<Finding> {
    let Slowdown { baseline, whole, clearest, .. } = slowdown;
    let past = Past::new(run, baseline.clone(), None, clearest);
    let all = Contrast { run, ranks: run.all_ranks(), now: clearest, typical: Typical::Past(&past) };
    let gain_s = clearest.step_s() - baseline.step_s();
    let has_passed = whole.bins.end < run.history.axis.whole().end;
    let lost = (slowdown.lost_s() / run.job.duration_s()).clamp(0.0, 1.0);
    let circumstances = Circumstances { slowdown, lost, factor: clearest.step_s() / baseline.step_s(), has_passed };
    let until = if has_passed { format!(", until {}", moment(whole.span.1)) } else { String::new() };
    let headline = format!(
        "Ranks lost {} of their time on a core from {}{until}.",
        percent(gain_s / clearest.step_s()),
        moment(whole.span.0)
    );
    let finding = |entry: entries::Entry| {
        // What that did to the job's progress is not known.
        let severity = severity::of_slowdown(run, &entry.claim, &circumstances).min(Severity::Warning);
        Finding {
            onset_s: Some(run.start_s(whole.bins.start)),
            end_s: has_passed.then(|| run.start_s(whole.bins.end)),
            lost_fraction: Some(lost),
            ..entry.claim.finding(run, severity, headline.clone())
        }
    };
    entries::ask(&all, State::WithoutCore, gain_s, entries::MATERIAL * gain_s).into_iter().map(finding).collect()
}
