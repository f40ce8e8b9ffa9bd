//! Native stacks, without signals and without stopping the thread.

pub(crate) mod events;
pub(crate) mod frames;
pub(crate) mod perf_event;
mod rules;
pub(crate) mod unwind;

pub use self::events::refusal;
pub use self::unwind::Frame;
