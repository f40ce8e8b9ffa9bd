//! The member lists of communicators. They are shared and never freed, so a request can outlive its communicator.

use perfmpi_format::detail::peer;
use perfmpi_format::records::{RankRun, Record};
use rustc_hash::FxHashMap;

/// Bounds the memory of all groups together, in bytes.
const MAX_BYTES: usize = 2 << 20;

pub struct Group {
    pub id: u32,
    pub size: u32,
    ranks: Ranks,
}

enum Ranks {
    Regular(RankRun),
    Listed(Box<[i32]>),
}

pub static NO_GROUP: Group = Group { id: 0, size: 0, ranks: Ranks::Regular(RankRun { first: 0, step: 0, count: 0 }) };

impl Group {
    #[inline]
    pub fn world_rank(&self, rank: i32) -> u32 {
        let world_rank = match &self.ranks {
            _ if rank as u32 >= self.size => -1,
            Ranks::Regular(run) => run.at(rank as u32),
            Ranks::Listed(ranks) => ranks[rank as usize],
        };
        u32::try_from(world_rank).unwrap_or(peer::UNKNOWN)
    }
}

#[derive(Default)]
pub struct Groups {
    known: FxHashMap<Vec<RankRun>, &'static Group>,
    bytes: usize,
    pub unwritten: Vec<Record>,
}

impl Groups {
    /// `None` once the memory for groups is used up.
    pub fn intern(&mut self, world_ranks: &[i32]) -> Option<&'static Group> {
        let runs = RankRun::pack(world_ranks);
        if let Some(&group) = self.known.get(&runs) {
            return Some(group);
        }
        let listed = if runs.len() == 1 { 0 } else { size_of_val(world_ranks) };
        self.bytes = Some(self.bytes + 128 + size_of_val(&runs[..]) + listed).filter(|&bytes| bytes <= MAX_BYTES)?;
        let ranks = if let [run] = runs[..] { Ranks::Regular(run) } else { Ranks::Listed(world_ranks.into()) };
        let id = self.known.len() as u32 + 1;
        let group = &*Box::leak(Box::new(Group { id, size: world_ranks.len() as u32, ranks }));
        self.unwritten.push(Record::Group { id, ranks: runs.clone() });
        self.known.insert(runs, group);
        Some(group)
    }
}
