//! Where a trace's rows go among those of a recording that it may join.

/// Past the parts of any recording.
pub const PART: usize = 900_000;
