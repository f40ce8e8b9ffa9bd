//! What a change on all ranks at once may be, besides a fault: more iterations, another phase, or larger tasks.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::{Bin, Bins};
use perfmpi_analysis::window::Window;
use perfmpi_units::amount;

use super::entries::{Entry, MATERIAL};
use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::evidence::location;
use crate::run::COMPARABLE;

const OTHER_LINES: &str = "This may be another part of the program, since the steps' calls come from other lines.";
const NEW_SET_UP: &str = "This may be another phase of the program, since it made its calls for setting up again.";

/// A function that is called in no more than this share of the bins, and first at the start, is for setting up.
const RARE: f64 = 0.15;

const LARGER_TASKS: &str = "The job hands out tasks, so these may only have been larger ones.";

const ADVICE_FOR_ITERATIONS: &str =
    "Find why the inner loop runs for longer: a solver that converges more slowly, or a smaller time step.";

/// Leaves out the entries that say nothing beyond that. The change began in the bin `onset`, if it was sudden.
pub fn qualified(all: &Contrast, onset: Option<Bin>, mut entries: Vec<Entry>) -> Vec<Entry> {
    let run = all.run;
    let Some(before) = all.before() else { return entries };
    let is_of_program = |claim: &Claim| claim.cause.may_be_intended || claim.ranks.is_empty();
    let is_of_all = |claim: &Claim| claim.ranks.is_empty() || run.are_all(&claim.ranks);
    if run.progress.counts_tasks() {
        let is_of_few_workers = |claim: &Claim| !claim.ranks.is_empty() && claim.ranks.len() + 1 < all.ranks.len();
        entries.retain(|entry| !is_of_program(&entry.claim) || is_of_few_workers(&entry.claim));
        for entry in entries.iter_mut().filter(|entry| is_of_program(&entry.claim)) {
            entry.claim.is_note = true;
            entry.claim.evidence.push(LARGER_TASKS.into());
        }
        return entries;
    }
    let (mut of_job, mut others): (Vec<Entry>, _) =
        entries.into_iter().partition(|entry| is_of_program(&entry.claim) && is_of_all(&entry.claim));
    if let Some(sign) = (!of_job.is_empty()).then(|| sign_of_new_phase(all, before, onset)).flatten() {
        // Steps of another kind differ in everything, so only the largest difference is worth a word.
        let seconds = of_job.iter().map(|entry| entry.seconds).sum();
        let claim = of_job.remove(0).claim;
        others
            .push(Entry::new(Claim { is_note: true, summary: format!("{sign} {}", claim.summary), ..claim }, seconds));
        return others;
    }
    others.extend(of_job.into_iter().map(|entry| Entry { claim: with_iterations(all, before, entry.claim), ..entry }));
    others
}

fn sign_of_new_phase(all: &Contrast, before: &Window, onset: Option<Bin>) -> Option<&'static str> {
    let run = all.run;
    let sets_up_at = |onset: Bin, calls: &[f64]| {
        let bins: Vec<Bin> = run.history.axis.all_bins().filter(|&bin| calls[bin] > 0.0).collect();
        let is_rare = bins.len() as f64 <= RARE * calls.len() as f64;
        let is_at_start = bins.first().is_some_and(|&first| first <= run.progress.active.start);
        is_rare && is_at_start && bins.iter().any(|&bin| Bins::new(onset - 1, onset + 2).contains(bin))
    };
    if location::marker_has_moved(run, before, all.now) {
        return Some(OTHER_LINES);
    }
    let mut collectives = run.history.functions.iter().filter(|(function, _)| run.job.is_collective(**function));
    onset.is_some_and(|onset| collectives.any(|(_, it)| sets_up_at(onset, &it.calls))).then_some(NEW_SET_UP)
}

/// Where the collectives in a step have grown as the step has, an inner loop runs more often at its old pace.
fn with_iterations(all: &Contrast, before: &Window, claim: Claim) -> Claim {
    let run = all.run;
    let collectives = |window: &Window| {
        let functions = run.history.functions.iter().filter(|(function, _)| run.job.is_collective(**function));
        let calls: f64 = functions.map(|(_, counters)| window.sum(|bin| counters.calls[bin])).sum();
        calls / window.steps / all.ranks.len() as f64
    };
    let (now, earlier) = (collectives(all.now), collectives(before));
    let growth = all.now.step_s() / before.step_s();
    let explains = now / earlier - 1.0 >= COMPARABLE * (growth - 1.0) && now / earlier >= 1.0 + MATERIAL;
    if !explains || all.extra(Calls::Outside) <= 0.0 {
        return claim;
    }
    let summary = format!(
        "Each step has more inner iterations: {} collective calls, against {} before. {}",
        amount(now),
        amount(earlier),
        claim.summary
    );
    let claim = claim.measuring([("collectives_before", earlier), ("collectives", now)]);
    Claim { summary, advice: ADVICE_FOR_ITERATIONS.into(), ..claim }
}
