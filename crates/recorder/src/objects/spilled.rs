//! The requests that have been outstanding longest, which are mostly leaked. The older they get, the less is kept:
//! first everything, then only what a count depends on, and in the end nothing.

use std::collections::VecDeque;

use perfmpi_format::detail::{Origin, Role, UNNUMBERED};
use perfmpi_handover::Overflow;
use rustc_hash::FxHashMap;

use super::communicators::Route;
use super::requests::{Pending, Transfer};

/// This many receives are remembered, and at least as many persistent requests.
const REMEMBERED: usize = 57_000;

/// The size of a generation of whole entries. It grows with the world, for programs that post to every rank at once.
const GENERATION: std::ops::RangeInclusive<usize> = 448..=7168;

/// A thread that posts requests with fewer than so many events between them is taken to want them back. A generation
/// may then be this large.
const BURST: (u64, usize) = (4, 3584);

/// Requests come here only roughly in the order of their events.
const OUT_OF_ORDER: u64 = 8192;

const SHELF: usize = 2048;
const KIND_BITS: u32 = 11;
/// Makes the peers that are no rank small.
const PEER_SHIFT: u32 = 3;

type Whole = FxHashMap<u64, (u64, Pending)>;

/// Young and old.
#[derive(Default)]
struct Generations([Whole; 2]);

impl Generations {
    /// Once the young generation has reached `size`, it takes the place of the old one, which goes to `retire`.
    /// Their memory is used again: the holes that freeing it would leave among a leaking program's own add up.
    fn put(&mut self, handle: u64, stored: (u64, Pending), size: usize, retire: impl FnMut((u64, (u64, Pending)))) {
        let [young, old] = &mut self.0;
        if young.len() >= size {
            old.drain().for_each(retire);
            std::mem::swap(young, old);
        }
        young.insert(handle, stored);
    }

    fn take(&mut self, handle: u64, before: u64) -> Option<Pending> {
        let holder = self.0.iter_mut().find(|held| held.get(&handle).is_some_and(|&(at, _)| at <= before))?;
        let taken = holder.remove(&handle);
        if holder.is_empty() {
            *holder = Whole::default();
        }
        taken.map(|(_, pending)| pending)
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(Whole::is_empty)
    }
}

/// What it takes to count a receive, in 16 bytes.
#[derive(Clone, Copy)]
struct Receive {
    handle: u64,
    tag: i32,
    peer_and_kind: u32,
}

#[derive(Default)]
struct Receives {
    /// Oldest first, each sorted by handle.
    shelves: VecDeque<Vec<Receive>>,
    /// The communicators and functions that they were posted with.
    kinds: Vec<(Route, u16)>,
}

impl Receives {
    fn reduce(&mut self, handle: u64, &Pending { transfer, function, .. }: &Pending) -> Option<Receive> {
        let known = self.kinds.iter().rposition(|kind| (kind.0.id, kind.1) == (transfer.route.id, function));
        let kind = Some(known.unwrap_or(self.kinds.len())).filter(|kind| kind >> KIND_BITS == 0)?;
        self.kinds.extend(known.is_none().then_some((transfer.route, function)));
        let peer_and_kind = transfer.peer.wrapping_add(PEER_SHIFT) << KIND_BITS | kind as u32;
        Some(Receive { handle, tag: transfer.tag, peer_and_kind })
    }

    /// Returns how many were forgotten to make room.
    fn shelve(&mut self, receive: Receive) -> usize {
        let is_full = self.shelves.back().is_none_or(|newest| newest.len() == SHELF);
        let forgotten = if is_full { self.clear_a_shelf() } else { 0 };
        if let Some(newest) = self.shelves.back_mut() {
            newest.insert(newest.partition_point(|other| other.handle < receive.handle), receive);
        }
        forgotten
    }

    fn clear_a_shelf(&mut self) -> usize {
        let held: usize = self.shelves.iter().map(Vec::len).sum();
        if held + SHELF <= self.shelves.len() * SHELF {
            self.close_up();
        } else if self.shelves.len() <= REMEMBERED.div_ceil(SHELF) {
            self.shelves.push_back(Vec::with_capacity(SHELF));
        } else {
            self.shelves.rotate_left(1);
            return self.shelves.back_mut().map_or(0, |oldest| oldest.drain(..).len());
        }
        0
    }

    /// Moves receives to older shelves until those are full.
    fn close_up(&mut self) {
        let mut shelves = self.shelves.make_contiguous();
        while let Some(shelf) = shelves.split_off_first_mut() {
            for newer in shelves.iter_mut() {
                shelf.extend(newer.drain(newer.len().saturating_sub(SHELF - shelf.len())..));
            }
            shelf.sort_unstable_by_key(|receive| receive.handle);
        }
    }

    fn take(&mut self, handle: u64) -> Option<Pending> {
        let Receive { tag, peer_and_kind, .. } = self.shelves.iter_mut().rev().find_map(|shelf| {
            let at = shelf.binary_search_by_key(&handle, |receive| receive.handle).ok()?;
            Some(shelf.remove(at))
        })?;
        let (route, function) = self.kinds[peer_and_kind as usize & ((1 << KIND_BITS) - 1)];
        if self.is_empty() {
            *self = Self::default();
        }
        let transfer = Transfer::receive(route, (peer_and_kind >> KIND_BITS).wrapping_sub(PEER_SHIFT), tag);
        let (number, origin) = (UNNUMBERED, Origin::default());
        Some(Pending { transfer, number, origin, function, persistent: false, active: true, reduced: true })
    }

