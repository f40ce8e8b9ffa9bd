//! The memory in use on a GPU keeps rising, and the job will run out of it.
//!
//! A cache that fills and then stays level is not reported.
//!
//! ## What to do
//!
//! Look for a list that keeps tensors. Store `loss.item()` or `loss.detach()`, and not `loss`. Evaluate under
//! `torch.no_grad()`. If shapes change between steps, try `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`.
//!
//! ## How it is detected
//!
//! The driver's figure rises through the steps as in `memory_growth`, by 200 MB and a tenth at least, and is still rising at the end. An
//! allocator's cache that fills and then stays level is no finding. Nor is a GPU on which the number of other processes has risen.
//! It is a note if the rest of the memory lasts for more than a week.

use perfmpi_analysis::history::machines::OfGpu;
use perfmpi_analysis::ids::{Bins, GpuId, Rank};
use perfmpi_units::{seconds, size};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Leak};
use crate::evidence::growth::Growth;
use crate::evidence::rising::{self, Rising};
use crate::finding::Severity;
use crate::rule::Rule;
use crate::rules::memory_growth::{FAR_AWAY_S, MIN_SHARE};
use crate::run::{COMPARABLE, Run};

pub static CAUSE: Cause = Cause {
    comes_with_start_up: true,
    ..Cause::new("gpu_memory_growth", EvidencePlot::new("gpu", Measure::Track("gpu_memory")))
};

pub const RULES: &[Rule] = &[Rule::Leak(find)];

/// CUDA's libraries take less than this for the kernels and workspaces that they load late.
const MIN_BYTES: f64 = 2e8;

const ADVICE: &str =
    "Look for a list that keeps tensors. Store loss.item() or loss.detach(), and evaluate under torch.no_grad().";

fn find(run: &Run) -> Option<Leak> {
    let bins = rising::before_clean_up(run);
    let levels = |gpu, level| rising::levels(run, |bin| run.gpu_level(gpu, level, Bins::only(bin)));
    let gain = |gpu: GpuId, level| {
        let levels = levels(gpu, level);
        levels[bins.indices()].last().zip(levels.get(bins.start.index())).map_or(0.0, |(last, first)| last - first)
    };
    let fastest_rising = |rank: Rank| {
        let own = run.gpus_of(rank).into_iter().filter(|&gpu| gain(gpu, OfGpu::Strangers) < COMPARABLE);
        own.max_by(|&a, &b| gain(a, OfGpu::Memory).total_cmp(&gain(b, OfGpu::Memory)))
    };
    let held =
        |rank| fastest_rising(rank).map_or_else(|| vec![0.0; run.history.axis.bins], |gpu| levels(gpu, OfGpu::Memory));
    let matters = |_, growth: &Growth| growth.amount() >= MIN_BYTES.max(MIN_SHARE * growth.from);
    let rising = Rising::find(run, bins, held, matters)?;

    let gpu = fastest_rising(rising.worst_rank())?;
    let worst = rising.worst();
    let rate = rising.per_second(&worst);
    let summary = format!(
        "The memory in use on {}, held by {}, has grown from {} to {}, and still rises by {} a second.",
        run.name_gpus(&[gpu]),
        run.name(run.possible_holders(gpu)),
        size(worst.from),
        size(worst.to),
        size(rate)
    );
    let left_bytes = run.gpu(gpu).memory_bytes.map(|total| (total as f64 - worst.to).max(0.0));
    let projection =
        left_bytes.map(|left| format!("At that rate, the {} left last {}.", size(left), seconds(left / rate)));
    let leak = rising
        .leak("GPU memory has been growing", Claim::new(&CAUSE, &rising.ranks(), summary, ADVICE).with(projection));
    let is_near = left_bytes.is_none_or(|left| left / rate < FAR_AWAY_S.max(run.job.duration_s()));
    Some(Leak { severity: if is_near { Severity::Warning } else { Severity::Note }, ..leak })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALWAYS, TestRun};

    #[test]
    fn memory_that_keeps_rising_is_a_leak_and_a_cache_that_has_filled_is_not() {
        let causes = |until_s: usize| {
            let mut run = TestRun::new(2);
            run.gpus_held_by(&[&[0], &[1]]).gpu(1, OfGpu::MemoryRead, ALWAYS, 1.0);
            for second in 0..40 {
                run.gpu(1, OfGpu::Memory, second..second + 1, 1e9 + 1e8 * second.min(until_s) as f64);
            }
            run.causes()
        };
        assert_eq!(causes(40), ["gpu_memory_growth on [1]"]);
        assert!(causes(10).is_empty());
    }
}
