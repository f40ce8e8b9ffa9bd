//! Perfetto's protobuf: a process for each rank, with tracks of slices, flows and counters.

use std::fs::File;
use std::io::{BufWriter, IntoInnerError, Write};
use std::path::Path;

use anyhow::Result;
use perfmpi_dataset::tables::Site;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cut::Cut;
use crate::lanes::{self, Event, Visitor};
use crate::timeline::{Arrow, GEOMETRY, KernelKind, Legend, Slice, SliceKind, Timeline};
use crate::track::{Row, Track};

/// The numbers of the fields, by message.
mod field {
    pub const PACKET: u32 = 1;

    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const FLAGS: u32 = 13;
    pub const DESCRIPTOR: u32 = 60;

    pub const UUID: u32 = 1;
    pub const TRACK_NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;

    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
    pub const UNIT: u32 = 6;

    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_ID: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const CATEGORY: u32 = 22;
    pub const NAME: u32 = 23;
    pub const REAL_VALUE: u32 = 44;
    pub const FLOW: u32 = 47;
    pub const LAST_OF_FLOW: u32 = 48;

    pub const UNSIGNED: u32 = 3;
    pub const TEXT: u32 = 6;
    pub const KEY: u32 = 10;

    pub const EVENT_NAMES: u32 = 2;
    pub const ID: u32 = 1;
    pub const INTERNED_TEXT: u32 = 2;
}

const BEGIN: u64 = 1;
const END: u64 = 2;
const INSTANT: u64 = 3;
const COUNTER_VALUE: u64 = 4;

const STATE_CLEARED: u64 = 1;
const NEEDS_STATE: u64 = 2;

/// Threads' ids lie past those of the processes.
const FIRST_TID: u64 = 1 << 24;

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn number(&mut self, field: u32, value: impl Into<u64>) -> &mut Self {
        self.varint(u64::from(field) << 3).varint(value.into())
    }

    fn fixed(&mut self, field: u32, bits: u64) -> &mut Self {
        self.varint(u64::from(field) << 3 | 1).0.extend(bits.to_le_bytes());
        self
    }

    fn bytes(&mut self, field: u32, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.varint(u64::from(field) << 3 | 2).varint(bytes.as_ref().len() as u64).0.extend(bytes.as_ref());
        self
    }

    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.bytes(field, &fill(&mut Self(Vec::with_capacity(64))).0)
    }
}

struct Writer<'a> {
    file: BufWriter<File>,
    cut: &'a Cut<'a>,
    legend: &'a Legend,
    sites: FxHashMap<u32, String>,
    /// By track, lane, and the series of a counter. Those of the processes come first.
    uuids: FxHashMap<(Track, usize, Option<u32>), u64>,
    named: FxHashSet<u32>,
}

pub fn write(cut: &Cut, path: &Path) -> Result<()> {
    let Timeline { items, legend } = Timeline::read(cut, true)?;
    let place = |site: Site| Some((site.site, format!("{}:{}", site.file?, site.line?)));
    let sites = cut.dataset.rows()?.into_iter().filter_map(place).collect();
    let file = BufWriter::new(File::create(path)?);
    let mut writer =
        Writer { file, cut, legend: &legend, sites, uuids: FxHashMap::default(), named: FxHashSet::default() };
    writer.packet(|packet| packet.number(field::FLAGS, STATE_CLEARED))?;
    for (member, process) in (0..).zip(&cut.members) {
        let pid = cut.rank(member) + 1;
        let name = format!("rank {} on {}", cut.rank(member), process.host);
        writer.packet(|packet| {
            packet.nested(field::DESCRIPTOR, |track| {
                track
                    .number(field::UUID, member + 1)
                    .nested(field::PROCESS, |it| it.number(field::PID, pid).bytes(field::PROCESS_NAME, name))
            })
        })?;
    }
    lanes::sweep(items, &mut writer)?;
    Ok(perfmpi_files::close(writer.file.into_inner().map_err(IntoInnerError::into_error)?)?)
}

