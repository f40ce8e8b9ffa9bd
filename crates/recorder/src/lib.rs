//! Records the process that it lives in. It knows no library's ABI: handles are plain words here.
//!
//! The program's threads run `hot`, which updates their own counters and what is `shared`. The `collector` thread turns
//! those into frames, which the `writer` thread stores. One process on each node, its leader, also samples the node.

pub mod budget;
mod collector;
mod hot;
mod lifecycle;
pub mod node_leader;
mod objects;
pub mod schedule;
mod shared;
pub mod writer;

pub use hot::call::{Call, Outcome};
pub use hot::call_site_sample::Caller;
pub use hot::counters::Statistic;
pub use hot::ranges::{Domain, shortest_name};
pub use hot::state::Scratch;
pub use hot::thread::{CachedCommunicator, StartedCall, Thread};
pub use lifecycle::{MainThread, may_record, start, start_in_notebook, start_without_mpi};
pub use objects::communicators::{Communicator, Lineage, Membership, Route};
pub use objects::requests::{Arrival, Transfer};
pub use shared::gate::{Plan, WINDOW_COLLECTIVES};
pub use shared::groups::Group;
pub use shared::{Function, Recorder, recorder};
