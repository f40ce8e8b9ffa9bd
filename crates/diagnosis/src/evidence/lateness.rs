//! What the rules for late ranks have in common.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::steps::Window;

use crate::claim::{Claim, Condition};
use crate::contrast::Contrast;
use crate::evidence::location;
use crate::run::Run;

/// A cause accounts for at least this share of the extra time.
pub const MIN_SHARE: f64 = 0.4;

/// The ranks that have much of an amount.
pub fn most_affected(run: &Run, amount: Usage, window: &Window) -> Vec<Rank> {
    run.top_ranks(|rank| run.per_second(rank, amount, window), 0.25)
}

/// What holds up every rank alike makes none of them late. So `rule` is asked about all the time that goes to `amount`,
/// if that is at least `min_share` of the window.
pub fn on_all_ranks(
    run: &Run,
    window: &Window,
    amount: Usage,
    min_share: f64,
    rule: fn(&Contrast, f64) -> Option<Claim>,
) -> Option<Condition> {
    let contrast = Contrast::alone(run, most_affected(run, amount, window), window);
    let share = run.mean_per_second(&contrast.ranks, amount, window);
    let claim = (share >= min_share).then(|| rule(&contrast, share * window.step_s()))??;
    Some(Condition { claim: location::located(&contrast, claim), saving: Some(share.min(1.0)) })
}
