//! Evidence that several rules use.

pub mod blocked;
pub mod cores;
pub mod deadlock;
pub mod fabric;
pub mod failed_collective;
pub mod gpu_health;
pub mod gpus;
pub mod growth;
pub mod hardware;
pub mod library_threads;
pub mod location;
pub mod neighbours;
pub mod pickling;
pub mod polling;
pub mod processor;
pub mod quickest_calls;
pub mod rising;
pub mod slowest_call;
pub mod work;
