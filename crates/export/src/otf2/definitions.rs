//! What the numbers in an archive's events mean.

use std::ffi::CString;

use anyhow::Result;
use perfmpi_dataset::Numbering;

use super::archive::paradigm::MPI;
use super::archive::{Archive, DOUBLE, UNDEFINED};
use super::library::{Handle, Library};
use crate::track::Row;

const PROCESS: u8 = 1;
const ACCELERATOR: u8 = 2;

const LOCATIONS_BY_RANK: u8 = 4;
const RANKS: u8 = 5;

const OTHER_METRIC: u8 = 0;
/// An absolute value, which holds until the next.
const HOLDS_UNTIL_NEXT: u8 = 1 | 3 << 4;
const DECIMAL: u8 = 1;
const ASYNCHRONOUS: u8 = 2;
const ABSTRACT: u8 = 1;

/// A string must fit a chunk, and no viewer shows more.
const MAX_TEXT_CHARS: usize = 4096;

struct Strings<'a> {
    library: &'a Library,
    writer: Handle,
    known: Numbering<String>,
}

impl Strings<'_> {
    fn id(&mut self, text: &str) -> Result<u32> {
        let text: String = text.chars().take(MAX_TEXT_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let count = self.known.all.len();
        let id = self.known.number(text.clone());
        if id as usize == count {
            self.library.GlobalDefWriter_WriteString(self.writer, id, CString::new(text)?.as_ptr())?;
        }
        Ok(id)
    }
}

pub fn write(archive: &Archive) -> Result<()> {
    let &Archive { library, handle, cut, legend, .. } = archive;
    library.Archive_OpenDefFiles(handle)?;
    for location in 0..archive.locations.all.len() as u64 {
        library.Archive_CloseDefWriter(handle, library.Archive_GetDefWriter(handle, location)?)?;
    }
    library.Archive_CloseDefFiles(handle)?;

    let writer = library.Archive_GetGlobalDefWriter(handle)?;
    let unix_ns =
        cut.dataset.manifest.start_unix_ns.and_then(|zero_ns| zero_ns.checked_add(legend.span.0)?.try_into().ok());
    library.GlobalDefWriter_WriteClockProperties(
        writer,
        1_000_000_000,
        0,
        (legend.span.1 - legend.span.0) as u64,
        unix_ns.unwrap_or(u64::MAX),
    )?;
    let strings = &mut Strings { library, writer, known: Numbering::default() };
    let nothing = strings.id("")?;
    for (id, &(name, role, paradigm)) in (0..).zip(&archive.regions.all) {
        let name = strings.id(name.0.0)?;
        library.GlobalDefWriter_WriteRegion(writer, id, name, name, nothing, role, paradigm, 0, UNDEFINED, 0, 0)?;
    }
    locations(archive, strings)?;
    for (id, (name, unit)) in (0..).zip(archive.metrics()) {
        let name = strings.id(name.0)?;
        let unit = strings.id(unit)?;
        library.GlobalDefWriter_WriteMetricMember(
            writer,
            id,
            name,
            nothing,
            OTHER_METRIC,
            HOLDS_UNTIL_NEXT,
            DOUBLE,
            DECIMAL,
            0,
            unit,
        )?;
        library.GlobalDefWriter_WriteMetricClass(writer, id, 1, &id, ASYNCHRONOUS, ABSTRACT)?;
    }
    let group = |id: u32, kind: u8, members: &[u32]| {
        let members: Vec<u64> = members.iter().map(|&member| member.into()).collect();
        library.GlobalDefWriter_WriteGroup(writer, id, nothing, kind, MPI, 0, members.len() as u32, members.as_ptr())
    };
    group(0, LOCATIONS_BY_RANK, &archive.communicators.members[0])?;
    for (id, members) in (0..).zip(&archive.communicators.members) {
        group(id + 1, RANKS, members)?;
        let name = strings.id(&if id == 0 { "MPI_COMM_WORLD".into() } else { format!("communicator {id}") })?;
        library.GlobalDefWriter_WriteComm(writer, id, name, id + 1, UNDEFINED, 0)?;
    }
    Ok(())
}

/// A machine has hosts, which have the ranks and a group for each GPU of each rank.
fn locations(archive: &Archive, strings: &mut Strings) -> Result<()> {
    let &Archive { library, cut, .. } = archive;
    let writer = strings.writer;
    library.GlobalDefWriter_WriteSystemTreeNode(
        writer,
        0,
        strings.id(&cut.dataset.manifest.job)?,
        strings.id("machine")?,
        UNDEFINED,
    )?;
    let mut hosts = Numbering::default();
    let nodes: Vec<u32> = cut.members.iter().map(|member| hosts.number(member.host) + 1).collect();
    for (id, host) in (1..).zip(&hosts.all) {
        library.GlobalDefWriter_WriteSystemTreeNode(writer, id, strings.id(host.0)?, strings.id("node")?, 0)?;
    }
    let mut groups = Numbering::default();
    let gpu_of = |row: Row| if let Row::Stream { gpu, .. } | Row::Metrics { gpu } = row { Some(gpu) } else { None };
    let group_of: Vec<u32> =
        archive.locations.all.iter().map(|(track, _)| groups.number((track.member, gpu_of(track.row)))).collect();
    for (id, &(member, gpu)) in (0..).zip(&groups.all) {
        let rank = cut.rank(member);
        let node = nodes[member as usize];
        let (name, kind, creator) = gpu.map_or((format!("rank {rank}"), PROCESS, UNDEFINED), |gpu| {
            (format!("GPU {gpu} of rank {rank}"), ACCELERATOR, member)
        });
        library.GlobalDefWriter_WriteLocationGroup(writer, id, strings.id(&name)?, kind, node, creator)?;
    }
    for ((id, &(track, lane)), group) in (0..).zip(&archive.locations.all).zip(group_of) {
        let kind = match track.row {
            Row::Thread(_) => 1,
            Row::Stream { .. } => 2,
            Row::Metrics { .. } => 3,
        };
        let events = archive.event_counts.get(&id).copied().unwrap_or(0);
        library.GlobalDefWriter_WriteLocation(
            writer,
            id.into(),
            strings.id(&track.row.label(lane))?,
            kind,
            events,
            group,
        )?;
    }
    Ok(())
}
