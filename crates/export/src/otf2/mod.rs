//! An OTF2 archive, for Vampir.

mod definitions;
mod library;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, CallClass, Name, Numbering, tables};
use rustc_hash::FxHashMap;

pub use self::library::Library;
use self::library::{ALWAYS_FLUSH, Handle};
use crate::cut::{Communicators, Cut};
use crate::lanes::{self, Event, Visitor};
use crate::timeline::{Arrow, Cargo, Legend, Slice, Timeline, What};
use crate::track::Track;

pub const ARCHIVE: &str = "traces";

const UNDEFINED: u32 = u32::MAX;
const DOUBLE: u8 = 10;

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

mod paradigm {
    pub const USER: u8 = 1;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const TRACER: u8 = 6;
    pub const OPENACC: u8 = 18;
}

/// Each location's buffer starts at this, and the definitions' must hold the largest group.
const EVENT_CHUNK: u64 = 1 << 20;
const DEFINITION_CHUNK: u64 = 4 << 20;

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

struct Archive<'a> {
    library: &'a Library,
    handle: Handle,
    cut: &'a Cut<'a>,
    legend: &'a Legend,
    communicators: Communicators,
    /// By name: the role of a function, and its number among the blocking collectives.
    functions: FxHashMap<ByAddress, (u8, Option<u8>)>,
    regions: Numbering<Region>,
    /// With their lanes. The first thread of each member comes first.
    locations: Numbering<(Track, usize)>,
    /// By location, once it is closed.
    event_counts: FxHashMap<u32, u64>,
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

pub fn write(cut: &Cut, folder: &Path, give_up: fn(anyhow::Error) -> !) -> Result<()> {
    let (library, Timeline { items, legend }) = (&Library::load()?, Timeline::read(cut, true)?);
    library.on_error(give_up);
    let (folder, name) = (CString::new(folder.as_os_str().as_bytes())?, CString::new(ARCHIVE)?);
    let definition_chunk = (16 * cut.members.len() as u64).clamp(DEFINITION_CHUNK, 4 * DEFINITION_CHUNK);
    let handle = library.Archive_Open(folder.as_ptr(), name.as_ptr(), 0, EVENT_CHUNK, definition_chunk, 1, 1)?;
    library.Archive_SetFlushCallbacks(handle, &ALWAYS_FLUSH, Handle::NONE)?;
    library.Archive_SetSerialCollectiveCallbacks(handle)?;
    library.Archive_SetCreator(handle, c"perfmpi".as_ptr())?;
    library.Archive_OpenEvtFiles(handle)?;

    let functions = cut
        .dataset
        .rows()?
        .iter()
        .map(|it: &tables::Function| (ByAddress(it.function), role_and_operation(it)))
        .collect();
    let (regions, locations, event_counts, writers) = Default::default();
    let communicators = cut.communicators()?;
    let mut archive = Archive {
        library,
        handle,
        cut,
        legend: &legend,
        communicators,
        functions,
        regions,
        locations,
        event_counts,
        writers,
        track: None,
    };
    items.tracks.all[..cut.members.len()]
        .iter()
        .chain(&legend.tracks)
        .for_each(|&track| _ = archive.locations.number((track, 0)));
    lanes::sweep(items, &mut archive)?;
    archive.close_writers()?;
    for location in 0..archive.locations.all.len() as u32 {
        // A reader wants a file for each, even if it is empty.
        if !archive.event_counts.contains_key(&location) {
            library.Archive_CloseEvtWriter(handle, library.Archive_GetEvtWriter(handle, location.into())?)?;
        }
    }
    library.Archive_CloseEvtFiles(handle)?;
    definitions::write(&archive)?;
    library.Archive_Close(handle).map(drop)
}

impl Archive<'_> {
    fn close_writers(&mut self) -> Result<()> {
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
        match self.writers.get(&location) {
            Some(&writer) => Ok(writer),
            None => self
                .library
                .Archive_GetEvtWriter(self.handle, location.into())
                .inspect(|&writer| _ = self.writers.insert(location, writer)),
        }
    }

    fn region(&mut self, slice: &Slice) -> u32 {
        let name = ByAddress(self.legend.name(slice));
        let (role, paradigm) = match slice.what {
            What::Mpi(_) => (self.functions.get(&name).map_or(role::FUNCTION, |function| function.0), paradigm::MPI),
            What::Runtime { is_openacc: true, .. } => (role::FUNCTION, paradigm::OPENACC),
            What::Runtime { .. } | What::Kernel { .. } => (role::FUNCTION, paradigm::CUDA),
            What::Copy { .. } => (role::COPY, paradigm::CUDA),
            What::Region { .. } => (role::FUNCTION, paradigm::USER),
            What::Gap => (role::ARTIFICIAL, paradigm::TRACER),
        };
        self.regions.number((name, role, paradigm))
    }

    /// The operation, communicator and root of a blocking collective.
    fn collective(&self, slice: &Slice) -> Option<(u8, u32, u32)> {
        let What::Mpi(call) = slice.what else { return None };
        let (operation, communicator) = (
            self.functions.get(&ByAddress(self.legend.name(slice)))?.1?,
            self.communicators.number(call.communicator)?,
        );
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
            let Cargo::Message { communicator, tag, bytes, .. } = arrow.cargo else { continue };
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
    fn metrics(&self) -> impl Iterator<Item = (Name, &'static str)> {
        self.legend.series.all.iter().map(|series| (series.name, series.unit)).chain([(Name("Steps done"), "")])
    }
}

impl Visitor for Archive<'_> {
    fn visit(&mut self, track: Track, lane: usize, at_ns: i64, event: Event) -> Result<()> {
        let (library, writer, time) = (self.library, self.writer(track, lane)?, (at_ns - self.legend.span.0) as u64);
        let metric = |number: u32, value: f64| {
            library.EvtWriter_Metric(writer, Handle::NONE, time, number, 1, &DOUBLE, &value).map(drop)
        };
        match event {
            Event::Begin(slice, arrows) => {
                library.EvtWriter_Enter(writer, Handle::NONE, time, self.region(slice))?;
                self.collective(slice)
                    .map(|_| library.EvtWriter_MpiCollectiveBegin(writer, Handle::NONE, time))
                    .transpose()?;
                self.messages(writer, (track, at_ns), arrows, Some(true))
            }
            Event::End(slice, arrows) => {
                self.messages(writer, (track, at_ns), arrows, Some(false))?;
                if let (Some((operation, communicator, root)), What::Mpi(call)) = (self.collective(slice), slice.what) {
                    let (sent, received) = (call.bytes_sent, call.bytes_received.unwrap_or(0));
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
            Event::Reading(series, value) => metric(series, value),
            Event::Step(number) => metric(self.legend.series.all.len() as u32, number as f64),
        }
    }
}
