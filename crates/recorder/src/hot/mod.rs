//! What runs on the program's own threads. The usual call takes no lock, allocates nothing and makes no system call.

pub mod annotations;
pub mod call;
pub mod counters;
pub mod gate;
pub mod landmarks;
pub mod looks;
mod polls;
pub mod ranges;
pub mod ring;
pub mod thread;
pub mod tickets;
