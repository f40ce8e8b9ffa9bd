//! The SQLite exports of Nsight Systems. All are surveyed first, and then each is streamed.

mod alignment;
mod communicators;
mod database;
mod gpu;
mod joining;
mod matching;
mod mpi;
mod nvtx;
mod nvtx_events;
mod passes;
mod placement;
mod ranks;
mod report;
mod runtime;
mod standalone;
mod survey;

pub use self::joining::join;
pub use self::standalone::import;
