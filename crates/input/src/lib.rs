//! Finds and opens what the user named: a dataset, or a recording or trace that has yet to be merged.

mod all_jobs;
mod input;
pub mod overwriting;
mod query;
mod unmerged;

pub use input::Input;
pub use query::Query;
pub use unmerged::Unmerged;
