//! Collectives that are so many and so small that their latency is what takes the time.

use perfmpi_analysis::counters::{Calls, FunctionCounters};
use perfmpi_analysis::window::Window;
use perfmpi_units::{amount, percent, size};

use super::{Advice, MIN_SHARE, Topic};
use crate::evidence::location;
use crate::run::{COMPARABLE, Run};

/// For one rank. With fewer, even a large machine's latency adds up to little.
const MIN_CALLS_PER_S: f64 = 1000.0;

/// A message of this size travels about as fast as an empty one.
const MAX_BYTES: f64 = 1024.0;

pub fn find(run: &Run, window: &Window) -> Option<Advice> {
    let all_s = window.seconds * run.ranks().len() as f64;
    let sum = |by_bin: &[f64]| window.sum(|bin| by_bin[bin]);
    let rate = |counters: &FunctionCounters| sum(&counters.calls) / all_s;
    let mean_bytes = |counters: &FunctionCounters| sum(&counters.bytes_sent) / sum(&counters.calls);
    let collectives = run.history.functions.iter().filter(|(function, _)| run.job.is_collective(**function));
    let tiny =
        collectives.filter(|(_, counters)| rate(counters) >= MIN_CALLS_PER_S && mean_bytes(counters) <= MAX_BYTES);
    let (&function, counters) = tiny.max_by(|a, b| sum(&a.1.time_s).total_cmp(&sum(&b.1.time_s)))?;

    // What the others spend in MPI beyond the busiest rank is imbalance, which fewer calls would not mend.
    let share = sum(&counters.time_s) / all_s;
    let in_mpi = |rank| run.per_second(rank, Calls::Mpi, window);
    let imbalance =
        run.mean_per_second(&run.all_ranks(), Calls::Mpi, window) - run.ranks().map(in_mpi).fold(1.0, f64::min);
    if share - imbalance < MIN_SHARE.max(COMPARABLE * share) || run.is_oversubscribed(window) {
        return None;
    }
    let place =
        location::most_called(run, &run.all_ranks(), window.span, None, |call| f64::from(call.function == function));
    let text = format!(
        "Each rank calls {function} {} times a second, with {} each{}, which takes {} of the time. Put the values into one \
         buffer and make one call, or make the calls less often.",
        amount(rate(counters)),
        size(mean_bytes(counters)),
        place.map(|place| format!(", mostly at {place}")).unwrap_or_default(),
        percent(share)
    );
    Some(Advice::new(Topic::TinyCollectives, place, text))
}
