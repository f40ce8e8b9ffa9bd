//! The program's own regions and values.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{Name, tables};

use crate::axis::{part_of, seconds};
use crate::scope::Scope;
use crate::totals::{RegionTotal, Spread, ValueTotal};

/// Longest first.
pub fn regions(scope: &Scope) -> Result<Vec<RegionTotal>> {
    let mut regions: BTreeMap<Name, (u64, BTreeMap<u32, f64>)> = BTreeMap::new();
    scope.dataset.scan(|region: &tables::RegionCounter| {
        if let Some((rank, share)) = scope.weigh(region.process, (region.start_ns, region.end_ns)) {
            // A range may have begun, or even ended, before MPI_Init.
            let age_ns = region.end_ns.saturating_sub(scope.members[rank].life.0);
            if age_ns <= 0 {
                return;
            }
            let time_s = seconds(region.time_ns).min(region.count.max(1) as f64 * seconds(age_ns));
            let (count, times) = regions.entry(region.name).or_default();
            *count += part_of(region.count, share);
            *times.entry(scope.members[rank].number).or_default() += time_s * share;
        }
    })?;
    let all_s =
        scope.selected().flat_map(|(rank, _)| scope.axis.all_bins().map(move |bin| scope.alive_s(rank, bin))).sum();
    let total = |(name, (count, times)): (Name, (u64, BTreeMap<u32, f64>))| RegionTotal {
        name,
        count,
        time_s: times.values().sum(),
        per_rank: Spread::of(times.into_iter().collect(), all_s),
    };
    let mut regions: Vec<RegionTotal> = regions.into_iter().map(total).collect();
    regions.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    Ok(regions)
}

pub fn values(scope: &Scope) -> Result<Vec<ValueTotal>> {
    let mut values: BTreeMap<Name, tables::ValueCounter> = BTreeMap::new();
    scope.dataset.scan(|new: &tables::ValueCounter| {
        if scope.weigh(new.process, (new.start_ns, new.end_ns)).is_some() {
            let combine = |old: &mut tables::ValueCounter| {
                let latest = if new.end_ns > old.end_ns { *new } else { *old };
                let count = old.count + new.count;
                let sum = old.sum + new.sum;
                *old =
                    tables::ValueCounter { count, sum, min: old.min.min(new.min), max: old.max.max(new.max), ..latest };
            };
            values.entry(new.name).and_modify(combine).or_insert(*new);
        }
    })?;
    let total = |tables::ValueCounter { name, count, sum, min, max, last, .. }| ValueTotal {
        name,
        count,
        min,
        mean: sum / count as f64,
        max,
        last,
    };
    Ok(values.into_values().map(total).collect())
}
