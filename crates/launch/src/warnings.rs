//! What perfmpi says to the job's user: one line for each node, not one for each rank.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use perfmpi_runtime::{descriptors, status, threads};

use crate::{job, launchers, node_claim};

/// Longer than the ranks of a node are apart when they leave `MPI_Finalize`.
const EXIT_DELAY: Duration = Duration::from_secs(1);

static HAS_TOLD_OF_FAILURE: AtomicBool = AtomicBool::new(false);

/// Prints one line, unless a living process of the job on this node has spoken on the topic. Returns whether it did.
pub fn warn(topic: &str, message: &str) -> bool {
    let topic = topic.to_owned();
    // The claim must outlast our threads, and their descriptors go with them.
    let claim = move || !matches!(node_claim::claim(job::own_id(), &topic), Ok(None));
    let is_first = threads::with_program_descriptors(claim).unwrap_or(true);
    if is_first {
        print_warning(message);
    }
    is_first
}

/// The same for what befalls every rank alike. It takes no descriptor, and the ranks need not be alive at once.
pub fn warn_in_first_rank(message: &str) {
    if launchers::is_first_on_node() {
        print_warning(message);
    }
}

/// Says why the recording has ended, or never began.
pub fn warn_of_failure(message: &str) {
    HAS_TOLD_OF_FAILURE.fetch_or(warn("failure", message), Relaxed);
}

/// A claim ends with its process, and the other ranks may meet the same failure only in their last write.
pub fn wait_for_other_ranks() {
    if HAS_TOLD_OF_FAILURE.load(Relaxed) {
        std::thread::sleep(EXIT_DELAY);
    }
}

pub fn forget_in_child() {
    HAS_TOLD_OF_FAILURE.store(false, Relaxed);
}

/// Says nothing once the program has put another file in the place of its stderr, since that may hold its results.
pub fn print_warning(message: &str) {
    let line = format!("perfmpi: {message}\n");
    threads::with_program_descriptors(move || {
        if descriptors::is_stderr_unchanged() {
            let _ = io::stderr().write_all(line.as_bytes());
        }
    });
}

/// Has this process's failures told once for each node.
pub fn report_failures() {
    status::set_failure_reporter(warn_of_failure);
}
