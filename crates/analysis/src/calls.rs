//! Calls by function, by site and by size.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, Name, tables};
use rustc_hash::FxHashMap;

use crate::activity::Activity;
use crate::axis::{part_of, seconds};
use crate::report::{CallCount, FunctionTotal, Rank, SizeClass};
use crate::scope::{Role, Scope};
use crate::sites::BySite;
use crate::tally::Tally;

/// No network is so slow. A receive whose every call took longer was waiting every time.
fn slowest_plausible_ns(min_bytes: u64) -> u64 {
    100_000 + min_bytes.saturating_mul(20)
}

pub struct Sizes {
    classes: BTreeMap<u64, SizeClass>,
    /// Messages and collectives, by class.
    pub by_bin: Tally<u64, 2>,
    /// By row and function: what a call takes on average when it need not wait, in seconds.
    unhindered_s: FxHashMap<(usize, ByAddress), f64>,
}

impl Sizes {
    pub fn read(scope: &Scope) -> Result<Self> {
        let mut classes: BTreeMap<u64, SizeClass> = BTreeMap::new();
        let mut by_bin = Tally::new(&scope.axis);
        let mut shortest: FxHashMap<(Name, u64), u64> = FxHashMap::default();
        let mut calls: FxHashMap<(usize, Name), BTreeMap<u64, u64>> = FxHashMap::default();
        scope.dataset.scan(|size: &tables::Size| {
            let (Some(row), role) = (scope.row(size.process), scope.role(size.function)) else { return };
            let is_collective = matches!(role, Role::Collective { .. });
            let limit = if is_collective { u64::MAX } else { slowest_plausible_ns(size.min_bytes) };
            let least = shortest.entry((size.function, size.min_bytes)).or_insert(limit);
            *least = size.shortest_ns.unwrap_or(limit).min(*least);
            *calls.entry((row, size.function)).or_default().entry(size.min_bytes).or_default() += size.calls;

            if let Some((_, share)) = scope.weigh(size.process, (size.start_ns, size.end_ns)) {
                let class = classes.entry(size.min_bytes).or_default();
                let collectives = if is_collective && size.min_bytes > 0 { size.calls } else { 0 };
                class.messages += part_of(size.messages, share);
                class.collectives += part_of(collectives, share);
                let span = scope.within_life(row, (size.start_ns, size.end_ns));
                by_bin.add(size.min_bytes, span, [size.messages as f64, collectives as f64]);
            }
        })?;
        let unhindered = |((row, function), calls): ((usize, Name), BTreeMap<u64, u64>)| {
            let least =
                |bytes: &u64| Some(shortest[&(function, *bytes)]).filter(|&ns| ns != u64::MAX).map_or(0.0, seconds);
            let time: f64 = calls.iter().map(|(bytes, &calls)| calls as f64 * least(bytes)).sum();
            ((row, ByAddress(function)), time / calls.values().sum::<u64>().max(1) as f64)
        };
        Ok(Self { classes, by_bin, unhindered_s: calls.into_iter().map(unhindered).collect() })
    }

    pub fn histogram(self) -> Vec<SizeClass> {
        let used = self.classes.into_iter().filter(|(_, class)| class.messages + class.collectives > 0);
        used.map(|(min_bytes, class)| SizeClass { min_bytes, ..class }).collect()
    }
}

pub struct Counts {
    pub by_row: Vec<BTreeMap<Name, CallCount>>,
    /// Calls, seconds, bytes sent and bytes received, by function.
    pub by_bin: Tally<ByAddress, 4>,
}

