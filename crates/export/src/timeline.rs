//! All the events of a cut, by track and then by time. The three trace formats are written from this.

use std::collections::BTreeSet;

use perfmpi_dataset::{ByAddress, Name, Numbering, Span};
use perfmpi_sorter::Sorter;
use serde::{Deserialize, Serialize};

use crate::series::CounterTrack;
use crate::track::Track;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MpiCall {
    /// For a run of polls, which is drawn as long as the time inside them.
    pub polls: Option<u64>,
    pub site: Option<u32>,
    pub communicator: Option<u32>,
    /// A process of the dataset.
    pub peer: Option<u32>,
    pub sequence: Option<u64>,
    pub bytes_sent: u64,
    pub bytes_received: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum KernelKind {
    Compute,
    Nccl,
    Graph,
}

pub const GEOMETRY: [&str; 10] = [
    "grid_x",
    "grid_y",
    "grid_z",
    "block_x",
    "block_y",
    "block_z",
    "static_shared_bytes",
    "dynamic_shared_bytes",
    "local_bytes",
    "registers",
];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum SliceKind {
    Mpi(MpiCall),
    Runtime {
        is_openacc: bool,
        correlation: Option<u64>,
    },
    Region {
        is_loose: bool,
    },
    Kernel {
        kind: KernelKind,
        correlation: Option<u64>,
        geometry: [Option<u64>; GEOMETRY.len()],
    },
    Copy {
        bytes: Option<u64>,
        correlation: Option<u64>,
    },
    /// Calls were made here that were not kept.
    Gap,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Slice {
    pub start_ns: i64,
    pub end_ns: i64,
    /// In the timeline's names.
    pub name: u32,
    pub what: SliceKind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ArrowKind {
    /// `posted_ns` is when the receive began, and `left_ns` when the message could first go.
    Message {
        communicator: u32,
        tag: i32,
        bytes: u64,
        posted_ns: i64,
        left_ns: i64,
    },
    Launch {
        is_copy: bool,
    },
}

/// From the start of a call, to the end of the call that received the message or the start of the GPU's work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Arrow {
    pub id: u64,
    pub from: (Track, i64),
    pub to: (Track, i64),
    pub kind: ArrowKind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Item {
    /// Comes before all else of its time.
    Arrived(Arrow),
    Slice(Slice),
    /// These two come after the slices that begin at their time.
    Launched(Arrow),
    Leaves(Arrow),
    /// With a number in the timeline's series.
    CounterValue(u32, f64),
    Step {
        number: u64,
        length_ns: i64,
    },
}

/// The track, the time, and what orders the items of one time.
pub type Place = (u32, i64, i64);

#[derive(Default)]
pub struct Items {
    pub sorted: Sorter<Place, Item>,
    pub tracks: Numbering<Track>,
    /// From the first event to the last.
    pub seen: Option<Span>,
}

#[derive(Default)]
pub struct Timeline {
    pub items: Items,
    pub legend: Legend,
}

#[derive(Default)]
pub struct Legend {
    pub names: Numbering<ByAddress>,
    pub series: Numbering<CounterTrack>,
    /// In order, with the first thread of every member.
    pub tracks: BTreeSet<Track>,
    /// From the first event to the last. Its start is time 0 of the export.
    pub span: Span,
    /// Whether some message of the members is left out, for lack of its other end.
    pub lacks_messages: bool,
    /// Whether some regions do not nest.
    pub has_loose_regions: bool,
}

impl Legend {
    pub fn name(&self, slice: &Slice) -> Name {
        self.names[slice.name].0
    }
}

impl Items {
    pub fn push(&mut self, track: Track, at_ns: i64, item: Item) {
        let (order, end_ns) = match item {
            Item::Arrived(_) => (i64::MIN, at_ns),
            // The longest first, and of two as long the region.
            Item::Slice(Slice { end_ns, what, .. }) => {
                (2 * (at_ns - end_ns) - i64::from(matches!(what, SliceKind::Region { .. })), end_ns)
            }
            Item::Launched(_) | Item::Leaves(_) => (1, at_ns),
            Item::CounterValue(..) | Item::Step { .. } => (2, at_ns),
        };
        self.see((at_ns, end_ns));
        self.sorted.push((self.tracks.number(track), at_ns, order), &item);
    }

    pub fn see(&mut self, span: Span) {
        self.seen = Some(self.seen.map_or(span, |seen| (seen.0.min(span.0), seen.1.max(span.1))));
    }
}
