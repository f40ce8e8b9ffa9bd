//! Carries events from one of the program's threads to the collector, in fixed slots. Times are in ticks.

use perfmpi_format::detail::{Origin, Part, Role};

const WORDS: usize = 6;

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
    #[inline]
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

impl Slot {
    #[inline]
    fn pack(&self) -> [u64; WORDS] {
        match self {
            Slot::Event(event) => {
                let head = event.kind as u64 | u64::from(event.subject) << 16 | u64::from(event.polls) << 32;
                [head, event.index, event.start, event.end, event.argument, event.busy]
            }
            Slot::Part(part) => {
                let head = (part.role as u64) << 8 | u64::from(part.origin.is_some()) << 16;
                let envelope = u64::from(part.peer) << 32 | u64::from(part.tag as u32);
                // A part that completes something never has a second size.
                let (extra, origin) = part.origin.map_or((part.bytes_received, 0), |origin| {
                    (origin.start_ns, u64::from(origin.thread) << 48 | origin.index)
                });
                [head | u64::from(part.communicator) << 32, envelope, part.bytes, part.number, extra, origin]
            }
        }
    }

    fn unpack([head, a, b, c, d, e]: [u64; WORDS]) -> Slot {
        use EventKind::*;
        if let Some(kind) =
            [Call, FailedCall, EmptyPolls, Region, Value].into_iter().find(|&kind| kind as u8 == head as u8)
        {
            let (subject, polls) = ((head >> 16) as u16, (head >> 32) as u32);
            return Slot::Event(RawEvent { kind, subject, index: a, start: b, end: c, argument: d, polls, busy: e });
        }
        let origin =
            (head >> 16 & 1 == 1).then_some(Origin { thread: (e >> 48) as u32, index: e << 16 >> 16, start_ns: d });
        Slot::Part(Part {
            role: Role::ALL[usize::from((head >> 8) as u8)],
            communicator: (head >> 32) as u32,
            peer: (a >> 32) as u32,
            tag: a as i32,
            bytes: b,
            bytes_received: if origin.is_some() { 0 } else { d },
            number: c,
            origin,
        })
    }
}

pub struct Ring(perfmpi_handover::Ring<WORDS>);

impl Ring {
    /// `capacity` is a power of two. Memory is touched only as it is used.
    pub fn new(capacity: u64) -> Self {
        Self(perfmpi_handover::Ring::new(capacity))
    }

    #[inline]
    pub fn room(&self) -> u64 {
        self.0.room()
    }

    /// Overwrites the oldest slot if there is no room. Returns true at every eighth of the ring.
    #[inline]
    pub fn push(&self, slot: &Slot) -> bool {
        self.0.push(slot.pack())
    }

    pub fn head(&self) -> u64 {
        self.0.head()
    }

    pub fn pop(&self, until: u64) -> Option<Slot> {
        self.0.pop(until).map(Slot::unpack)
    }

    /// The whole events that have not been overwritten, with their parts.
    pub fn snapshot(&self) -> Vec<Slot> {
        let (first, slots) = self.0.snapshot();
        let mut slots = slots.into_iter().map(Slot::unpack);
        if first > 0 {
            // The oldest call may have lost some of its parts.
            slots.find(|slot| matches!(slot, Slot::Event(_)));
        }
        slots.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(index: u64) -> Slot {
        Slot::Event(RawEvent {
            index,
            polls: u32::MAX,
            busy: 9,
            ..RawEvent::new(EventKind::EmptyPolls, u16::MAX, 1, 2, 3)
        })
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

    #[test]
    fn slots_cross_threads_whole_and_in_order() {
        let ring = Ring::new(64);
        let slot = |n: u64| if n.is_multiple_of(3) { event(n) } else { part(n) };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for n in 0..20_000 {
                    while ring.room() == 0 {
                        std::thread::yield_now();
                    }
                    ring.push(&slot(n));
                }
            });
            for n in 0..20_000 {
                while ring.head() <= n {
                    std::thread::yield_now();
                }
                assert_eq!(ring.pop(n + 1), Some(slot(n)));
            }
        });
    }

    #[test]
    fn a_snapshot_drops_the_call_that_lost_parts() {
        let ring = Ring::new(8);
        for n in 0..10 {
            for slot in [part(n), part(n), event(n)] {
                ring.push(&slot);
            }
        }
        assert_eq!(ring.snapshot(), [part(8), part(8), event(8), part(9), part(9), event(9)]);
    }
}
