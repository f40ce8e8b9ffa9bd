//! All the events of a cut, by track and then by time. The three trace formats are written from this.

use std::collections::BTreeSet;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, Ending, Name, Numbering, Span, tables};
use perfmpi_sorter::Sorter;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::cut::Cut;
use crate::series::{self, Series};
use crate::track::{Row, Track};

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
pub enum What {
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
    pub what: What,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Cargo {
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
    pub cargo: Cargo,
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
    Reading(u32, f64),
    Step {
        number: u64,
        length_ns: i64,
    },
}

/// The track, the time, and what orders the items of one time.
pub type Place = (u32, i64, i64);

pub struct Items {
    pub sorted: Sorter<Place, Item>,
    pub tracks: Numbering<Track>,
    seen: Option<Span>,
}

pub struct Timeline {
    pub items: Items,
    pub legend: Legend,
}

#[derive(Default)]
pub struct Legend {
    pub names: Numbering<ByAddress>,
    pub series: Numbering<Series>,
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
    fn push(&mut self, track: Track, at_ns: i64, item: Item) {
        let (order, end_ns) = match item {
            Item::Arrived(_) => (i64::MIN, at_ns),
            // The longest first, and of two as long the region.
            Item::Slice(Slice { end_ns, what, .. }) => {
                (2 * (at_ns - end_ns) - i64::from(matches!(what, What::Region { .. })), end_ns)
            }
            Item::Launched(_) | Item::Leaves(_) => (1, at_ns),
            Item::Reading(..) | Item::Step { .. } => (2, at_ns),
        };
        self.see((at_ns, end_ns));
        self.sorted.push((self.tracks.number(track), at_ns, order), &item);
    }

    fn see(&mut self, span: Span) {
        self.seen = Some(self.seen.map_or(span, |seen| (seen.0.min(span.0), seen.1.max(span.1))));
    }
}

/// By member and correlation: first a call, and then what it launched, with whether that is a copy.
type Launches = Sorter<(u32, u64, bool), (Track, i64, bool)>;

impl Timeline {
    /// Arrows come at both of their ends, or only where they leave.
    pub fn read(cut: &Cut, at_both_ends: bool) -> Result<Self> {
        let items = Items { sorted: Sorter::default(), tracks: Numbering::default(), seen: None };
        let mut reader = Reader {
            cut,
            timeline: Self { items, legend: Legend::default() },
            launches: Launches::default(),
            arrows: 0,
            at_both_ends,
        };
        for member in 0..cut.members.len() as u32 {
            reader.timeline.items.tracks.number(Track::main(member));
            cut.life(member).inspect(|&life| reader.timeline.items.see(life));
        }
        reader.threads()?;
        reader.streams()?;
        reader.messages()?;
        reader.launches()?;
        let Self { mut items, mut legend } = reader.timeline;
        series::read(cut, &mut |track, at_ns, series, value| {
            items.push(track, at_ns, Item::Reading(legend.series.number(series), value))
        })?;
        (legend.tracks, legend.span) = (items.tracks.all.iter().copied().collect(), items.seen.unwrap_or_default());
        Ok(Self { items, legend })
    }
}

struct Reader<'a> {
    cut: &'a Cut<'a>,
    timeline: Timeline,
    launches: Launches,
    arrows: u64,
    at_both_ends: bool,
}

