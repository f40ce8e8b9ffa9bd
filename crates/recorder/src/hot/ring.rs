//! Carries events from one of the program's threads to the collector, in fixed slots. Times are in ticks.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use perfmpi_format::detail::{Origin, Part, Role};

pub const WORDS: usize = 4;

// The low bits of a slot say what it holds: one of these two, or an `EventKind`.
const PART: u64 = 0;
/// What does not fit in the part or event that follows.
const EXTRA: u64 = 7;
const KIND_BITS: u32 = 3;
const HAS_EXTRA: u64 = 1 << KIND_BITS;
/// This leaves an event's index 50 bits: three years at ten million a second.
const SUBJECT_BITS: u32 = 11;

const PREFETCH_SLOTS: u64 = 16;

/// The most slots that a part or an event takes.
pub const MAX_SLOTS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum EventKind {
    Call = 1,
    FailedCall,
    EmptyPolls,
    Region,
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawEvent {
    pub kind: EventKind,
    /// A function, or the name of a region or a value.
    pub subject: u16,
    pub index: u64,
    pub start: u64,
    pub end: u64,
    /// A return address, a region's depth, or a value's bits.
    pub argument: u64,
    pub polls: u32,
    pub busy: u64,
}

impl RawEvent {
    #[inline(always)]
    pub fn new(kind: EventKind, subject: u16, start: u64, end: u64, argument: u64) -> Self {
        Self { kind, subject, index: 0, start, end, argument, polls: 0, busy: 0 }
    }
}

/// The parts of a call come before its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Part(Part),
    Event(RawEvent),
}

/// Turns slots back into events and their parts.
#[derive(Default)]
pub struct Unpacker {
    extra: [u64; 3],
    /// Those of the event that was returned last, or that is yet to come.
    pub parts: Vec<Part>,
}

impl Unpacker {
    /// Whoever is given an event must clear the parts. `time` translates the ticks in those.
    #[inline(always)]
    pub fn unpack(&mut self, [head, a, b, c]: [u64; WORDS], time: impl Fn(u64) -> u64) -> Option<RawEvent> {
        use EventKind::*;
        let kind = match head & ((1 << KIND_BITS) - 1) {
            EXTRA => {
                self.extra = [a, b, c];
                return None;
            }
            PART => {
                let role = Role::ALL[usize::from((head >> 8) as u8)];
                let communicator = (head >> 32) as u32;
                let peer = (a >> 32) as u32;
                let tag = a as i32;
                self.parts.push(Part { peer, tag, bytes: b, number: c, ..Part::new(role, communicator) });
                // A part that completes something never has a second size.
                match (self.extra, self.parts.last_mut().filter(|_| head & HAS_EXTRA != 0)?) {
                    ([bytes_received, 0, _], part) => part.bytes_received = bytes_received,
                    ([start, thread, index], part) => {
                        part.origin = Some(Origin { thread: (thread - 1) as u32, index, start_ns: time(start) })
                    }
                }
                return None;
            }
            1 => Call,
            kind => [FailedCall, EmptyPolls, Region, Value][kind as usize - 2],
        };
        let subject = (head >> KIND_BITS) as u16 & ((1 << SUBJECT_BITS) - 1);
        let index = head >> (KIND_BITS + SUBJECT_BITS);
        let [polls, busy, _] = if kind == EmptyPolls { self.extra } else { [0; 3] };
        Some(RawEvent { kind, subject, index, start: a, end: b, argument: c, polls: polls as u32, busy })
    }
}

pub struct Ring(perfmpi_lockfree::Ring<WORDS>);

