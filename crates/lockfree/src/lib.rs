//! What the program's threads share with the collector and with each other, mostly without locks.
//!
//! This crate's own tests build it on `loom`, which tries every order and every reordering that the memory model allows.

mod cells;
mod notice;
mod ring;
mod sync;
mod table;

pub use cells::{Count, Least, Paged, least};
pub use notice::Notice;
pub use ring::Ring;
pub use table::{HandleTable, Overflow, slot_of};
