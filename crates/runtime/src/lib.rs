//! What code needs to run inside someone else's process without disturbing it: a copy of the environment, a heap,
//! threads and descriptors of its own, and a way to fail that lets the program go on.

pub mod checked_read;
pub mod clock;
pub mod descriptors;
pub mod environment;
pub mod fault_injection;
pub mod got;
pub mod loader;
pub mod memory;
pub mod procfs;
pub mod status;
pub mod threads;
