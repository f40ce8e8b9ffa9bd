//! How well the job fills its GPUs, and why they wait.

mod idle;
mod metrics;
mod result;
mod start_up;

use anyhow::Result;

use self::metrics::{ACTIVITIES, ARITHMETIC, Readings};
pub use self::metrics::{DRAM, SM_ACTIVITY, UTILISATION};
pub use self::result::{GpuUse, Grade, Idle, Saturation, Verdict};
pub use self::start_up::IDLE;
use crate::axis::seconds;
use crate::history::History;
use crate::scope::Scope;
use crate::series::Metric;
use crate::totals::Gpu;

/// GSSR's: up to the first is poor, up to the second to be improved, and up to the third acceptable.
const UTILISATION_LIMITS: [f64; 3] = [0.25, 0.5, 0.75];
const ARITHMETIC_LIMITS: [f64; 3] = [1.0 / 16.0, 1.0 / 8.0, 1.0 / 4.0];

const ARITHMETIC_MEANING: &str = "Tensor, FP64, FP32 and FP16 activity, added up.";

fn verdict(title: &'static str, meaning: &'static str, mean: Option<f64>, limits: [f64; 3]) -> Verdict {
    // A mean of readings that all lie on a limit must not pass it by rounding.
    let passed = |mean: f64| limits.iter().filter(|&&limit| mean > limit + 1e-9).count();
    Verdict { title, meaning, mean, grade: mean.map(|mean| Grade::ALL[passed(mean)]), limits }
}

fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let values: Vec<f64> = values.flatten().collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// With their utilisation. One that was lost or let go early says nothing of how the work was shared.
pub fn comparable(gpus: &[GpuUse]) -> impl Iterator<Item = (f64, &GpuUse)> {
    let longest_s = gpus.iter().map(|gpu| gpu.sampled_s).fold(0.0, f64::max);
    gpus.iter().filter(move |gpu| gpu.sampled_s >= longest_s / 2.0).filter_map(|gpu| Some((gpu.utilisation?, gpu)))
}

/// `None` unless some GPU is the job's, or for a trace with neither kernels nor metrics.
pub fn read(scope: &Scope, history: &History, all: &[Gpu]) -> Result<Option<Saturation>> {
    let own: Vec<&Gpu> = all.iter().filter(|gpu| gpu.in_job).collect();
    let working: Vec<(usize, &Gpu)> = own.iter().copied().enumerate().filter(|(_, gpu)| !gpu.is_split).collect();
    if working.is_empty() {
        return Ok(None);
    }
    let first_bin = start_up::end(scope, history, working.iter().map(|&(_, gpu)| gpu));
    let judged = (history.axis.bin(first_bin).0, scope.axis.span.1);
    let readings = Readings::read(scope, &own, history.axis.bins, judged)?;
    let idle: Vec<idle::Seconds> = working.iter().map(|(_, gpu)| idle::of(scope, history, gpu, first_bin)).collect();
    let describe = |(&(at, gpu), idle): (&(usize, &Gpu), &idle::Seconds)| {
        let mean = |metric: &Metric| readings.mean(at, metric);
        GpuUse {
            host: gpu.host,
            index: gpu.index,
            label: gpu.label(),
            ranks: gpu.ranks.clone(),
            utilisation: mean(&UTILISATION),
            sm_activity: mean(&SM_ACTIVITY),
            arithmetic: ARITHMETIC.iter().filter_map(mean).reduce(|a, b| a + b),
            dram_activity: mean(&DRAM),
            energy_j: gpu.energy_j,
            idle: idle.shares(),
            sampled_s: readings.sampled_s(at, &UTILISATION),
            missing: ACTIVITIES.iter().filter(|it| mean(it).is_none()).map(|it| it.title).collect(),
        }
    };
    let gpus: Vec<GpuUse> = working.iter().zip(&idle).map(describe).collect();
    let metrics = readings.distributions();
    if scope.is_imported && metrics.is_empty() {
        return Ok(None);
    }
    let rows = working.iter().map(|&(at, _)| at).collect::<Vec<_>>();
    let overall = |metric: &Metric| metrics.iter().find(|it| it.metric.key == metric.key)?.mean;
    let utilisation = overall(&UTILISATION);
    let arithmetic = ARITHMETIC.iter().filter_map(overall).reduce(|a, b| a + b);
    let busiest = comparable(&gpus).map(|it| it.0).reduce(f64::max).filter(|&most| most > 0.0);
    let balance = mean(comparable(&gpus).map(|it| Some(it.0))).zip(busiest).map(|(mean, most)| mean / most);
    let (gpus_per_row, maps) = readings.maps(&rows);
    let saturation = Saturation {
        from_s: seconds(judged.0),
        start_up_s: seconds(judged.0 - scope.axis.span.0),
        utilisation: verdict(UTILISATION.title, UTILISATION.meaning, utilisation, UTILISATION_LIMITS),
        arithmetic: verdict("Arithmetic activity", ARITHMETIC_MEANING, arithmetic, ARITHMETIC_LIMITS),
        utilisation_with_start_up: mean(working.iter().map(|(_, gpu)| gpu.utilisation)),
        imbalance: balance.map(|balance| (1.0 - balance).max(0.0)),
        energy_j: own.iter().filter_map(|gpu| gpu.energy_j).reduce(|a, b| a + b),
        idle: idle.iter().fold(idle::Seconds::default(), idle::Seconds::plus).shares(),
        notes: Vec::new(),
        gpus,
        metrics,
        gpus_per_row,
        maps,
    };
    Ok(Some(saturation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_belongs_to_the_grade_below_it() {
        let grades = |means: [f64; 4], limits| means.map(|mean| verdict("", "", Some(mean), limits).grade.unwrap());
        assert_eq!(grades([0.25, 0.5, 0.75, 0.7501], UTILISATION_LIMITS), Grade::ALL);
        assert_eq!(grades([0.0, 0.2501, 0.5001, 1.0], UTILISATION_LIMITS), Grade::ALL);
        assert_eq!(grades([0.0625, 0.125, 0.25, 0.2501], ARITHMETIC_LIMITS), Grade::ALL);
        assert_eq!(grades([0.0, 0.0626, 0.1251, 1.3], ARITHMETIC_LIMITS), Grade::ALL);
    }
}
