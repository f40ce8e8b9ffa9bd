//! Reads the stacks of running threads.

pub mod python;
pub mod thread_state;
