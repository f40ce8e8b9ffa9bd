//! What the recorder remembers about the program's MPI objects, by handle. Every table is bounded.

pub mod cache;
pub mod collectives;
pub mod communicators;
pub mod datatypes;
pub mod groups;
pub mod overflow;
pub mod requests;
