//! Where start-up ends: when the last GPU has settled into its work.

use crate::history::History;
use crate::history::machines::OfGpu;
use crate::ids::{Bin, Bins};
use crate::scope::Scope;
use crate::totals::Gpu;

/// A GPU is at work once it reaches this share of its usual utilisation, and keeps that up for so long on average.
const AT_WORK: f64 = 0.5;
const MIN_SHARE_AT_WORK: f64 = 0.05;

/// One whose usual utilisation is below this never starts.
pub const IDLE: f64 = 0.05;

/// A GPU that starts this share of the run after the median one has been kept waiting, which counts.
const MAX_DELAY: f64 = 0.1;

/// As a bin of the history.
pub fn end<'a>(scope: &Scope, history: &History, gpus: impl Iterator<Item = &'a Gpu>) -> Bin {
    let machines = &history.machines;
    let start = |gpu: &Gpu| {
        let gpu = machines.find_gpu(gpu.host, gpu.index)?;
        let level = |bin| machines.of_gpus.ratio(gpu, [OfGpu::Utilisation, OfGpu::UtilisationRead], Bins::only(bin));
        first_at_work(&history.axis.all_bins().map(level).collect::<Vec<_>>())
    };
    let mut starts: Vec<usize> = gpus.filter_map(start).filter(|_| scope.has_the_start()).collect();
    starts.sort_unstable();
    let limit = |median: usize| median + (MAX_DELAY * history.axis.bins as f64) as usize;
    Bin::new(starts.last().map_or(0, |&last| last.min(limit(starts[(starts.len() - 1) / 2]))))
}

fn first_at_work(levels: &[Option<f64>]) -> Option<usize> {
    let mut sorted: Vec<f64> = levels.iter().flatten().copied().collect();
    sorted.sort_by(f64::total_cmp);
    let usual = *sorted.get(sorted.len() * 3 / 4).filter(|&&usual| usual >= IDLE)?;
    let is_at_work = |bins: &[Option<f64>]| super::mean(bins.iter().copied()) >= Some(AT_WORK * usual);
    let stretch = ((MIN_SHARE_AT_WORK * levels.len() as f64) as usize).max(3);
    let first = (0..levels.len())
        .find(|&bin| is_at_work(&levels[bin..=bin]) && is_at_work(&levels[bin..(bin + stretch).min(levels.len())]))?;
    // The time before the first sample is not known to be idle.
    Some(if levels[..first].iter().all(Option::is_none) { 0 } else { first })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(stretches: &[(usize, f64)]) -> Option<usize> {
        first_at_work(&stretches.iter().flat_map(|&(bins, level)| vec![Some(level); bins]).collect::<Vec<_>>())
    }

    #[test]
    fn start_up_ends_where_the_usual_work_begins() {
        assert_eq!(first(&[(20, 0.0), (80, 0.9)]), Some(20));
        assert_eq!(first(&[(20, 0.0), (80, 0.2)]), Some(20), "a GPU need not be very busy");
        assert_eq!(first(&[(5, 0.0), (1, 1.0), (14, 0.0), (80, 0.9)]), Some(20), "loading a model is no work");
        assert_eq!(first(&[(30, 0.9), (20, 0.0), (50, 0.9)]), Some(0), "a later pause is no start-up");
        assert_eq!(first(&[(90, 0.0), (10, 1.0)]), None, "nor is nearly all of the run");
    }
}
