//! The requests that have been outstanding longest, which are mostly leaked. The older they get, the less is kept:
//! first everything, then only what a count depends on, and in the end nothing.

use perfmpi_format::detail::{Origin, Role, UNNUMBERED, peer};
use perfmpi_lockfree::Overflow;
use rustc_hash::FxHashMap;

use super::communicators::Route;
use super::requests::{Pending, Transfer};
use super::shelves::Shelves;

/// This many receives are remembered, and at least as many persistent requests.
const REMEMBERED: usize = 57_000;

/// The size of a generation in the hash table. It grows with the world, for programs that post to every rank at once.
const GENERATION: std::ops::RangeInclusive<usize> = 224..=7168;

/// How many more requests keep their detail, at first and at most.
const DETAILED: std::ops::RangeInclusive<usize> = 8192..=2 * REMEMBERED;

const KIND_BITS: u32 = 11;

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

/// What it takes to count a receive.
#[derive(Clone, Copy)]
struct Envelope {
    tag: i32,
    peer_and_kind: u32,
}

/// What it takes to match a request, and to tell how long it had to take.
struct Detail {
    envelope: Envelope,
    number: u64,
    index: u64,
    start: u64,
    bytes: u64,
}

/// What many requests have in common: a communicator, and a role, function and thread.
#[derive(Default)]
struct Kinds(Vec<(Route, (Role, u16, u32))>);

impl Kinds {
    fn envelope(&mut self, &Pending { transfer, function, origin, .. }: &Pending) -> Option<Envelope> {
        let rest = (transfer.role, function, origin.thread);
        let known = self.0.iter().rposition(|kind| (kind.0.id, kind.1) == (transfer.route.id, rest));
        let kind = Some(known.unwrap_or(self.0.len())).filter(|kind| kind >> KIND_BITS == 0)?;
        self.0.extend(known.is_none().then_some((transfer.route, rest)));
        let peer_and_kind = transfer.peer.wrapping_add(peer::SHIFT) << KIND_BITS | kind as u32;
        Some(Envelope { tag: transfer.tag, peer_and_kind })
    }

    fn reduced(&self, Envelope { tag, peer_and_kind }: Envelope) -> Pending {
        let (route, (role, function, thread)) = self.0[peer_and_kind as usize & ((1 << KIND_BITS) - 1)];
        let peer = (peer_and_kind >> KIND_BITS).wrapping_sub(peer::SHIFT);
        let transfer = Transfer { role, ..Transfer::receive(route, peer, tag) };
        Pending { function, origin: Origin { thread, ..Origin::default() }, ..reduced(transfer) }
    }

    fn whole(&self, Detail { envelope, number, index, start, bytes }: Detail) -> Pending {
        let known = self.reduced(envelope);
        let (transfer, origin) =
            (Transfer { bytes, ..known.transfer }, Origin { index, start_ns: start, ..known.origin });
        Pending { transfer, number, origin, reduced: false, ..known }
    }
}

fn reduced(transfer: Transfer) -> Pending {
    Pending { reduced: true, ..Pending::new(transfer, UNNUMBERED, Origin::default(), 0) }
}

#[derive(Default)]
pub struct Spilled {
    pub world_size: u32,
    /// Whether the user has asked for every call, whatever it takes.
    pub keeps_all: bool,
    /// How many receives and persistent requests were dropped.
    pub forgotten: u64,
    /// How many requests ended after their detail was dropped.
    pub missed: u64,
    recent: Generations,
    /// Those that a count depends on, and that fit no shelf.
    lasting: Generations,
    kinds: Kinds,
    detailed: Shelves<Detail>,
    receives: Shelves<Envelope>,
    /// Sends and collectives have been counted already, so only their number is kept.
    dropped_sends: u64,
}

impl Spilled {
    /// A request that ends late was no leak, so more are kept from then on.
    fn detailed_capacity(&self) -> usize {
        let wanted = if self.keeps_all { usize::MAX } else { DETAILED.start() + 2 * self.missed as usize };
        wanted.min(*DETAILED.end())
    }
}

