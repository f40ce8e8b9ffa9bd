//! Writes the events of an archive, and numbers what they refer to.

use anyhow::Result;
use perfmpi_dataset::{ByAddress, CallClass, Name, Numbering, tables};
use rustc_hash::FxHashMap;

use super::library::{Handle, Library};
use crate::cut::{Communicators, Cut};
use crate::lanes::{Event, Visitor};
use crate::timeline::{Arrow, ArrowKind, Legend, Slice, SliceKind};
use crate::track::Track;

pub const UNDEFINED: u32 = u32::MAX;
pub const DOUBLE: u8 = 10;

mod role {
    pub const FUNCTION: u8 = 1;
    pub const BARRIER: u8 = 15;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const ONE_SIDED: u8 = 29;
    pub const COPY: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
}

pub mod paradigm {
    pub const USER: u8 = 1;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const TRACER: u8 = 6;
    pub const OPENACC: u8 = 18;
}

/// By OTF2's number for them.
const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];

/// A name, with its role and its paradigm.
type Region = (ByAddress, u8, u8);

pub struct Archive<'a> {
    pub library: &'a Library,
    pub handle: Handle,
    pub cut: &'a Cut<'a>,
    pub legend: &'a Legend,
    pub communicators: Communicators,
    /// By name: the role of a function, and its number among the blocking collectives.
    functions: FxHashMap<ByAddress, (u8, Option<u8>)>,
    pub regions: Numbering<Region>,
    /// With their lanes. The first thread of each member comes first.
    pub locations: Numbering<(Track, usize)>,
    /// By location, once it is closed.
    pub event_counts: FxHashMap<u32, u64>,
    /// Those of the present track.
    writers: FxHashMap<u32, Handle>,
    track: Option<Track>,
}

fn role_and_operation(function: &tables::Function) -> (u8, Option<u8>) {
    let name = function.function.0.trim_start_matches("MPI_");
    let role = match function.class {
        _ if name == "Barrier" => role::BARRIER,
        CallClass::OneToAll => role::ONE_TO_ALL,
        CallClass::AllToOne => role::ALL_TO_ONE,
        CallClass::AllToAll => role::ALL_TO_ALL,
        CallClass::Prefix | CallClass::Neighbour => role::OTHER_COLLECTIVE,
        CallClass::File => role::FILE,
        CallClass::Send | CallClass::Receive | CallClass::SendReceive => role::POINT_TO_POINT,
        CallClass::OneSided => role::ONE_SIDED,
        _ => role::FUNCTION,
    };
    (role, COLLECTIVES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|operation| operation as u8))
}

impl<'a> Archive<'a> {
    pub fn new(library: &'a Library, handle: Handle, cut: &'a Cut, legend: &'a Legend) -> Result<Self> {
        let functions: Vec<tables::Function> = cut.dataset.rows()?;
        Ok(Self {
            library,
            handle,
            cut,
            legend,
            communicators: cut.communicators()?,
            functions: functions.iter().map(|it| (ByAddress(it.function), role_and_operation(it))).collect(),
            regions: Numbering::default(),
            locations: Numbering::default(),
            event_counts: FxHashMap::default(),
            writers: FxHashMap::default(),
            track: None,
        })
    }

    pub fn close_writers(&mut self) -> Result<()> {
        for (location, writer) in self.writers.drain() {
            self.library.EvtWriter_GetNumberOfEvents(writer, self.event_counts.entry(location).or_default())?;
            self.library.Archive_CloseEvtWriter(self.handle, writer)?;
        }
        Ok(())
    }

    fn writer(&mut self, track: Track, lane: usize) -> Result<Handle> {
        if self.track.replace(track) != Some(track) {
            self.close_writers()?;
        }
        let location = self.locations.number((track, lane));
        if let Some(&writer) = self.writers.get(&location) {
            return Ok(writer);
        }
        let writer = self.library.Archive_GetEvtWriter(self.handle, location.into())?;
        self.writers.insert(location, writer);
        Ok(writer)
    }

