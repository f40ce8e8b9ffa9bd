//! The job's worlds: the one that was launched, and any that it spawned. A report covers one, and sums up the others.

use anyhow::Result;
use perfmpi_dataset::{Dataset, Name, tables};

use crate::axis::seconds;
use crate::report::WorldTotal;
use crate::scope::{Role, Scope};

/// Its processes are numbered `first + rank`.
#[derive(Clone, Copy)]
pub struct World {
    pub id: u32,
    pub size: u32,
    first: u32,
    command: Name,
    wall_ns: u64,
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
        let (first, last) = (&members[0], &members[members.len() - 1]);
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

pub fn totals(scope: &Scope) -> Result<Vec<WorldTotal>> {
    let empty = |world: &World| WorldTotal {
        world: world.id,
        ranks: world.size,
        command: world.command,
        wall_s: seconds(world.wall_ns),
        ..WorldTotal::default()
    };
    let mut totals: Vec<WorldTotal> = scope.worlds.iter().map(empty).collect();
    if totals.len() == 1 {
        return Ok(Vec::new());
    }
    scope.dataset.scan(|counter: &tables::Counter| {
        let total = &mut totals[scope.worlds.partition_point(|world| world.first <= counter.process).saturating_sub(1)];
        if scope.role(counter.function) != Role::Lifecycle {
            total.mpi_s += seconds(counter.time_ns);
            total.bytes_sent += counter.bytes_sent;
            total.bytes_received += counter.bytes_received;
        }
    })?;
    Ok(totals)
}
