//! Loops nest. Where inner iterations keep their pace while ever more of them make one outer step, the job has slowed.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_dataset::{Name, tables};

use crate::job::Job;

/// A call that ends an outer loop comes often enough to have a pace,
pub const MIN_OUTER_STEPS: usize = 20;
/// and after at least so many inner iterations.
pub const MIN_INNER_ITERATIONS: f64 = 2.0;

/// A call follows the last one at once if the time between them is under this share of the mean.
const AT_ONCE: f64 = 0.05;

/// More sizes than this at one site follow the data, and do not tell one line of Python from another.
const MAX_SIZES: usize = 4;

/// The calls from one line, as far as single calls tell lines apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    function: Name,
    site: Option<u32>,
    bytes: Option<u64>,
    follows_at_once: bool,
}

/// The collectives among one rank's calls that may end an outer loop, each with the times at which it did.
pub fn candidates(job: &Job, calls: &[tables::Call], inner_iterations: f64) -> Vec<(Name, Vec<i64>)> {
    let gap_ns = |pair: &[tables::Call]| (pair[1].start_ns - pair[0].end_ns) as f64;
    let mean_gap_ns = calls.windows(2).map(gap_ns).sum::<f64>() / calls.len() as f64;
    let mut sizes: BTreeMap<(Name, Option<u32>), BTreeSet<u64>> = BTreeMap::new();
    for call in calls {
        sizes.entry((call.function, call.site)).or_default().insert(call.bytes_sent);
    }

    let mut ends: BTreeMap<Line, Vec<i64>> = BTreeMap::new();
    for pair in calls.windows(2).filter(|pair| job.is_collective(pair[1].function)) {
        let tables::Call { function, site, bytes_sent, end_ns, .. } = pair[1];
        let bytes = Some(bytes_sent).filter(|_| sizes[&(function, site)].len() <= MAX_SIZES);
        let follows_at_once = gap_ns(pair) < AT_ONCE * mean_gap_ns;
        ends.entry(Line { function, site, bytes, follows_at_once }).or_default().push(end_ns);
    }
    let is_outer = |steps: usize| steps >= MIN_OUTER_STEPS && steps as f64 * MIN_INNER_ITERATIONS <= inner_iterations;
    ends.into_iter().filter(|(_, ends)| is_outer(ends.len())).map(|(line, ends)| (line.function, ends)).collect()
}