    fn region(&mut self, slice: &Slice) -> u32 {
        let name = ByAddress(self.legend.name(slice));
        let (role, paradigm) = match slice.what {
            SliceKind::Mpi(_) => {
                (self.functions.get(&name).map_or(role::FUNCTION, |function| function.0), paradigm::MPI)
            }
            SliceKind::Runtime { is_openacc: true, .. } => (role::FUNCTION, paradigm::OPENACC),
            SliceKind::Runtime { .. } | SliceKind::Kernel { .. } => (role::FUNCTION, paradigm::CUDA),
            SliceKind::Copy { .. } => (role::COPY, paradigm::CUDA),
            SliceKind::Region { .. } => (role::FUNCTION, paradigm::USER),
            SliceKind::Gap => (role::ARTIFICIAL, paradigm::TRACER),
        };
        self.regions.number((name, role, paradigm))
    }

    /// The operation, communicator and root of a blocking collective.
    fn collective(&self, slice: &Slice) -> Option<(u8, u32, u32)> {
        let SliceKind::Mpi(call) = slice.what else { return None };
        let operation = self.functions.get(&ByAddress(self.legend.name(slice)))?.1?;
        let communicator = self.communicators.number(call.communicator)?;
        let root = call.peer.and_then(|root| self.communicators.rank_in(communicator, self.cut.member(root)?));
        Some((operation, communicator, root.unwrap_or(UNDEFINED)))
    }

    /// `sends` says which end these are, if that is known.
    fn messages(
        &self,
        writer: Handle,
        (track, at_ns): (Track, i64),
        arrows: &[Arrow],
        sends: Option<bool>,
    ) -> Result<()> {
        for arrow in arrows {
            let ArrowKind::Message { communicator, tag, bytes, .. } = arrow.kind else { continue };
            let has_both = |&number: &u32| {
                [arrow.from.0, arrow.to.0].iter().all(|end| self.communicators.rank_in(number, end.member).is_some())
            };
            let communicator = self.communicators.number(Some(communicator)).filter(has_both).unwrap_or(0);
            let is_send = sends.unwrap_or(arrow.from == (track, at_ns));
            let peer = self
                .communicators
                .rank_in(communicator, if is_send { arrow.to.0 } else { arrow.from.0 }.member)
                .unwrap_or(0);
            let write = if is_send { Library::EvtWriter_MpiSend } else { Library::EvtWriter_MpiRecv };
            write(
                self.library,
                writer,
                Handle::NONE,
                (at_ns - self.legend.span.0) as u64,
                peer,
                communicator,
                tag as u32,
                bytes,
            )?;
        }
        Ok(())
    }

    /// The step's number is a metric after the timeline's own.
    pub fn metrics(&self) -> impl Iterator<Item = (Name, &'static str)> {
        self.legend.series.all.iter().map(|series| (series.name, series.unit)).chain([(Name("Steps done"), "")])
    }
}

impl Visitor for Archive<'_> {
    fn visit(&mut self, track: Track, lane: usize, at_ns: i64, event: Event) -> Result<()> {
        let library = self.library;
        let writer = self.writer(track, lane)?;
        let time = (at_ns - self.legend.span.0) as u64;
        let metric = |number: u32, value: f64| {
            library.EvtWriter_Metric(writer, Handle::NONE, time, number, 1, &DOUBLE, &value).map(drop)
        };
        match event {
            Event::Begin(slice, arrows) => {
                library.EvtWriter_Enter(writer, Handle::NONE, time, self.region(slice))?;
                if self.collective(slice).is_some() {
                    library.EvtWriter_MpiCollectiveBegin(writer, Handle::NONE, time)?;
                }
                self.messages(writer, (track, at_ns), arrows, Some(true))
            }
            Event::End(slice, arrows) => {
                self.messages(writer, (track, at_ns), arrows, Some(false))?;
                if let (Some((operation, communicator, root)), SliceKind::Mpi(call)) =
                    (self.collective(slice), slice.what)
                {
                    let sent = call.bytes_sent;
                    let received = call.bytes_received.unwrap_or(0);
                    library.EvtWriter_MpiCollectiveEnd(
                        writer,
                        Handle::NONE,
                        time,
                        operation,
                        communicator,
                        root,
                        sent,
                        received,
                    )?;
                }
                library.EvtWriter_Leave(writer, Handle::NONE, time, self.region(slice)).map(drop)
            }
            Event::Arrows(arrows) => self.messages(writer, (track, at_ns), arrows, None),
            Event::CounterValue(series, value) => metric(series, value),
            Event::Step(number) => metric(self.legend.series.all.len() as u32, number as f64),
        }
    }
}