impl std::ops::Deref for Ring {
    type Target = perfmpi_lockfree::Ring<WORDS>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Ring {
    /// `capacity` is a power of two. Memory is touched only as it is used.
    pub fn new(capacity: u64) -> Self {
        Self(perfmpi_lockfree::Ring::new(capacity))
    }

    /// Overwrites the oldest slots if there is no room.
    #[inline(always)]
    pub fn put(&self, slot: Slot) {
        match slot {
            Slot::Event(event) => {
                // The collector has had these cache lines, and getting one back takes longer than a call.
                perfmpi_arch::prefetch_for_writing(self.address_ahead(PREFETCH_SLOTS));
                if event.kind == EventKind::EmptyPolls {
                    self.push([EXTRA, event.polls.into(), event.busy, 0]);
                }
                let head = (event.index << SUBJECT_BITS | u64::from(event.subject)) << KIND_BITS | event.kind as u64;
                self.push([head, event.start, event.end, event.argument]);
            }
            Slot::Part(part) => {
                if let Some(origin) = part.origin {
                    perfmpi_arch::prefetch_for_writing(self.address_ahead(PREFETCH_SLOTS));
                    self.push([EXTRA, origin.start_ns, u64::from(origin.thread) + 1, origin.index]);
                } else if part.bytes_received != 0 {
                    self.push([EXTRA, part.bytes_received, 0, 0]);
                }
                let extra = if part.origin.is_some() || part.bytes_received != 0 { HAS_EXTRA } else { 0 };
                let head = PART | extra | (part.role as u64) << 8 | u64::from(part.communicator) << 32;
                self.push([head, u64::from(part.peer) << 32 | u64::from(part.tag as u32), part.bytes, part.number]);
            }
        }
    }

    /// Gives the pages that hold nothing back to the kernel. Only the producer may call this.
    pub fn release_vacant_pages(&self) {
        for (start, bytes) in self.vacant().map(whole_pages) {
            // SAFETY: the pages lie inside the ring, where nobody reads them before they are written again.
            unsafe { libc::madvise(start, bytes, libc::MADV_DONTNEED) };
        }
    }

    /// The slots of the whole events that have not been overwritten.
    pub fn whole_events(&self) -> Vec<[u64; WORDS]> {
        let (first, mut slots) = self.snapshot();
        if first > 0 {
            // The oldest event may have lost some of its slots.
            let is_event = |[head, ..]: &[u64; WORDS]| ![PART, EXTRA].contains(&(head & ((1 << KIND_BITS) - 1)));
            slots.drain(..slots.iter().position(is_event).map_or(slots.len(), |oldest| oldest + 1));
        }
        slots
    }
}

/// The start and length of the pages that `words` fill.
fn whole_pages(words: &[AtomicU64]) -> (*mut c_void, usize) {
    // SAFETY: the call takes no pointer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let Range { start, end } = words.as_ptr_range();
    let start = start.map_addr(|address| address.next_multiple_of(page));
    (start.cast_mut().cast(), end.addr().saturating_sub(start.addr()) / page * page)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(index: u64) -> Slot {
        Slot::Event(RawEvent { index, polls: u32::MAX, busy: 9, ..RawEvent::new(EventKind::EmptyPolls, 2047, 1, 2, 3) })
    }

    fn part(number: u64) -> Slot {
        let origin = number.is_multiple_of(2).then_some(Origin { thread: 4095, index: 1 << 40, start_ns: u64::MAX });
        let bytes_received = number % 2;
        Slot::Part(Part {
            tag: -1,
            bytes: 1 << 40,
            bytes_received,
            number,
            origin,
            ..Part::new(Role::CollectiveDone, 7)
        })
    }

    fn unpack(unpacker: &mut Unpacker, slots: impl IntoIterator<Item = [u64; WORDS]>) -> Vec<Slot> {
        let mut taken = Vec::new();
        for words in slots {
            if let Some(event) = unpacker.unpack(words, |ticks| ticks) {
                taken.extend(unpacker.parts.drain(..).map(Slot::Part).chain([Slot::Event(event)]));
            }
        }
        taken
    }

    #[test]
    fn slots_cross_threads_whole_and_in_order() {
        let ring = Ring::new(64);
        let slot = |n: u64| if n.is_multiple_of(3) { event(n) } else { part(n) };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for n in 0..=21_000 {
                    while ring.room() < MAX_SLOTS {
                        std::thread::yield_now();
                    }
                    ring.put(slot(n));
                }
            });
            let mut unpacker = Unpacker::default();
            let mut taken = Vec::new();
            while taken.len() <= 21_000 {
                taken.extend(unpack(&mut unpacker, ring.drain(ring.head())));
                std::thread::yield_now();
            }
            assert_eq!(taken, (0..=21_000).map(slot).collect::<Vec<_>>());
        });
    }

    #[test]
    fn releasing_pages_frees_the_vacant_ones_and_keeps_unread_events() {
        let ring = Ring::new(1 << 15);
        let (start, bytes) = whole_pages(ring.vacant()[0]);
        let resident_pages = || {
            let mut flags = vec![0; bytes / 4096];
            // SAFETY: the pages are the ring's, and no page is smaller than `flags` allows for.
            assert_eq!(unsafe { libc::mincore(start, bytes, flags.as_mut_ptr()) }, 0);
            flags.iter().filter(|&flag| flag & 1 == 1).count()
        };
        // Once with the unread slots across the ring's end, and once in its middle.
        for read in [16_000, 20_000] {
            for n in 0..read {
                ring.put(event(n));
                ring.drain(ring.head()).for_each(drop);
            }
            (0..1000).for_each(|n| ring.put(event(n)));
            let before = resident_pages();
            ring.release_vacant_pages();
            assert!(resident_pages() < before / 4, "{} of {before}", resident_pages());
            let unread = unpack(&mut Unpacker::default(), ring.drain(ring.head()));
            assert_eq!(unread, (0..1000).map(event).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_snapshot_drops_the_call_that_lost_parts() {
        let ring = Ring::new(16);
        for n in 0..10 {
            for slot in [part(n), part(n), event(n)] {
                ring.put(slot);
            }
        }
        assert_eq!(
            unpack(&mut Unpacker::default(), ring.whole_events()),
            [part(8), part(8), event(8), part(9), part(9), event(9)]
        );
    }
}
