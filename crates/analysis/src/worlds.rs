//! The job's worlds: the one that was launched, and any that it spawned. A report covers one, and sums up the others.

use anyhow::Result;
use perfmpi_dataset::{Dataset, Name, tables};

/// Its processes are numbered `first + rank`.
#[derive(Clone, Copy, Default)]
pub struct World {
    pub id: u32,
    pub size: u32,
    pub first: u32,
    pub command: Name,
    pub wall_ns: u64,
}

impl World {
    #[inline]
    pub fn rank_of(&self, process: u32) -> Option<u32> {
        process.checked_sub(self.first).filter(|&rank| rank < self.size)
    }
}

/// `processes` are in order of their numbers.
pub fn read(dataset: &Dataset, processes: &[tables::Process]) -> Result<Vec<World>> {
    let world = |(id, members): (u32, &[tables::Process])| {
        let first = &members[0];
        let last = &members[members.len() - 1];
        let size = if id == 0 { Some(dataset.manifest.ranks) } else { first.world_size };
        let wall_ns =
            |it: &tables::Process| it.start_ns.map_or(0, |start_ns| it.end_ns.saturating_sub(start_ns).max(0) as u64);
        World {
            id,
            size: size.or(last.rank.map(|rank| rank + 1)).unwrap_or(1),
            first: first.process - first.rank.unwrap_or(0),
            command: first.command,
            wall_ns: members.iter().map(wall_ns).fold(0, u64::saturating_add),
        }
    };
    anyhow::ensure!(!processes.is_empty(), "the dataset holds no process");
    Ok((0..).zip(processes.chunk_by(|a, b| a.world == b.world)).map(world).collect())
}
