//! The requests that do not fit the lock-free table. They have been outstanding longest, and are mostly leaked.
//!
//! A leak cannot be told from a long wait. So the newer ones keep their detail, and older ones only what a count needs:
//! a receive its envelope, and a send nothing, since it was counted when it began.

mod indexed;
mod packing;
mod sorted;

use perfmpi_format::detail::{Role, peer};
use perfmpi_lockfree::{HandleTable, Overflow};

use self::indexed::IndexedStore;
use self::packing::{Detail, Envelope, Packer, without_detail};
use self::sorted::SortedStore;
use super::communicators::Route;
use super::requests::{Pending, Transfer};

pub type Requests = HandleTable<Pending, OverflowStore>;

/// This many receives are remembered, and as many persistent requests.
const MAX_COUNTED: usize = 57_000;

/// How many requests keep their detail, at first and at most.
const MIN_DETAILED: usize = 8192;
const MAX_DETAILED: usize = 2 * MAX_COUNTED;

/// Up to this size, a world makes room for a send to each rank and a receive from each.
const MAX_PEERS: usize = 7168;

#[derive(Clone, Copy, Default)]
pub struct RequestLosses {
    /// How many receives and persistent requests were dropped.
    pub forgotten: u64,
    /// How many requests ended after their detail was dropped.
    pub without_detail: u64,
}

#[derive(Default)]
pub struct OverflowStore {
    pub losses: RequestLosses,
    /// How many more than `MIN_DETAILED` keep their detail from the start.
    extra_detailed: usize,
    packer: Packer,
    detailed: IndexedStore<Detail>,
    old_receives: SortedStore<Envelope>,
    old_sends: u64,
    /// Persistent requests, and the few receives that cannot be packed. Their counts need all of them.
    unpacked: IndexedStore<Pending>,
    /// Apart, so that sends that leak never push those out.
    unpacked_sends: IndexedStore<Pending>,
}

impl OverflowStore {
    /// `keeps_all` says that the user has asked for every call, whatever it takes.
    pub fn configure(&mut self, world_size: u32, keeps_all: bool) {
        self.extra_detailed = if keeps_all { MAX_DETAILED } else { 2 * MAX_PEERS.min(world_size as usize) };
    }

    /// A request that ends late was no leak, so more are kept from then on.
    fn detailed_capacity(&self) -> usize {
        let wanted = MIN_DETAILED + self.extra_detailed + 2 * self.losses.without_detail as usize;
        wanted.min(MAX_DETAILED)
    }

    fn put_detailed(&mut self, handle: u64, at: u64, detail: Detail) {
        let capacity = self.detailed_capacity();
        self.detailed.put(handle, at, detail, capacity, |handle, Detail { envelope, .. }| {
            if self.packer.role(envelope) == Role::ReceiveBegun {
                self.losses.forgotten += self.old_receives.put(handle, envelope, MAX_COUNTED);
            } else {
                self.old_sends += 1;
            }
        });
    }

    fn find(&mut self, handle: u64, before: u64) -> Option<Pending> {
        if let Some(detail) = self.detailed.take(handle, before) {
            return Some(self.packer.unpack(detail));
        }
        if let Some(pending) = self.unpacked.take(handle, before).or_else(|| self.unpacked_sends.take(handle, before)) {
            return Some(pending);
        }
        if let Some(envelope) = self.old_receives.take(handle) {
            return Some(self.packer.unpack_envelope(envelope));
        }
        self.old_sends = self.old_sends.checked_sub(1)?;
        Some(without_detail(Transfer::send(Route::UNKNOWN, peer::UNKNOWN, 0, 0)))
    }

    fn holds_packed(&self) -> bool {
        !self.detailed.is_empty() || !self.old_receives.is_empty()
    }
}

impl Overflow<Pending> for OverflowStore {
    fn put(&mut self, handle: u64, at: u64, pending: Pending) {
        if let Some(detail) = self.packer.pack(&pending) {
            self.put_detailed(handle, at, detail);
        } else if pending.persistent || pending.transfer.role == Role::ReceiveBegun {
            self.unpacked.put(handle, at, pending, MAX_COUNTED, |_, _| self.losses.forgotten += 1);
        } else {
            self.unpacked_sends.put(handle, at, pending, MIN_DETAILED, |_, _| self.old_sends += 1);
        }
    }

    fn take(&mut self, handle: u64, before: u64) -> Option<Pending> {
        let pending = self.find(handle, before)?;
        self.losses.without_detail += u64::from(pending.lost_detail);
        if !self.holds_packed() {
            self.packer.clear();
        }
        Some(pending)
    }

