//! Tells the files of commands that use no MPI, and of their watchers, from those of MPI's ranks.

use std::time::{Duration, Instant};

use perfmpi_format::facts;
use perfmpi_format::records::Process;

use crate::file::RecordingFile;

/// For a watcher's last write.
const WATCHER_TIMEOUT: Duration = Duration::from_secs(2);

pub fn is_of_task(process: &Process) -> bool {
    process.fact(facts::TASK).is_some()
}

pub fn is_of_watcher(process: &Process) -> bool {
    process.fact(facts::WATCHER).is_some()
}

pub fn task_of(process: &Process) -> (String, Option<String>) {
    (process.host.clone(), process.fact(facts::TASK).map(str::to_owned))
}

/// A watcher learns of some endings only when the shell does, which may already have started the merge.
pub fn wait_for_watchers(files: &[RecordingFile]) {
    let owners = files.iter().filter_map(|file| file.owner.as_deref());
    let finishing: Vec<_> = owners.filter(|owner| owner.is_finishing()).collect();
    let began = Instant::now();
    while finishing.iter().any(|owner| owner.is_finishing()) && began.elapsed() < WATCHER_TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
}
