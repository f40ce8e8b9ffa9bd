//! Why some ranks spend extra time outside MPI.

use perfmpi_analysis::counters::Calls;
use perfmpi_units::percent;

use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::evidence::location;
use crate::rule::Rule;
use crate::rules::{self, compute, moving_straggler, off_cpu};
use crate::run::is_among;

/// `take_turns` says that a different one of the ranks is late each time.
pub fn explain(contrast: &Contrast, take_turns: bool) -> Claim {
    let other_than_work = particular_cause(contrast)
        .or_else(|| take_turns.then(|| moving_straggler::claim(contrast)))
        .or_else(|| off_cpu::find(contrast, contrast.excess_s()));
    let claim = match other_than_work {
        Some(claim) => claim.with([contrast.time_outside()]),
        None => compute::claim(contrast),
    };
    location::located(contrast, claim.with(waiting_of_others(contrast)))
}

/// A cause that leaves evidence of its own, whatever else goes on.
pub fn particular_cause(contrast: &Contrast) -> Option<Claim> {
    rules::all().find_map(|rule| match rule {
        Rule::LateRanks(find) => find(contrast, contrast.excess_s()),
        _ => None,
    })
}

fn waiting_of_others(contrast: &Contrast) -> Option<String> {
    let run = contrast.run;
    let others = run.ranks_where(|rank| !is_among(rank, &contrast.ranks));
    let blame = run.blame(&contrast.now);
    let share: f64 = contrast.ranks.iter().map(|&rank| blame[rank]).sum();
    (!others.is_empty() && share > 0.0).then(|| {
        format!(
            "The others are in MPI for {} of the time, and {} of their waiting leads back to {}.",
            percent(run.mean_per_second(&others, Calls::Mpi, &contrast.now).min(1.0)),
            percent(share),
            run.name(&contrast.ranks)
        )
    })
}
