//! Waits and blame for a job that was only sampled from outside, whose calls and partners are not known.
//!
//! A rank waits for as long as it is in MPI beyond the rank that is there least. The ranks that compute more than the
//! mean, and more than chance explains, share the blame.

use anyhow::Result;
use perfmpi_dataset::tables::StackSample;

use crate::breakdown::activity::{Activity, Times};
use crate::ids::Rank;
use crate::scope::Scope;

/// Standard errors.
const SURE: f64 = 3.0;

/// By rank: whether it is in MPI for less of the whole time than the mean rank.
fn late_ranks(scope: &Scope, activity: &Activity) -> Result<Vec<bool>> {
    let mut samples = vec![0.0; scope.members.len()];
    scope
        .inside()
        .scan(|sample: &StackSample| scope.rank(sample.process).into_iter().for_each(|rank| samples[rank] += 1.0))?;
    let in_mpi = |rank: Rank| {
        let total = activity.total(scope, rank);
        if total.alive > 0.0 { total.mpi / total.alive } else { 0.0 }
    };
    let mean = scope.ranks().map(in_mpi).sum::<f64>() / scope.members.len() as f64;
    let is_late = |rank: Rank| mean - in_mpi(rank) > SURE * (mean * (1.0 - mean) / samples[rank]).sqrt();
    Ok(scope.ranks().map(is_late).collect())
}

pub fn attribute_waits(scope: &Scope, activity: &mut Activity) -> Result<()> {
    let is_late = late_ranks(scope, activity)?;
    for bin in scope.axis.all_bins() {
        let splits: Vec<_> = scope.ranks().map(|rank| activity.split(scope, rank, bin)).collect();
        let least_mpi_s = splits.iter().map(|split| split.mpi).fold(f64::MAX, f64::min);
        let mean_mpi_s = splits.iter().map(|split| split.mpi).sum::<f64>() / splits.len() as f64;
        let lateness: Vec<f64> = splits.iter().map(|split| (mean_mpi_s - split.mpi).max(0.0)).collect();
        let all_lateness = lateness.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let waited_s: f64 = scope.selected().map(|(rank, _)| splits[rank].mpi - least_mpi_s).sum();
        for rank in scope.ranks() {
            activity.times.set(rank, Times::EstimatedCollectiveWait, bin, 0.0);
            activity.times.set(rank, Times::EstimatedOtherWait, bin, splits[rank].mpi - least_mpi_s);
            let blamed_s = if is_late[rank] { waited_s * lateness[rank] / all_lateness } else { 0.0 };
            activity.times.set(rank, Times::Blamed, bin, blamed_s);
        }
    }
    Ok(())
}
