//! Puts the exports of a run on one clock.

use std::collections::BTreeMap;

use perfmpi_dataset::{Name, Span};

use super::survey::{Export, TracedProcess};

#[derive(Clone, Copy)]
pub struct ClockShift {
    pub shift_ns: i64,
    /// How far it may be from the first host's, if anything tells.
    pub error_ns: Option<i64>,
}

/// By file. Each is placed by the time of day, and then each host is moved so that its ranks leave the same
/// collectives, or else `MPI_Init`, when those of the first do.
pub fn clocks(exports: &[Export], leaders: &[(usize, u32)]) -> Vec<ClockShift> {
    let first_epoch_ns = exports.iter().filter_map(|export| export.epoch_ns).min().unwrap_or(0);
    let wall_shift_ns = |export: &Export| export.epoch_ns.map_or(0, |epoch_ns| epoch_ns - first_epoch_ns);
    let mut first_ranks: BTreeMap<Name, PlacedRank> = BTreeMap::new();
    for &(file, pid) in leaders {
        let export = &exports[file];
        let rank = PlacedRank { process: &export.processes[&pid], shift_ns: wall_shift_ns(export) };
        first_ranks.entry(export.host).or_insert(rank);
    }
    let reference_host = leaders.first().map(|&(file, _)| exports[file].host);
    let correction_of = |host: Name| {
        if Some(host) == reference_host {
            return Some(ClockShift { shift_ns: 0, error_ns: Some(0) });
        }
        correction(first_ranks.get(&host)?, &first_ranks[&reference_host?])
    };
    let clock = |export: &Export| {
        let correction = correction_of(export.host).unwrap_or(ClockShift { shift_ns: 0, error_ns: None });
        ClockShift { shift_ns: wall_shift_ns(export) + correction.shift_ns, ..correction }
    };
    exports.iter().map(clock).collect()
}

/// A rank, with the shift that the time of day gives its file.
struct PlacedRank<'a> {
    process: &'a TracedProcess,
    shift_ns: i64,
}

/// Moves `rank` so that it leaves its shortest common collective when `reference` does.
fn correction(rank: &PlacedRank, reference: &PlacedRank) -> Option<ClockShift> {
    // Without the start, the ranks' first collectives need not be the same ones.
    let inits = rank.process.init.zip(reference.process.init)?;
    let common = rank.process.sync_points.iter().copied().zip(reference.process.sync_points.iter().copied());
    // Two calls that overlap end no further apart than the longer lasts.
    let error_ns = |(a, b): &(Span, Span)| (a.1 - a.0).max(b.1 - b.0);
    let closest = common.min_by_key(error_ns).unwrap_or(inits);
    let ((_, end_ns), (_, reference_end_ns)) = closest;
    let shift_ns = reference_end_ns + reference.shift_ns - end_ns - rank.shift_ns;
    Some(ClockShift { shift_ns, error_ns: Some(error_ns(&closest)) })
}
