//! The causes. Each rule makes a claim only if its own evidence accounts for what is to be explained.

pub mod cores;
pub mod endings;
pub mod gpus;
pub mod lateness;
pub mod leaks;
pub mod silence;
pub mod traffic;
