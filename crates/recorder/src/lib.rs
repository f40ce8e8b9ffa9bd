//! The part of perfmpi that lives in the recorded process. It knows no MPI ABI: handles are plain words here.
//!
//! The program's threads run `hot`. The `collector` thread turns what they leave into frames, which the `writer`
//! thread stores. One process per node also runs the node and GPU samplers of `sample`. A command without MPI is
//! sampled from outside, as a `task`.

pub mod budget;
mod clock;
mod collector;
mod description;
mod descriptors;
pub mod environment;
mod faults;
mod hot;
mod job;
pub mod launcher;
mod lifecycle;
pub mod loader;
mod loading;
pub mod memory;
mod node_claim;
mod objects;
pub mod probe;
mod python;
mod recording_file;
mod sample;
mod schedule;
mod settings;
pub mod slots;
pub mod task;
mod threads;
mod warnings;
mod writer;

pub use clock::ticks;
pub use faults::panic_if_asked;
pub use hot::call::{Arrival, Call, Outcome};
pub use hot::counters::Tally;
pub use hot::looks::Caller;
pub use hot::ranges::{Domain, shortest_name};
pub use hot::thread::{Begun, Cached, Scratch, Thread};
pub use job::launched_as;
pub use lifecycle::{Function, Recorder, contain, recorder, start, start_in_notebook, start_without_mpi};
pub use loading::on_load;
pub use objects::communicators::{Communicator, Lineage, Membership, Route};
pub use objects::requests::Transfer;
pub use schedule::{CLOCK_EVERY_NS, Schedule};
pub use settings::{DEFAULT_BUDGET, is_disabled};
pub use warnings::{warn_in_first_rank, warn_of_failure};
