//! The names of those facts of a [`Process`] that a reader acts on.

use crate::records::Process;

/// The MPI library. A process that has not started one lacks it.
pub const MPI: &str = "mpi";

/// Names the task of `perfmpi run` that a process without MPI belongs to, among those of its host.
pub const TASK: &str = "task";

/// In the file of a task's watcher: that process's id and signature, with a space between.
pub const WATCHER: &str = "watcher";

/// The job of the command under `perfmpi run` that launched this one.
pub const WITHIN: &str = "within";

/// In the file of a notebook's watcher: that it is one, and the model of the host's processor.
pub const NOTEBOOK: &str = "notebook";
pub const PROCESSOR: &str = "processor";

/// `CUDA_VISIBLE_DEVICES` and `CUDA_DEVICE_ORDER`.
pub const VISIBLE_GPUS: &str = "visible_gpus";
pub const GPU_ORDER: &str = "gpu_order";

impl Process {
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.iter().find(|fact| fact.0 == name).map(|fact| fact.1.as_str())
    }
}
