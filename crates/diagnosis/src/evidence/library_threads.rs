//! Horovod and Gloo move data on threads of their own. A call also lasts while those wait for a core, which looks like transfer.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::window::Window;

use crate::run::{COMPARABLE, Run, max};

/// The time that they were runnable without a core, in each second.
pub fn run_delay(run: &Run, rank: Rank, window: &Window) -> f64 {
    let of_library = run.per_second(rank, Usage::LibraryCpu, window);
    if of_library <= 0.0 {
        return 0.0;
    }
    // One sum is recorded for all threads but the main one. Theirs is taken to go with the CPU time that they use.
    let of_program = run.per_second(rank, Usage::ThreadsCpu, window).max(0.0);
    run.per_second(rank, Usage::ThreadsRunDelay, window) * of_library / (of_library + of_program)
}

/// Whether their waits for a core are long enough to be behind so many seconds in each step.
pub fn may_account_for(run: &Run, window: &Window, seconds: f64) -> bool {
    let longest_s = max(run.ranks().map(|rank| run_delay(run, rank, window))) * window.step_s();
    longest_s > 0.0 && longest_s >= COMPARABLE * seconds
}
