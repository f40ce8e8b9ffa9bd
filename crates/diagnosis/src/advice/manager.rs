//! A manager that is too busy to keep its workers supplied with tasks.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use super::{Advice, Topic};
use crate::contrast::Contrast;
use crate::evidence::location;
use crate::run::Run;

/// The shares of their time for which the manager is outside MPI, and its workers are in it.
const MIN_BUSY: f64 = 0.6;
const MIN_IDLE: f64 = 0.25;

pub fn find(run: &Run, window: &Window) -> Option<Advice> {
    let manager = run.progress.manager?;
    let sum = |rank, calls| run.sum(rank, calls, window);
    let workers = run.ranks_where(|rank| rank != manager);
    let busy = run.per_second(manager, Calls::Outside, window);
    let idle = run.mean_per_second(&workers, Calls::Mpi, window);
    // One that often looks for results in vain has time to spare.
    let is_polling = sum(manager, Calls::EmptyPolls) > sum(manager, Calls::Count);
    if busy < MIN_BUSY || idle < MIN_IDLE || is_polling {
        return None;
    }
    let place = location::extra_time(&Contrast::alone(run, vec![manager], window), |_| true).map(|(place, _)| place);
    let text = format!(
        "The manager, {}, cannot feed its workers: it is busy for {} of the time{}, and they wait for {} of theirs. Make the \
         tasks larger, or move its work to the workers. More workers will not help.",
        run.name(&[manager]),
        percent(busy.min(1.0)),
        place.map(|place| format!(", mostly at {place}")).unwrap_or_default(),
        percent(idle.min(1.0))
    );
    Some(Advice::new(Topic::BusyManager, place, text))
}
