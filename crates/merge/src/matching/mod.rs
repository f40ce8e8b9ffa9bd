//! Pairs the ends of messages, gathers the members of collectives, and finds who waited for whom.

pub mod collectives;
mod eviction;
pub(crate) mod messages;
pub(crate) mod one_sided;
pub mod waits;
