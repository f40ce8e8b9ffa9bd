//! Waits and blame for a job that was only sampled from outside, whose calls and partners are not known.
//!
//! A rank waits for as long as it is in MPI beyond the rank that is there least. The ranks that compute more than the
//! mean, and more than chance explains, share the blame.

use anyhow::Result;
use perfmpi_dataset::tables::StackSample;

use crate::breakdown::activity::{Activity, Times};
use crate::breakdown::usage::RankUsage;
use crate::ids::Rank;
use crate::scope::Scope;

/// Standard errors.
const SURE: f64 = 3.0;

/// Ranks that all lack a core for this share of the time take it from each other.
const CROWDED: f64 = 0.2;

/// By rank: whether it is outside MPI for longer than the mean rank. One that only waits there for the core that it
/// shares with a straggler is not.
fn late_ranks(scope: &Scope, activity: &Activity, usage: &[RankUsage]) -> Result<Vec<bool>> {
    let mut samples = vec![0.0; scope.members.len()];
    scope
        .inside()
        .scan(|sample: &StackSample| scope.rank(sample.process).into_iter().for_each(|rank| samples[rank] += 1.0))?;
    let totals: Vec<_> = scope.ranks().map(|rank| activity.total(scope, rank)).collect();
    let share = |rank: Rank, time_s: f64| if totals[rank].alive > 0.0 { time_s / totals[rank].alive } else { 0.0 };
    let mean_of = |of: &dyn Fn(Rank) -> f64| scope.ranks().map(of).sum::<f64>() / scope.members.len() as f64;
    let without_core = |rank: Rank| share(rank, usage[rank].run_delay_s.unwrap_or(0.0));
    let is_crowded = mean_of(&without_core) >= CROWDED;
    let outside =
        |rank: Rank| share(rank, totals[rank].compute()).min(if is_crowded { 1.0 - without_core(rank) } else { 1.0 });
    let mean = mean_of(&outside);
    let is_late = |rank: Rank| outside(rank) - mean > SURE * (mean * (1.0 - mean) / samples[rank]).sqrt();
    Ok(scope.ranks().map(is_late).collect())
}

pub fn attribute_waits(scope: &Scope, usage: &[RankUsage], activity: &mut Activity) -> Result<()> {
    let is_late = late_ranks(scope, activity, usage)?;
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
