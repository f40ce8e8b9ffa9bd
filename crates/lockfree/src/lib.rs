//! What the program's threads share with the collector and with each other, mostly without locks.
//!
//! This crate's own tests build it on `loom`, which tries every order and every reordering that the memory model allows.

mod counters;
mod ring;
mod seqlock;
mod sync;
mod table;

pub use counters::{Count, Minimum, Paged, min_of};
pub use ring::Ring;
pub use seqlock::SeqLock;
pub use table::{HandleTable, Overflow, slot_of};