    fn is_empty(&self) -> bool {
        self.old_sends == 0 && !self.holds_packed() && self.unpacked.is_empty() && self.unpacked_sends.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use perfmpi_format::detail::{ANY_TAG, Origin, UNNUMBERED};

    use super::*;

    /// In turn: a receive, a wildcard, a send and a persistent send.
    fn request(n: u64) -> Pending {
        let transfer = match n % 4 {
            0 => Transfer::receive(Route::UNKNOWN, perfmpi_format::MAX_RANKS - 1, n as i32),
            1 => Transfer::receive(Route::UNKNOWN, peer::ANY, ANY_TAG),
            _ => Transfer::send(Route::UNKNOWN, 3, 4, n),
        };
        let origin = Origin { thread: n as u32 % 5, index: n << 20, start_ns: !n };
        let function = n as u16 % 3;
        Pending { persistent: n % 4 == 3, ..Pending::new(transfer, n, origin, function) }
    }

    fn holding(requests: std::ops::Range<u64>) -> OverflowStore {
        let mut store = OverflowStore::default();
        requests.for_each(|n| store.put(n, n, request(n)));
        store
    }

    #[test]
    fn all_that_counts_depend_on_is_kept_up_to_the_limit() {
        let mut store = holding(0..114_000);
        let counted = |it: Pending| (it.transfer.peer, it.transfer.tag, it.transfer.bytes, it.function, it.persistent);
        for n in (0..114_000).filter(|n| n % 4 != 2) {
            assert_eq!(store.take(n, n).map(counted), Some(counted(request(n))), "{n}");
        }
        assert_eq!(store.losses.forgotten, 0);
        assert_eq!([2, 113_998].map(|send| store.take(send, send).unwrap().number), [UNNUMBERED, 113_998]);
    }

    #[test]
    fn leaked_receives_are_forgotten_oldest_first_and_take_little_memory() {
        let mut store = OverflowStore::default();
        (0..200_000).for_each(|n| store.put(n, n, request(4 * n)));
        assert!(store.detailed.bytes() + store.old_receives.bytes() < 1_400_000);
        assert!(store.detailed.index_bytes() < 100_000);
        let kept: Vec<u64> = (0..200_000).filter(|&n| store.take(n, n).is_some()).collect();
        assert_eq!(kept.len() as u64 + store.losses.forgotten, 200_000);
        assert!(kept.ends_with(&(143_000..200_000).collect::<Vec<_>>()));
        assert!(store.is_empty());
    }

    /// Posts so many requests and ends them. Returns how many came back whole.
    fn round(store: &mut OverflowStore, requests: u64) -> u64 {
        let all = |it: Pending| (it.transfer.part(it.transfer.role, it.number), it.origin, it.function, it.persistent);
        (0..requests).for_each(|n| store.put(n, n, request(n)));
        let whole = (0..requests).map(|n| (n, store.take(n, n).unwrap())).filter(|(_, taken)| !taken.lost_detail);
        whole.map(|(n, taken)| assert_eq!(all(taken), all(request(n)))).count() as u64
    }

    #[test]
    fn detail_is_kept_for_as_many_requests_as_the_program_turns_out_to_end() {
        let mut store = OverflowStore::default();
        assert_eq!((round(&mut store, 8192), store.losses.without_detail), (8192, 0));
        let whole = round(&mut store, 50_000);
        assert!(whole < 30_000 && store.losses.without_detail == 50_000 - whole && store.is_empty());
        assert_eq!(round(&mut store, 50_000), 50_000);
        assert_eq!(
            round(&mut OverflowStore { extra_detailed: MAX_DETAILED, ..OverflowStore::default() }, 114_000),
            114_000
        );
    }

    #[test]
    fn receives_that_complete_make_room_without_a_loss() {
        let mut store = OverflowStore::default();
        for n in 0..500_000 {
            store.put(n, n, request(4 * n));
            if let Some(older) = n.checked_sub(5000).filter(|older| older % 10 != 0) {
                assert!(store.take(older, n).is_some(), "{older}");
            }
        }
        assert!(store.losses.forgotten == 0 && (0..500_000).step_by(10).all(|n| store.take(n, n).is_some()));
    }

    #[test]
    fn a_reused_handle_gives_each_caller_its_own_request() {
        let mut store = OverflowStore::default();
        store.put(7, 10, request(0));
        store.put(7, 30, request(4));
        let numbers = [20, 40, 50].map(|before| store.take(7, before).map(|pending| pending.number));
        assert_eq!(numbers, [Some(0), Some(4), None]);
    }

    #[test]
    fn receives_of_more_kinds_than_can_be_packed_are_kept_whole() {
        let mut store = OverflowStore::default();
        for function in 0..3000 {
            store.put(function.into(), 1, Pending { function, ..request(0) });
        }
        for function in 0..3000 {
            assert_eq!(store.take(function.into(), 1).map(|pending| pending.function), Some(function));
        }
    }

    #[test]
    fn sends_keep_their_detail_after_more_kinds_than_can_be_packed() {
        let mut store = holding(0..1);
        for function in 0..3000 {
            store.put(1, 1, Pending { function, ..request(2) });
            assert!(!store.take(1, 1).unwrap().lost_detail, "{function}");
        }
    }

    #[test]
    fn threads_that_overflow_the_table_lose_nothing() {
        let requests = &Requests::new(2);
        let post_and_complete = |handles: std::ops::Range<u64>, round: u64| {
            for handle in handles.clone() {
                requests.insert(handle, round, Pending { number: handle + round, ..request(0) });
            }
            for handle in handles {
                assert_eq!(requests.take(handle, round).map(|pending| pending.number), Some(handle + round));
            }
        };
        std::thread::scope(|scope| {
            for first in [100, 200, 300, 400] {
                scope.spawn(move || (0..300).for_each(|round| post_and_complete(first..first + 20, round)));
            }
        });
    }
}