impl Reader<'_> {
    fn slice(&mut self, process: u32, row: Row, span: Span, name: Name, what: What) {
        let Some((member, (start_ns, end_ns))) = self.cut.place(process, span) else { return };
        let (track, name) = (Track { member, row }, self.timeline.legend.names.number(ByAddress(name)));
        if let What::Runtime { correlation: Some(id), .. }
        | What::Kernel { correlation: Some(id), .. }
        | What::Copy { correlation: Some(id), .. } = what
        {
            self.launches.push(
                (member, id, !matches!(what, What::Runtime { .. })),
                &(track, start_ns, matches!(what, What::Copy { .. })),
            );
        }
        self.timeline.legend.has_loose_regions |= matches!(what, What::Region { is_loose: true });
        self.timeline.items.push(track, start_ns, Item::Slice(Slice { start_ns, end_ns, name, what }));
    }

    fn threads(&mut self) -> Result<()> {
        let cut = self.cut;
        // Runs of polls with several functions in turn overlap, so each is drawn after the one before.
        let mut polled_until = rustc_hash::FxHashMap::default();
        cut.scan(|call: &tables::Call| {
            let tables::Call { site, communicator, peer, sequence, bytes_sent, bytes_received, .. } = *call;
            let polls =
                Some(call.count).filter(|&count| count != 1 || call.time_ns < (call.end_ns - call.start_ns) as u64);
            let mut span = (call.start_ns, call.end_ns);
            if polls.is_some() {
                let until_ns = polled_until.entry((call.process, call.thread)).or_insert(i64::MIN);
                span.0 = span.0.max(*until_ns).min(call.end_ns);
                span.1 = span.0.saturating_add_unsigned(call.time_ns);
                *until_ns = span.1;
            }
            let what = What::Mpi(MpiCall { polls, site, communicator, peer, sequence, bytes_sent, bytes_received });
            self.slice(call.process, Row::Thread(call.thread), span, call.function, what);
        })?;
        // The call that a hung or killed rank never left.
        let mut unfinished = FxHashSet::default();
        cut.scan(|call: &tables::OpenCall| {
            let stops_short = |member: u32| {
                let process = &cut.members[member as usize];
                matches!(process.ending, Ending::Running | Ending::Unknown) && call.at_ns >= process.end_ns
            };
            if cut.member(call.process).is_some_and(stops_short) && unfinished.insert((call.process, call.thread)) {
                let what = What::Mpi(MpiCall { site: call.site, peer: call.peer, ..MpiCall::default() });
                self.slice(call.process, Row::Thread(call.thread), (call.since_ns, call.at_ns), call.function, what);
            }
        })?;
        cut.scan(|region: &tables::Region| {
            let what = What::Region { is_loose: region.depth >= tables::LOOSE_DEPTH };
            self.slice(region.process, Row::Thread(region.thread), (region.start_ns, region.end_ns), region.name, what);
        })?;
        cut.scan(|call: &tables::RuntimeCall| {
            let what =
                What::Runtime { is_openacc: call.api == tables::RuntimeCall::OPENACC, correlation: call.correlation };
            self.slice(call.process, Row::Thread(call.thread), (call.start_ns, call.end_ns), call.function, what);
        })?;
        cut.scan(|gap: &tables::Gap| {
            self.slice(gap.process, Row::Thread(0), (gap.start_ns, gap.end_ns), Name("calls not kept"), What::Gap)
        })?;
        cut.scan(|step: &tables::Step| {
            if let Some((member, _)) = cut.place(step.process, (step.end_ns, step.end_ns)) {
                let item = Item::Step { number: step.step, length_ns: step.end_ns - step.start_ns };
                self.timeline.items.push(Track::main(member), step.end_ns, item);
            }
        })
    }

    fn streams(&mut self) -> Result<()> {
        let cut = self.cut;
        cut.scan(|it: &tables::Kernel| {
            let kind = match it.kind {
                Some(tables::Kernel::NCCL) => KernelKind::Nccl,
                Some(tables::Kernel::GRAPH) => KernelKind::Graph,
                _ => KernelKind::Compute,
            };
            let [a, b, c, d, e, f, registers] =
                [it.grid_x, it.grid_y, it.grid_z, it.block_x, it.block_y, it.block_z, it.registers]
                    .map(|it| it.map(u64::from));
            let geometry =
                [a, b, c, d, e, f, it.static_shared_bytes, it.dynamic_shared_bytes, it.local_bytes, registers];
            let (row, what) = (
                Row::Stream { gpu: it.gpu, stream: it.stream },
                What::Kernel { kind, correlation: it.correlation, geometry },
            );
            self.slice(it.process, row, (it.start_ns, it.end_ns), it.name, what);
        })?;
        cut.scan(|&tables::Transfer { process, gpu, stream, start_ns, end_ns, kind, bytes, correlation }| {
            self.slice(
                process,
                Row::Stream { gpu, stream },
                (start_ns, end_ns),
                kind,
                What::Copy { bytes, correlation },
            );
        })
    }

    fn arrow(&mut self, from: (Track, i64), to: (Track, i64), cargo: Cargo) {
        self.arrows += 1;
        let (arrow, items) = (Arrow { id: self.arrows, from, to, cargo }, &mut self.timeline.items);
        items.push(from.0, from.1, Item::Leaves(arrow));
        items.tracks.number(to.0);
        items.see((to.1, to.1));
        if self.at_both_ends {
            items.push(
                to.0,
                to.1,
                if let Cargo::Launch { .. } = cargo { Item::Launched(arrow) } else { Item::Arrived(arrow) },
            );
        }
    }

    /// Only those that lie inside with both ends.
    fn messages(&mut self) -> Result<()> {
        let cut = self.cut;
        cut.scan(|it: &tables::Message| {
            let end = |process: u32, thread: Option<u32>, at_ns: Option<i64>| {
                let (member, (at_ns, _)) = cut.place(process, (at_ns?, at_ns?))?;
                Some((Track { member, row: Row::Thread(thread?) }, at_ns))
            };
            let ends =
                (end(it.src, it.send_thread, it.send_start_ns), end(it.dst, it.receive_thread, it.receive_end_ns));
            let (Some(from), Some(to)) = ends else {
                self.timeline.legend.lacks_messages |= ends.0.or(ends.1).is_some();
                return;
            };
            let posted_ns = it.receive_start_ns.unwrap_or(to.1).clamp(cut.span[0].0, to.1);
            let left_ns = if it.send_end_ns > Some(posted_ns) { posted_ns.max(from.1) } else { from.1 };
            self.arrow(
                from,
                to,
                Cargo::Message { communicator: it.communicator, tag: it.tag, bytes: it.bytes, posted_ns, left_ns },
            );
        })
    }

    fn launches(&mut self) -> Result<()> {
        let mut call = None;
        std::mem::take(&mut self.launches).drain(|(member, id, is_work), (track, at_ns, is_copy)| {
            match call.filter(|&(own, _)| own == (member, id)) {
                Some((_, from)) if is_work => self.arrow(from, (track, at_ns), Cargo::Launch { is_copy }),
                None if !is_work => call = Some(((member, id), (track, at_ns))),
                _ => {}
            }
            Ok(())
        })
    }
}
