//! Samples of the process, its children, its node and the node's GPUs. What cannot be read is left missing.

pub mod blocking;
mod cgroup;
pub mod children;
pub mod gpu;
pub mod levels;
pub mod node;
pub mod node_duty;
pub mod process;
pub mod procfs;