impl Overflow<Pending> for Spilled {
    fn put(&mut self, handle: u64, at: u64, entry: Pending) {
        let size = (self.world_size as usize).clamp(*GENERATION.start(), *GENERATION.end());
        let capacity = self.detailed_capacity();
        let Self { recent, lasting, kinds, detailed, receives, forgotten, dropped_sends, .. } = self;
        recent.put(handle, (at, entry), size, |(handle, (at, old))| {
            let Pending { transfer, number, origin, persistent, .. } = old;
            let Some(envelope) = (!persistent && !transfer.blind).then(|| kinds.envelope(&old)).flatten() else {
                return match persistent || transfer.role == Role::ReceiveBegun {
                    true => lasting.put(handle, (at, old), REMEMBERED, |_| *forgotten += 1),
                    false => *dropped_sends += 1,
                };
            };
            let bytes = transfer.bytes.max(transfer.bytes_received);
            let detail = Detail { envelope, number, index: origin.index, start: origin.start_ns, bytes };
            detailed.put(handle, detail, capacity, |(handle, Detail { envelope, .. })| {
                match kinds.reduced(envelope).transfer.role {
                    Role::ReceiveBegun => receives.put(handle, envelope, REMEMBERED, |_| *forgotten += 1),
                    _ => *dropped_sends += 1,
                }
            });
        });
    }

    fn take(&mut self, handle: u64, before: u64) -> Option<Pending> {
        let taken = (self.recent.take(handle, before))
            .or_else(|| self.lasting.take(handle, before))
            .or_else(|| Some(self.kinds.whole(self.detailed.take(handle)?)))
            .or_else(|| Some(self.kinds.reduced(self.receives.take(handle)?)))
            .or_else(|| {
                self.dropped_sends = self.dropped_sends.checked_sub(1)?;
                Some(reduced(Transfer::send(Route::UNKNOWN, peer::UNKNOWN, 0, 0)))
            })?;
        self.missed += u64::from(taken.reduced);
        if self.detailed.is_empty() && self.receives.is_empty() {
            self.kinds.0.clear();
        }
        Some(taken)
    }

    fn is_empty(&self) -> bool {
        let has_shelved = !self.detailed.is_empty() || !self.receives.is_empty();
        self.dropped_sends == 0 && !has_shelved && self.recent.is_empty() && self.lasting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use perfmpi_format::detail::ANY_TAG;

    use super::*;

    /// In turn: a receive, a wildcard, a send and a persistent send.
    fn request(n: u64) -> Pending {
        let transfer = match n % 4 {
            0 => Transfer::receive(Route::UNKNOWN, perfmpi_format::MAX_RANKS - 1, n as i32),
            1 => Transfer::receive(Route::UNKNOWN, peer::ANY, ANY_TAG),
            _ => Transfer::send(Route::UNKNOWN, 3, 4, n),
        };
        let (origin, function) = (Origin { thread: n as u32 % 5, index: n << 20, start_ns: !n }, n as u16 % 3);
        Pending { persistent: n % 4 == 3, ..Pending::new(transfer, n, origin, function) }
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
        assert_eq!([2, 113_998].map(|send| spilled.take(send, send).unwrap().number), [UNNUMBERED, 113_998]);
    }

    #[test]
    fn leaked_receives_are_forgotten_oldest_first_and_take_little_memory() {
        let mut spilled = Spilled::default();
        (0..200_000).for_each(|n| spilled.put(n, n, request(4 * n)));
        assert!(spilled.detailed.bytes() + spilled.receives.bytes() < 1_400_000);
        let kept: Vec<u64> = (0..200_000).filter(|&n| spilled.take(n, n).is_some()).collect();
        assert_eq!(kept.len() as u64 + spilled.forgotten, 200_000);
        assert!(kept.ends_with(&(143_000..200_000).collect::<Vec<_>>()));
        assert!(spilled.is_empty());
    }

    /// Posts so many requests and ends them. Returns how many came back whole.
    fn round(spilled: &mut Spilled, requests: u64) -> u64 {
        let all = |it: Pending| (it.transfer.part(it.transfer.role, it.number), it.origin, it.function, it.persistent);
        (0..requests).for_each(|n| spilled.put(n, n, request(n)));
        let whole = (0..requests).map(|n| (n, spilled.take(n, n).unwrap())).filter(|(_, taken)| !taken.reduced);
        whole.map(|(n, taken)| assert_eq!(all(taken), all(request(n)))).count() as u64
    }

    #[test]
    fn detail_is_kept_for_as_many_requests_as_the_program_turns_out_to_end() {
        let mut spilled = Spilled::default();
        assert_eq!((round(&mut spilled, 8192), spilled.missed), (8192, 0));
        let whole = round(&mut spilled, 50_000);
        assert!(whole < 30_000 && spilled.missed == 50_000 - whole && spilled.is_empty());
        assert_eq!(round(&mut spilled, 50_000), 50_000);
        assert_eq!(round(&mut Spilled { keeps_all: true, ..Spilled::default() }, 114_000), 114_000);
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
