//! Single calls, regions and values, stored as delta-coded columns.

mod columns;
mod decode;
mod encode;
mod shapes;

use std::ops::Range;

pub use decode::DetailReader;
pub use encode::DetailWriter;

/// Detail times are stored in units of this many nanoseconds, rounded down.
pub const TIME_UNIT_NS: u64 = 32;

/// The most parts that one call may have.
pub const MAX_PARTS: usize = 1 << 16;

/// The payload size that a writer aims for. It keeps zstd's working memory small, and in a large world the merge's too,
/// which holds a frame of every rank.
pub fn target_payload(ranks: u32) -> usize {
    ((24 << 20) / ranks.max(1) as usize).clamp(6 << 10, 32 << 10)
}

/// Values of [`Part::peer`] that are no world rank.
pub mod peer {
    pub const NONE: u32 = u32::MAX;
    pub const ANY: u32 = u32::MAX - 1;
    /// A process outside this world, or one that could not be told.
    pub const UNKNOWN: u32 = u32::MAX - 2;

    /// Peers are stored shifted by this, which makes those values small.
    pub const SHIFT: u32 = 3;

    #[inline]
    pub fn rank(peer: u32) -> Option<u32> {
        (peer < UNKNOWN).then_some(peer)
    }
}

/// [`Part::tag`] of a receive that takes any tag.
pub const ANY_TAG: i32 = -1;

/// [`Part::number`] of a message whose place in the order is not known.
pub const UNNUMBERED: u64 = u64::MAX;

/// The place of a message among those of its bucket. The bits above hold a check of the tags that came before.
pub const SEQUENCE_COUNT_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub thread: u32,
    /// Counts every event of the thread, kept or not, so a jump shows a gap.
    pub index: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum What {
    Call {
        function: u16,
        site: u32,
        failed: bool,
    },
    /// A run of polls that found nothing. `busy_ns` is the time inside them.
    EmptyPolls {
        function: u16,
        site: u32,
        count: u64,
        busy_ns: u64,
    },
    Region {
        name: u32,
        depth: u32,
    },
    Value {
        name: u32,
        value: f64,
    },
}

/// What a call did with one message, collective or communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub role: Role,
    /// 0 for none.
    pub communicator: u32,
    /// A world rank (for a collective, its root) or one of [`peer`].
    pub peer: u32,
    pub tag: i32,
    /// The size of a message, or what a collective sent.
    pub bytes: u64,
    /// What a collective received.
    pub bytes_received: u64,
    /// The sequence number of a message or a collective.
    pub number: u64,
    /// The call that began what this one completes.
    pub origin: Option<Origin>,
}

impl Part {
    #[inline]
    pub const fn new(role: Role, communicator: u32) -> Self {
        Self { role, communicator, peer: peer::NONE, tag: 0, bytes: 0, bytes_received: 0, number: 0, origin: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub thread: u32,
    pub index: u64,
    pub start_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// Names the communicator, peer and tag of a call that moved nothing.
    Mention,
    /// A send that was complete when the call returned.
    Sent,
    SendBegun,
    SendDone,
    ReceiveBegun,
    Received,
    /// A nonblocking receive with a wildcard. It was numbered on completion, so perhaps out of turn.
    ReceivedWildcard,
    /// A receive that was cancelled, freed or failed.
    ReceiveAbandoned,
    /// A probe found the message with this sequence number.
    Probed,
    Collective,
    CollectiveBegun,
    CollectiveDone,
}

impl Role {
    pub const ALL: [Role; 12] = [
        Role::Mention,
        Role::Sent,
        Role::SendBegun,
        Role::SendDone,
        Role::ReceiveBegun,
        Role::Received,
        Role::ReceivedWildcard,
        Role::ReceiveAbandoned,
        Role::Probed,
        Role::Collective,
        Role::CollectiveBegun,
        Role::CollectiveDone,
    ];
}

/// The content of one detail frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    events: Vec<(Event, Range<u32>)>,
    parts: Vec<Part>,
}

impl Detail {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Event, &[Part])> {
        self.events.iter().map(|(event, parts)| (event, &self.parts[parts.start as usize..parts.end as usize]))
    }
}
