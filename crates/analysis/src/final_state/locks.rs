//! Which ranks hold locks on windows at the end. The counters say how many, and the last single calls on what.

use std::collections::BTreeSet;

use anyhow::Result;
use perfmpi_dataset::tables;

use super::LastSeen;
use crate::ids::Rank;
use crate::scope::Scope;

/// Of one rank. `MPI_Win_lock_all` is left out: it is shared, and many programs hold it throughout.
#[derive(Clone, Default)]
pub struct Locks {
    count: i64,
    /// The window and the target of those whose calls were kept.
    known: BTreeSet<(u32, Rank)>,
}

impl Locks {
    pub fn count(&mut self, counter: &tables::Counter) {
        match counter.function.0 {
            "MPI_Win_lock" => self.count += counter.calls as i64,
            "MPI_Win_unlock" => self.count -= counter.calls as i64,
            _ => {}
        }
    }

    pub fn may_hold(&self, window: Option<u32>, target: Rank) -> bool {
        let has_unknown = self.count > self.known.len() as i64;
        has_unknown || (self.count > 0 && window.is_some_and(|window| self.known.contains(&(window, target))))
    }
}

pub fn read_targets(scope: &Scope, since_ns: i64, ranks: &mut [LastSeen]) -> Result<()> {
    scope.dataset.during(&[(since_ns, i64::MAX)]).scan(|call: &tables::Call| {
        let lock = call.communicator.zip(call.peer.and_then(|peer| scope.rank(peer)));
        let Some((rank, lock)) = scope.rank(call.process).zip(lock) else { return };
        match call.function.0 {
            "MPI_Win_lock" => drop(ranks[rank].locks.known.insert(lock)),
            "MPI_Win_unlock" => drop(ranks[rank].locks.known.remove(&lock)),
            _ => {}
        }
    })
}