    fn is_empty(&self) -> bool {
        self.shelves.iter().all(Vec::is_empty)
    }
}

#[derive(Default)]
pub struct Spilled {
    pub world_size: u32,
    /// How many receives and persistent requests were dropped.
    pub forgotten: u64,
    recent: Generations,
    /// The call that began the first of the young generation.
    young_since: Origin,
    /// Those that a count depends on, and that cannot be reduced.
    lasting: Generations,
    receives: Receives,
}

impl Overflow<Pending> for Spilled {
    fn put(&mut self, handle: u64, at: u64, entry: Pending) {
        let size = (self.world_size as usize).clamp(*GENERATION.start(), *GENERATION.end());
        let (young, first, now) = (self.recent.0[0].len(), self.young_since, entry.origin);
        let is_sparse =
            now.thread == first.thread && now.index.abs_diff(first.index) > BURST.0 * young as u64 + OUT_OF_ORDER;
        let size = if is_sparse { size } else { size.max(BURST.1) };
        if young == 0 || young >= size {
            self.young_since = now;
        }
        let Self { recent, lasting, receives, forgotten, .. } = self;
        recent.put(handle, (at, entry), size, |(handle, (at, old))| {
            // A send or collective has been counted already, and loses only the detail of its completion.
            if !old.persistent && old.transfer.role != Role::ReceiveBegun {
                return;
            }
            match (!old.persistent && !old.transfer.blind).then(|| receives.reduce(handle, &old)).flatten() {
                Some(receive) => *forgotten += receives.shelve(receive) as u64,
                None => lasting.put(handle, (at, old), REMEMBERED, |_| *forgotten += 1),
            }
        });
    }

    fn take(&mut self, handle: u64, before: u64) -> Option<Pending> {
        let whole = self.recent.take(handle, before).or_else(|| self.lasting.take(handle, before));
        whole.or_else(|| self.receives.take(handle))
    }

    fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.lasting.is_empty() && self.receives.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use perfmpi_format::detail::{ANY_TAG, peer};

    use super::*;

    /// In turn: a receive, a wildcard, a send and a persistent send.
    fn request(n: u64) -> Pending {
        let transfer = match n % 4 {
            0 => Transfer::receive(Route::UNKNOWN, perfmpi_format::MAX_RANKS - 1, n as i32),
            1 => Transfer::receive(Route::UNKNOWN, peer::ANY, ANY_TAG),
            _ => Transfer::send(Route::UNKNOWN, 3, 4, n),
        };
        let (origin, function) = (Origin::default(), n as u16 % 3);
        Pending { transfer, number: n, origin, function, persistent: n % 4 == 3, active: true, reduced: false }
    }

    fn holding(requests: std::ops::Range<u64>) -> Spilled {
        let mut spilled = Spilled::default();
        requests.for_each(|n| spilled.put(n, n, request(n)));
        spilled
    }

    #[test]
    fn all_that_counts_depend_on_is_kept_up_to_the_limit() {
        let mut spilled = holding(0..114_000);
        let counted = |it: Pending| (it.transfer.peer, it.transfer.tag, it.transfer.bytes, it.function, it.persistent);
        for n in (0..114_000).filter(|n| n % 4 != 2) {
            assert_eq!(spilled.take(n, n).map(counted), Some(counted(request(n))), "{n}");
        }
        assert_eq!(spilled.forgotten, 0);
        assert_eq!([2, 113_998].map(|send| spilled.take(send, send).map(|it| it.number)), [None, Some(113_998)]);
    }

    #[test]
    fn leaked_receives_are_forgotten_oldest_first_and_take_a_megabyte() {
        let mut spilled = Spilled::default();
        (0..200_000).for_each(|n| spilled.put(n, n, request(4 * n)));
        assert!(
            spilled.receives.shelves.iter().map(|shelf| shelf.capacity() * size_of::<Receive>()).sum::<usize>()
                < 1_000_000
        );
        let kept: Vec<u64> = (0..200_000).filter(|&n| spilled.take(n, n).is_some()).collect();
        assert_eq!(kept.len() as u64 + spilled.forgotten, 200_000);
        assert!(kept.ends_with(&(143_000..200_000).collect::<Vec<_>>()));
        assert!(spilled.is_empty());
    }

    #[test]
    fn a_burst_stays_whole_and_a_trickle_does_not() {
        let whole = |events_apart: u64| {
            let mut spilled = Spilled::default();
            let origin = |n| Origin { index: n * events_apart, ..Origin::default() };
            (0..7000).for_each(|n| spilled.put(n, n, Pending { origin: origin(n), ..request(4 * n) }));
            (0..7000).filter(|&n| !spilled.take(n, n).unwrap().reduced).count()
        };
        assert_eq!((whole(3), whole(100) <= 896), (7000, true));
    }

    #[test]
    fn receives_that_complete_make_room_without_a_loss() {
        let mut spilled = Spilled::default();
        for n in 0..500_000 {
            spilled.put(n, n, request(4 * n));
            if let Some(older) = n.checked_sub(5000).filter(|older| older % 10 != 0) {
                assert!(spilled.take(older, n).is_some(), "{older}");
            }
        }
        assert!(spilled.forgotten == 0 && (0..500_000).step_by(10).all(|n| spilled.take(n, n).is_some()));
    }
}
