//! The ranks hold a GPU and hardly use it.
//!
//! The finding has no cost, because perfmpi does not know what the GPU could do.
//!
//! ## What to do
//!
//! Check that the model and the data are on the GPU, and that the loader keeps up. If the rank needs no GPU, give it back.
//!
//! ## How it is detected
//!
//! Over at least three seconds of steps, a GPU that a rank holds runs kernels for less than 10 % of the time, and the rank has no busier one. A GPU that falls
//! idle only while its rank waits out a slowdown is not reported. No `lost_fraction` is given, since what the GPU could do is
//! not known.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::machines::OfGpu;
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::evidence::gpus;
use crate::rule::Rule;
use crate::run::{Run, mean};

pub static CAUSE: Cause = Cause {
    condition: "A GPU has been mostly idle",
    ..Cause::new("gpu_idle", EvidencePlot::new("gpu", Measure::Track("gpu_utilisation")))
};

pub const RULES: &[Rule] = &[Rule::FromTheStart(find)];

/// The driver's figures cover up to a second each.
const MIN_WINDOW_S: f64 = 3.0;

const ADVICE: &str = "Check that the model and the data are on the GPU, and that the loader keeps up. If it is not needed, give it back.";

fn find(run: &Run, window: &Window) -> Option<Condition> {
    let busy = |gpu| run.gpu_level(gpu, OfGpu::Utilisation, window.bins);
    let idle =
        run.gpus_where(|gpu| busy(gpu).is_some_and(|busy| busy < gpus::IDLE) && !run.users(gpu, window).is_empty());
    let ranks = run.ranks_where(|rank| idle.iter().any(|&gpu| run.users(gpu, window).contains(&rank)));
    if ranks.is_empty() || window.seconds < MIN_WINDOW_S {
        return None;
    }
    let summary = format!(
        "{} {}, busy for only {} of the time.",
        run.subject(&ranks, ["holds", "hold"]),
        run.name_gpus(&idle),
        percent(mean(idle.iter().filter_map(|&gpu| busy(gpu))))
    );
    let in_mpi = percent(run.mean_per_second(&ranks, Calls::Mpi, window).min(1.0));
    let in_mpi =
        run.job.communicates().then(|| format!("Those ranks are in {} for {in_mpi} of the time.", run.job.library()));
    Some(Condition { claim: Claim::new(&CAUSE, &ranks, summary, ADVICE).with(in_mpi), saving: None })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{ALWAYS, TestRun};

    #[test]
    fn only_an_idle_gpu_that_a_rank_holds_counts() {
        let mut run = TestRun::new(2);
        run.gpus_held_by(&[&[0], &[1], &[]]);
        run.gpu(1, OfGpu::Utilisation, ALWAYS, 0.02).gpu(2, OfGpu::Utilisation, ALWAYS, 0.0);
        assert_eq!(run.causes(), ["gpu_idle on [1]"]);
    }
}
