//! What all threads share.

pub mod gate;
pub mod sequence_numbers;
pub mod sync_points;