/// Also estimates the waits: a call's time beyond the shortest of its size.
pub fn read_counters(scope: &Scope, sizes: &Sizes, activity: &mut Activity) -> Result<Counts> {
    let mut by_bin = Tally::new(&scope.axis);
    let mut counts: Vec<FxHashMap<ByAddress, CallCount>> = vec![FxHashMap::default(); scope.members.len()];
    scope.inside().scan(|counter: &tables::Counter| {
        let (Some(row), role) = (scope.row(counter.process), scope.role(counter.function)) else { return };
        let (span, time_s) = (scope.within_life(row, (counter.start_ns, counter.end_ns)), seconds(counter.time_ns));
        if let Some((_, share)) = scope.weigh(counter.process, span) {
            let count = counts[row].entry(ByAddress(counter.function)).or_default();
            count.count += part_of(counter.calls, share);
            count.time_s += time_s * share;
            count.bytes_sent += part_of(counter.bytes_sent, share);
            count.bytes_received += part_of(counter.bytes_received, share);
        }
        if role == Role::Lifecycle {
            return;
        }
        if scope.members[row].selected {
            let amounts = [counter.calls as f64, time_s, counter.bytes_sent as f64, counter.bytes_received as f64];
            by_bin.add(ByAddress(counter.function), span, amounts);
        }
        let unhindered_s =
            sizes.unhindered_s.get(&(row, ByAddress(counter.function))).copied().or(counter.shortest_ns.map(seconds));
        let wait_s =
            (time_s - counter.calls.saturating_sub(counter.empty_polls) as f64 * unhindered_s.unwrap_or(0.0)).max(0.0);
        for (bin, share) in scope.axis.spread(span) {
            let cell = activity.cell_mut(row, bin);
            cell.counted_mpi += time_s * share;
            cell.bytes_sent += counter.bytes_sent as f64 * share;
            match role {
                Role::Collective { can_wait: true } => cell.estimated_collective_wait += wait_s * share,
                Role::PointToPoint { can_wait: true } => cell.estimated_other_wait += wait_s * share,
                _ => {}
            }
        }
    })?;
    let by_row = counts.into_iter().map(|row| row.into_iter().map(|(function, count)| (function.0, count)).collect());
    Ok(Counts { by_row: by_row.collect(), by_bin })
}

/// What some of the single calls add up to.
struct SingleCalls {
    /// By row and bin.
    mpi_s: Vec<f64>,
    by_site: FxHashMap<(ByAddress, u32, usize), [f64; 2]>,
}

/// Places the single calls in time, and returns their sites.
pub fn read_single_calls(scope: &Scope, activity: &mut Activity) -> Result<BySite> {
    let bins = scope.axis.bins;
    let nothing = || SingleCalls { mpi_s: vec![0.0; scope.members.len() * bins], by_site: FxHashMap::default() };
    let shares = scope.inside().scan_in_shares(nothing, |calls, call: &tables::CallTime| {
        let Some(row) = scope.row(call.process).filter(|_| scope.role(call.function) != Role::Lifecycle) else {
            return;
        };
        let (span, time_s) = ((call.start_ns, call.end_ns), seconds(call.time_ns));
        for (bin, share) in scope.axis.spread(span) {
            calls.mpi_s[row * bins + bin] += time_s * share;
            if let Some(site) = call.site.filter(|_| scope.members[row].selected) {
                let [count, time] = calls.by_site.entry((ByAddress(call.function), site, bin)).or_default();
                (*count, *time) = (*count + call.count as f64 * share, *time + time_s * share);
            }
        }
    })?;
    let mut by_site = Vec::new();
    for share in shares {
        for (cell, time_s) in share.mpi_s.into_iter().enumerate() {
            activity.cell_mut(cell / bins, cell % bins).traced_mpi += time_s;
        }
        by_site
            .extend(share.by_site.into_iter().map(|((function, site, bin), total)| ((function.0, site, bin), total)));
    }
    // Addresses differ from run to run, and the order of a sum must not.
    by_site.sort_by_key(|&(key, _)| key);
    Ok(by_site)
}

/// Over the selected ranks, without the calls that start and end MPI.
pub fn totals(scope: &Scope, ranks: &[Rank]) -> Vec<FunctionTotal> {
    let mut totals: BTreeMap<Name, CallCount> = BTreeMap::new();
    for (&function, count) in
        ranks.iter().flat_map(|rank| &rank.calls).filter(|(function, _)| scope.role(**function) != Role::Lifecycle)
    {
        let total = totals.entry(function).or_default();
        total.count += count.count;
        total.time_s += count.time_s;
        total.bytes_sent += count.bytes_sent;
        total.bytes_received += count.bytes_received;
    }
    let all_s: f64 = totals.values().map(|total| total.time_s).sum();
    let describe = |(function, total): (Name, CallCount)| FunctionTotal {
        function,
        total,
        mean_s: (total.count > 0).then(|| total.time_s / total.count as f64),
        share: if all_s > 0.0 { total.time_s / all_s } else { 0.0 },
    };
    let mut totals: Vec<FunctionTotal> = totals.into_iter().map(describe).collect();
    totals.sort_by(|a, b| b.total.time_s.total_cmp(&a.total.time_s));
    totals
}
