//! The GPU of these ranks has more to do than before, or than the other GPUs.
//!
//! With several ranks, this needs [`PERFMPI_NCCL=kernels`](../training.md#nccl). A faulty GPU looks the same, so the
//! evidence lists its errors.
//!
//! ## What to do
//!
//! `where` is the line that waits, not the one that made the work. Look for longer sequences or larger batches on these ranks, and for a part of the
//! model that has been switched on. `PERFMPI_CUDA=kernels` shows which kernels have grown.
//!
//! ## How it is detected
//!
//! The ranks wait for longer in CUDA's synchronising calls, while no collective runs on their GPU. A host that never calls those waits for
//! room to launch its kernels, which looks like work. So its time counts too if its GPU is busy for 90 % of the time, up to what
//! that GPU's busy time has gained. A slower clock is `gpu_throttle`, and another job is `gpu_contention`.
//!
//! A faulty GPU looks the same. So its errors and a degraded PCIe link are added as evidence, if they are new or the
//! other GPUs lack them.
//!
//! With several ranks, it needs NCCL's kernel events. Without those, a rank that waits for its own GPU cannot be told
//! from one that waits for another's.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::Execution;
use perfmpi_units::{percent, seconds};

use crate::cause::{Cause, EvidencePlot};
use crate::claim::Claim;
use crate::contrast::{Contrast, Typical};
use crate::evidence::gpu_health::{self, Baseline};
use crate::evidence::gpus::SATURATED;
use crate::rule::{Gain, Rule};
use crate::run::{Run, mean};

pub static CAUSE: Cause = Cause {
    condition: "The GPUs have been out of balance",
    is_general: true,
    may_be_intended: true,
    ..Cause::new("gpu_work", EvidencePlot::OWN_TIME)
};

pub const RULES: &[Rule] = &[
    Rule::Gain(&[State::WaitingForDevice], of_waits),
    Rule::Gain(&[State::Working, State::WaitingForHelper], of_blocked_launches),
];

const ADVICE: &str =
    "Look for longer sequences or larger batches on these ranks, and batch inputs of like size together.";

fn of_waits(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    if matches!(contrast.typical, Typical::Nothing) || may_wait_for_others(contrast.run) {
        return None;
    }
    let subject = contrast.subject(["waits for its GPU", "wait for their GPUs"]);
    let summary = format!("{subject} for {}.", contrast.compare_states(&[State::WaitingForDevice]));
    Some(claim(contrast, summary))
}

fn of_blocked_launches(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, ranks) = (contrast.run, &contrast.ranks[..]);
    let typical_s = match contrast.typical {
        Typical::Past(past) => busy_s(run, ranks, &past.window)?,
        Typical::Peers(peers) => busy_s(run, peers, contrast.now)?,
        Typical::Nothing => return None,
    };
    let now_s = busy_s(run, ranks, contrast.now)?;
    // A GPU that other ranks keep busy says nothing of this one.
    let is_its_own = |rank| run.gpus_of(rank).iter().all(|&gpu| run.possible_holders(gpu) == [rank]);
    let sets_the_pace = |&rank: &Rank| run.gpu_busy(rank, contrast.now) >= Some(SATURATED) && is_its_own(rank);
    let whose = if ranks.len() == 1 { "GPU" } else { "GPUs" };
    let summary = format!(
        "The {whose} of {} computed for {} {}, against {}.",
        run.name(ranks),
        seconds(now_s),
        run.each_step(),
        seconds(typical_s)
    );
    let explained_s = now_s - typical_s - contrast.extra(Calls::OnDevice).max(0.0);
    (ranks.iter().all(sets_the_pace) && !may_wait_for_others(run))
        .then(|| claim(contrast, summary).explaining(explained_s))
}

/// Without their times, NCCL's kernels look like the GPU's own work.
fn may_wait_for_others(run: &Run) -> bool {
    run.job.has_execution(Execution::BehindGpu) && run.ranks().len() > 1
}

/// In each step, without NCCL's kernels.
fn busy_s(run: &Run, ranks: &[Rank], window: &Window) -> Option<f64> {
    let of_rank = |&rank: &Rank| {
        Some(run.gpu_busy(rank, window)? * window.step_s() - run.per_step(rank, Calls::Offloaded, window))
    };
    ranks.iter().map(of_rank).collect::<Option<Vec<f64>>>().map(mean)
}

fn claim(contrast: &Contrast, summary: String) -> Claim {
    let busy = contrast.ranks.first().and_then(|&rank| contrast.run.gpu_busy(rank, contrast.now));
    let busy = busy.map(|busy| format!("A kernel is running for {} of the time.", percent(busy)));
    let claim = Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE).with(busy);
    let run = contrast.run;
    let baseline = match contrast.typical {
        Typical::Past(past) => Baseline::Before(&past.window),
        Typical::Peers(peers) => Baseline::Others(run.gpus_of_any(peers)),
        Typical::Nothing => return claim,
    };
    gpu_health::added_to(claim, run, &run.gpus_of_any(&contrast.ranks), contrast.now, baseline)
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::history::machines::OfGpu;

    use super::*;
    use crate::testing::{AFTER, ALWAYS, TestRun};

    #[test]
    fn a_wait_for_the_gpu_is_its_work_unless_a_collective_runs_there() {
        let mut run = TestRun::with_late_rank();
        run.calls(1, Calls::OnDevice, AFTER, 0.5);
        run.calls(0, Calls::OnDevice, AFTER, 0.5).calls(0, Calls::Offloaded, AFTER, 0.5);
        assert_eq!(run.causes(), ["gpu_work on [1]"]);
    }

    #[test]
    fn a_host_that_never_waits_is_held_up_only_by_a_saturated_gpu() {
        let causes = |busy| {
            let mut run = TestRun::with_late_rank();
            run.gpus_held_by(&[&[0], &[1], &[2], &[3]]).gpu(1, OfGpu::Utilisation, ALWAYS, busy);
            run.causes()
        };
        assert_eq!(causes(0.99), ["gpu_work on [1]"]);
        assert_eq!(causes(0.4), ["compute on [1]"]);
    }
}
