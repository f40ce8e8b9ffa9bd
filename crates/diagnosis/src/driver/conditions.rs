//! Conditions that hold from the start. They are judged on the steps before anything slowed.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::steps::Window;

use super::late_ranks;
use crate::claim::Condition;
use crate::contrast::{Contrast, Typical};
use crate::evidence::cores;
use crate::finding::{Finding, Severity};
use crate::rule::{Resource, Rule};
use crate::rules::{self, cpu_contention, off_cpu};
use crate::run::{Run, max};

const MIN_BASELINE_S: f64 = 0.5;

/// Shares of the time that a fix must save, for a finding and for a warning.
const MIN_SAVING: f64 = 0.05;
const WARNING_SAVING: f64 = 0.15;

/// A late rank is outside MPI so many times as long as the median one. Scheduling alone sets ranks without cores apart.
const LATE: f64 = 1.2;
const LATE_IF_OVERSUBSCRIBED: f64 = 1.5;

/// The late ranks have caused at least this share of the waiting.
const MIN_BLAME: f64 = 0.4;

pub fn find(run: &Run, baseline: &Window) -> Vec<Finding> {
    if baseline.seconds < MIN_BASELINE_S {
        return Vec::new();
    }
    let first_for = |wanted: Resource| {
        rules::all().find_map(|rule| match rule {
            Rule::FromTheStart(resource, find) if *resource == wanted => find(run, baseline),
            _ => None,
        })
    };
    let of_cores = first_for(Resource::Cores);
    let starved =
        of_cores.as_ref().map(|it| &it.claim.ranks[..]).filter(|ranks| !run.are_all(ranks)).unwrap_or_default();
    let is_only_starved = |condition: &Condition| condition.claim.ranks.iter().all(|rank| starved.contains(rank));
    let of_code = imbalance(run, baseline).filter(|it| !is_only_starved(it)).or_else(|| first_for(Resource::Code));

    let conditions = [of_cores, first_for(Resource::Gpus), of_code].into_iter().flatten();
    let matters = |condition: &Condition| condition.saving.is_none_or(|saving| saving >= MIN_SAVING);
    conditions.filter(matters).map(|condition| finding(run, baseline, condition)).collect()
}

fn finding(run: &Run, baseline: &Window, Condition { claim, saving }: Condition) -> Finding {
    // A saving in each step holds for the slowed steps too, but not for start-up.
    let share_of_run = (run.steady.steps * baseline.step_s()).min(run.steady.seconds) / run.job.duration_s();
    let is_guess = claim.is_note || (*claim.cause == off_cpu::CAUSE && run.are_all(&claim.ranks));
    let is_costly = saving.is_none_or(|saving| saving >= WARNING_SAVING);
    let severity = if is_costly && !is_guess { Severity::Warning } else { Severity::Note };
    let headline = format!("{} since {}.", claim.cause.condition, run.since(None));
    let lost_fraction = saving.map(|saving| (saving * share_of_run).clamp(0.0, 1.0));
    Finding { lost_fraction, ..claim.finding(run, severity, headline) }
}

/// Ranks that are outside MPI for longer than their peers, and hold those up.
fn imbalance(run: &Run, baseline: &Window) -> Option<Condition> {
    let polls = |rank| run.per_step(rank, Calls::EmptyPolls, baseline);
    let fewest_polls = run.ranks().map(polls).fold(f64::MAX, f64::min);
    // A rank that polls far more than another is waiting, so its time outside MPI is no measure of its work.
    let is_waiting = |rank| polls(rank) >= 2.0 * fewest_polls + 2.0;
    let outside_s = |rank| run.per_step(rank, Calls::Outside, baseline);
    let median_s = median(run.ranks().map(outside_s).collect());
    let late_from_s = median_s * if run.is_oversubscribed(baseline) { LATE_IF_OVERSUBSCRIBED } else { LATE };
    let is_late = |rank| outside_s(rank) >= late_from_s && !is_waiting(rank);

    let ranks = run.top_ranks(|rank| if is_late(rank) { outside_s(rank) - median_s } else { 0.0 }, 0.5);
    let peers = run.ranks_where(|rank| outside_s(rank) < late_from_s);
    let blame = run.blame(baseline);
    if peers.is_empty() || ranks.iter().map(|&rank| blame[rank]).sum::<f64>() < MIN_BLAME {
        return None;
    }
    let contrast = Contrast { run, ranks, now: *baseline, typical: Typical::Peers(peers) };
    let is_suspect = |rank: Rank| contrast.ranks.contains(&rank);

    let latest_s = max(contrast.ranks.iter().map(|&rank| outside_s(rank)));
    let next_s = max(run.ranks().filter(|&rank| !is_suspect(rank) && !is_waiting(rank)).map(outside_s));
    let by_counters = (latest_s - next_s.max(median_s)) / baseline.step_s();
    let saving = contrast.replayed().map_or(by_counters, |remains| 1.0 - remains);
    let work = |rank| if is_suspect(rank) { contrast.typical(Calls::Outside) / outside_s(rank) } else { 1.0 };
    let claim = cpu_contention::slow_processor(&contrast, contrast.growth())
        .unwrap_or_else(|| late_ranks::explain(&contrast, false));
    Some(Condition { claim, saving: Some(saving.min(cores::max_saving(run, baseline, work))) })
}

/// The lower of two.
fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2]
}
