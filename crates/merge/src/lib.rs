//! Merges the files of one recorded job into a dataset, in three passes that each stream and run in parallel:
//! definitions (`survey`), counters and samples (`counters`), and single calls in order of time (`detail`).
//! `pipeline` runs them, and several tasks can share them (`crew`).

mod advances;
mod clocks;
mod counters;
mod crew;
pub mod detail;
mod follow;
mod gpus;
pub mod ids;
pub mod job;
mod notebook;
mod pipeline;
mod python;
mod samples;
mod sites;
mod survey;
mod tasks;
mod verdict;

pub use crew::Task;
pub use detail::choice::DetailChoice;
pub use follow::Follower;
pub use notebook::level_rows;
pub use pipeline::{Merge, Merged, merge_quietly};
