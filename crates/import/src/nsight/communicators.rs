//! The run's communicators, from what each rank says of its own.

use std::collections::BTreeMap;

use perfmpi_dataset::Numbering;
use rustc_hash::FxHashMap;

use super::survey::Membership;

pub struct Communicators {
    /// Nsight's ids, which all ranks share. The world has none.
    ids: Numbering<Option<i64>>,
    world_id: Option<i64>,
    /// The size of each, and the ranks that are known, by their places in it.
    groups: Vec<(u32, BTreeMap<u32, u32>)>,
    /// By rank and handle, for exports whose calls give only that.
    by_handle: FxHashMap<(u32, i64), (u32, (u32, u32))>,
}

impl Communicators {
    /// Each rank's rows are in order of time.
    pub fn new<'a>(rows: impl Iterator<Item = &'a Membership> + Clone) -> Self {
        let is_world =
            |row: &&Membership| row.parent.is_none() && row.place.is_some_and(|(place, _)| place == row.rank);
        let world = rows.clone().filter(is_world).max_by_key(|row| row.place.map(|(_, size)| size));
        let groups = vec![(world.and_then(|world| world.place).map_or(0, |(_, size)| size), BTreeMap::new())];
        let mut all = Self {
            ids: Numbering::default(),
            world_id: world.and_then(|it| it.id),
            groups,
            by_handle: FxHashMap::default(),
        };
        all.ids.number(None);
        for row in rows {
            let parent = row.parent.and_then(|parent| all.by_handle.get(&(row.rank, parent)));
            let Some((place, size)) = row.place.or(parent.map(|&(_, place)| place)) else { continue };
            // Without an id, only a group as large as the world and in its order can be told.
            if row.id.is_none() && (place, size) != (row.rank, all.groups[0].0) {
                continue;
            }
            let number = all.ids.number(row.id.filter(|&id| Some(id) != all.world_id));
            all.groups.resize(all.ids.all.len(), (size, BTreeMap::new()));
            all.groups[number as usize].1.insert(place, row.rank);
            all.by_handle.extend(row.handle.map(|handle| ((row.rank, handle), (number, (place, size)))));
        }
        all
    }

    pub fn world_size(&self) -> u32 {
        self.groups[0].0
    }

    /// Where an export describes no communicator, everything is taken to be on the world.
    pub fn of_call(&self, rank: u32, id: Option<i64>, handle: Option<i64>) -> Option<u32> {
        let by_id = || self.ids.get(&Some(id?)).or((id == self.world_id).then_some(0));
        by_id().or_else(|| Some(self.by_handle.get(&(rank, handle?))?.0)).or(self.by_handle.is_empty().then_some(0))
    }

    /// `None` if that member's file is missing.
    pub fn rank(&self, communicator: u32, place: u32) -> Option<u32> {
        if communicator == 0 { Some(place) } else { self.groups[communicator as usize].1.get(&place).copied() }
    }

    pub fn into_sizes_and_members(self, ranks: u32) -> Vec<(u32, Vec<u32>)> {
        let others = self.groups.into_iter().skip(1).map(|(size, members)| (size, members.into_values().collect()));
        [(ranks, (0..ranks).collect())].into_iter().chain(others).collect()
    }
}
