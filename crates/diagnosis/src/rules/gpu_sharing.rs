//! Several ranks use the same GPU, while another on that host is free.
//!
//! This may not be seen inside a container.
//!
//! ## What to do
//!
//! Choose the device by the rank's number on its node, or give each rank its own `CUDA_VISIBLE_DEVICES`. Choose it before the
//! first CUDA call, which otherwise goes to GPU 0.
//!
//! ## How it is detected
//!
//! Two or more ranks work on one GPU, and another GPU of the host is busy for less than 5 % of the time. It is the
//! cause of a slowdown if that other GPU was in use before. It needs the driver's list of processes, which a container may hide.
//! A rank that also holds a busy GPU with fewer ranks on it is taken to work there, with only an idle context here.

use perfmpi_analysis::history::machines::OfGpu;
use perfmpi_analysis::ids::GpuId;
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::evidence::gpus;
use crate::rule::{Gain, Rule};
use crate::run::{Run, is_among};

pub static CAUSE: Cause = Cause {
    condition: "Ranks have crowded on one GPU",
    ..Cause::new("gpu_sharing", EvidencePlot::new("gpu", Measure::Track("gpu_utilisation")))
};

pub const RULES: &[Rule] =
    &[Rule::Gain(gpus::MAY_WAIT, of_slowdown), Rule::FromTheStart(|run, window| find(run, window, None))];

const ADVICE: &str =
    "Give each rank a GPU of its own: choose the device by the rank on the node, or set CUDA_VISIBLE_DEVICES for each.";

/// A rank may hold a context on a GPU that it does not use.
fn is_free(run: &Run, gpu: GpuId, now: &Window) -> bool {
    match run.gpu_level(gpu, OfGpu::Utilisation, now.bins) {
        Some(busy) => busy < gpus::IDLE / 2.0,
        None => !run.gpu(gpu).is_held,
    }
}

/// The free GPUs of the same host. With `before`, only those that were in use then.
fn free_beside(run: &Run, gpu: GpuId, now: &Window, before: Option<&Window>) -> Vec<GpuId> {
    run.gpus_where(|id| {
        let other = run.gpu(id);
        let is_available = id != gpu && other.host == run.gpu(gpu).host && other.takes_work && !other.is_shared;
        let was_in_use = || before.is_none_or(|before| run.gpu_share(id, OfGpu::Utilisation, before) >= gpus::IDLE);
        is_available && is_free(run, id, now) && was_in_use()
    })
}

fn of_slowdown(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let Condition { claim, saving } = find(contrast.run, contrast.now, Some(contrast.before()?))?;
    let is_theirs = contrast.ranks.iter().any(|&rank| is_among(rank, &claim.ranks));
    is_theirs.then(|| Claim { explains_s: saving.map(|saving| saving * contrast.now.step_s()), ..claim })
}

/// The saving is that of spreading the ranks, if all their time is spent waiting for the GPU.
fn find(run: &Run, now: &Window, before: Option<&Window>) -> Option<Condition> {
    let shared = run.gpus_where(|gpu| {
        run.users(gpu, now).len() > 1 && !is_free(run, gpu, now) && !free_beside(run, gpu, now, before).is_empty()
    });
    let first = *shared.first()?;
    let ranks = run.ranks_where(|rank| shared.iter().any(|&gpu| run.users(gpu, now).contains(&rank)));
    let free = free_beside(run, first, now, before);
    let subject = run.subject(&ranks, ["uses", "share"]);
    let summary = format!("{subject} {}, while {} stands idle.", run.name_gpus(&shared), run.name_gpus(&free));
    let busy = run.gpu_level(first, OfGpu::Utilisation, now.bins);
    let evidence = busy.map(|busy| format!("{} is busy for {} of the time.", run.name_gpus(&[first]), percent(busy)));
    let spread_over = (free.len() + 1).min(run.users(first, now).len()) as f64;
    Some(Condition {
        claim: Claim::new(&CAUSE, &ranks, summary, ADVICE).with(evidence),
        saving: busy.map(|busy| busy * (1.0 - 1.0 / spread_over)),
    })
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{ALWAYS, TestRun};

    #[test]
    fn sharing_is_a_fault_only_beside_a_free_gpu() {
        let causes = |other_busy| {
            let mut run = TestRun::new(2);
            run.gpus_held_by(&[&[0, 1], &[]]).gpu(1, OfGpu::Utilisation, ALWAYS, other_busy);
            run.causes()
        };
        assert_eq!(causes(0.0), ["gpu_sharing on [0, 1]"]);
        assert!(causes(0.8).is_empty());
    }

    #[test]
    fn an_idle_context_beside_a_ranks_own_gpu_is_no_sharing() {
        let mut run = TestRun::new(4);
        run.gpus_held_by(&[&[0, 1, 2, 3], &[1], &[2], &[3], &[]]).gpu(4, OfGpu::Utilisation, ALWAYS, 0.0);
        assert!(run.causes().is_empty());
    }
}
