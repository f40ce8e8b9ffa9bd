//! A process's place among those that were launched together.

#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub rank: u32,
    pub size: u32,
}

impl Task {
    /// `None` if it is alone.
    pub fn launched() -> Option<Self> {
        let (rank, size) = perfmpi_launch::launchers::rank_and_size()?;
        (size > 1 && rank < size).then_some(Self { rank, size })
    }
}
