//! Large messages that mpi4py pickles.

use std::collections::BTreeMap;

use perfmpi_analysis::places::Place;
use perfmpi_units::{bytes, percent};

use super::{Advice, MIN_SHARE, Topic};
use crate::evidence::pickling;
use crate::run::Run;

/// A smaller pickle is seldom an array, and its copies cost little beside the call.
const MIN_BYTES: u64 = 16_000;

pub fn find(run: &Run, busy_by_line: &BTreeMap<Place, f64>) -> Option<Advice> {
    let large = pickling::frames_that_pickle(run).into_iter().filter(|&(_, bytes)| bytes >= MIN_BYTES);
    let lines: BTreeMap<Place, u64> =
        large.filter_map(|(frame, bytes)| Some((run.places.own_line(Some(frame))?, bytes))).collect();
    let share_of = |line: &Place| busy_by_line.get(line).copied().unwrap_or(0.0);
    let share: f64 = lines.keys().map(share_of).sum();
    let (&line, &size) = lines.iter().max_by(|a, b| share_of(a.0).total_cmp(&share_of(b.0)))?;
    let text = format!(
        "The lines that send pickled messages take {} of the time, without waiting. At {line}, one has {}. If they hold arrays, \
         use mpi4py's upper-case methods, such as Allreduce and Send, which pass the buffer as it is.",
        percent(share),
        bytes(size)
    );
    (share >= MIN_SHARE).then(|| Advice::new(Topic::PickledMessages, Some(line), text))
}
