//! Puts the exports of a run on one clock.

use std::collections::BTreeMap;

use perfmpi_dataset::{Name, Span};

use super::survey::{Export, Traced};

#[derive(Clone, Copy)]
pub struct Clock {
    pub shift_ns: i64,
    /// How far it may be from the first host's, if anything tells.
    pub error_ns: Option<i64>,
}

/// By file. Each is placed by the time of day, and then each host is moved so that its ranks leave the same
/// collectives, or else `MPI_Init`, when those of the first do.
pub fn clocks(exports: &[Export], leaders: &[(usize, u32)]) -> Vec<Clock> {
    let first_epoch_ns = exports.iter().filter_map(|export| export.epoch_ns).min().unwrap_or(0);
    let by_day = |file: usize| exports[file].epoch_ns.map_or(0, |epoch_ns| epoch_ns - first_epoch_ns);
    let mut witnesses: BTreeMap<Name, (i64, &Traced)> = BTreeMap::new();
    for &(file, pid) in leaders {
        witnesses.entry(exports[file].host).or_insert((by_day(file), &exports[file].processes[&pid]));
    }
    let first_host = leaders.first().map(|&(file, _)| exports[file].host);
    let correction = |host: Name| {
        let ((own_ns, own), (first_ns, first)) = (*witnesses.get(&host)?, witnesses[&first_host?]);
        // Without the start, the ranks' first collectives need not be the same ones.
        let inits = own.init.zip(first.init)?;
        let meetings: Vec<(Span, Span)> = own.meetings.iter().copied().zip(first.meetings.iter().copied()).collect();
        // Two calls that overlap end no further apart than the longer lasts.
        let error_ns = |(a, b): &(Span, Span)| (a.1 - a.0).max(b.1 - b.0);
        let closest = meetings.into_iter().min_by_key(error_ns).unwrap_or(inits);
        Some((closest.1.1 + first_ns - closest.0.1 - own_ns, error_ns(&closest)))
    };
    let clock = |(file, export): (usize, &Export)| {
        let found = if Some(export.host) == first_host { Some((0, 0)) } else { correction(export.host) };
        Clock { shift_ns: by_day(file) + found.map_or(0, |found| found.0), error_ns: found.map(|found| found.1) }
    };
    exports.iter().enumerate().map(clock).collect()
}