impl Writer<'_> {
    fn packet(&mut self, fill: impl FnOnce(&mut Message) -> &mut Message) -> Result<()> {
        Ok(self.file.write_all(
            &Message::default().nested(field::PACKET, |packet| fill(packet.number(field::SEQUENCE, 1u8))).0,
        )?)
    }

    /// Describes a track when it is first used.
    fn uuid(&mut self, track: Track, lane: usize, series: Option<u32>) -> Result<u64> {
        if let Some(&uuid) = self.uuids.get(&(track, lane, series)) {
            return Ok(uuid);
        }
        let uuid = (self.cut.members.len() + self.uuids.len()) as u64 + 1;
        let label = track.row.label(lane);
        self.uuids.insert((track, lane, series), uuid);
        let mut described = Message::default();
        described.number(field::UUID, uuid);
        match (series.map(|series| self.legend.series[series]), track.row) {
            (Some(series), row) => {
                let name =
                    if row == Row::Thread(0) { series.name.to_string() } else { format!("{}, {label}", series.name) };
                described.bytes(field::TRACK_NAME, name).number(field::PARENT, track.member + 1);
                described.nested(field::COUNTER, |it| {
                    if series.unit.is_empty() { it } else { it.bytes(field::UNIT, series.unit) }
                })
            }
            (None, Row::Thread(thread)) if lane == 0 => {
                let pid = u64::from(self.cut.rank(track.member) + 1);
                let tid = if thread == 0 { pid } else { FIRST_TID + uuid };
                described.nested(field::THREAD, |it| {
                    it.number(field::PID, pid).number(field::TID, tid).bytes(field::THREAD_NAME, label)
                })
            }
            (None, _) => described.bytes(field::TRACK_NAME, label).number(field::PARENT, track.member + 1),
        };
        self.packet(|packet| packet.bytes(field::DESCRIPTOR, described.0))?;
        Ok(uuid)
    }

    fn describe(&self, event: &mut Message, slice: &Slice) {
        let mut numbers: Vec<(&str, Option<u64>)> = Vec::new();
        let category = match slice.what {
            SliceKind::Mpi(call) => {
                let peer = call.peer.and_then(|peer| self.cut.member(peer)).map(|peer| self.cut.rank(peer).into());
                let sizes = [("bytes_sent", Some(call.bytes_sent)), ("bytes_received", call.bytes_received)];
                numbers.extend(
                    sizes.into_iter().filter(|size| size.1 != Some(0)).chain([("peer", peer), ("polls", call.polls)]),
                );
                if let Some(place) = call.site.and_then(|site| self.sites.get(&site)) {
                    event.nested(field::ANNOTATION, |it| it.bytes(field::KEY, "where").bytes(field::TEXT, place));
                }
                "mpi"
            }
            SliceKind::Runtime { is_openacc, .. } => {
                if is_openacc {
                    "openacc"
                } else {
                    "cuda"
                }
            }
            SliceKind::Region { .. } => "region",
            SliceKind::Kernel { kind, geometry, .. } => {
                numbers.extend(GEOMETRY.into_iter().zip(geometry));
                if kind == KernelKind::Nccl { "nccl" } else { "kernel" }
            }
            SliceKind::Copy { bytes, .. } => {
                numbers.push(("bytes", bytes));
                "copy"
            }
            SliceKind::Gap => "gap",
        };
        event.number(field::NAME_ID, slice.name + 1).bytes(field::CATEGORY, category);
        for (key, value) in numbers.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            event.nested(field::ANNOTATION, |it| it.bytes(field::KEY, key).number(field::UNSIGNED, value));
        }
    }
}

impl Visitor for Writer<'_> {
    fn visit(&mut self, track: Track, lane: usize, at_ns: i64, event: Event) -> Result<()> {
        let series = if let Event::CounterValue(series, _) = event { Some(series) } else { None };
        let mut message = Message::default();
        let mut new_name = None;
        message.number(field::TRACK, self.uuid(track, lane, series)?);
        let (kind, arrows): (u64, &[Arrow]) = match event {
            Event::Begin(slice, arrows) => {
                new_name = self.named.insert(slice.name).then(|| (slice.name + 1, self.legend.name(slice)));
                self.describe(&mut message, slice);
                (BEGIN, arrows)
            }
            Event::End(_, arrows) => (END, arrows),
            Event::Arrows(arrows) => {
                message.bytes(field::NAME, "message");
                (INSTANT, arrows)
            }
            Event::CounterValue(_, value) => {
                message.fixed(field::REAL_VALUE, value.to_bits());
                (COUNTER_VALUE, &[])
            }
            Event::Step(number) => {
                message.bytes(field::NAME, "step").bytes(field::CATEGORY, "step");
                message.nested(field::ANNOTATION, |it| it.bytes(field::KEY, "number").number(field::UNSIGNED, number));
                (INSTANT, &[])
            }
        };
        // A flow must end after it begins, which the rounding of two clocks may not show.
        for arrow in arrows.iter().filter(|arrow| arrow.from.1 < arrow.to.1) {
            message.fixed(if arrow.from == (track, at_ns) { field::FLOW } else { field::LAST_OF_FLOW }, arrow.id);
        }
        let time_ns = (at_ns - self.legend.span.0) as u64;
        self.packet(|packet| {
            if let Some((id, name)) = new_name {
                packet.nested(field::INTERNED, |it| {
                    it.nested(field::EVENT_NAMES, |it| it.number(field::ID, id).bytes(field::INTERNED_TEXT, name.0))
                });
            }
            packet
                .number(field::TIMESTAMP, time_ns)
                .number(field::FLAGS, NEEDS_STATE)
                .bytes(field::EVENT, &message.number(field::TYPE, kind).0)
        })
    }
}
