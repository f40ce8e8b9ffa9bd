//! Paraver's trace format. The parsers take any bytes, and never panic.

pub mod labels;
pub mod mpi;
pub mod numbers;
pub mod records;
