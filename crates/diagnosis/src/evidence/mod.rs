//! Evidence that several rules use.

pub mod blocked;
pub mod cores;
pub mod gpus;
pub mod growth;
pub mod lateness;
pub mod location;
pub mod neighbours;
pub mod rising;
pub mod slowest_call;
