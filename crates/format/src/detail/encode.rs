//! Collects events into the columns of one frame.

use std::io;

use super::columns::{
    COLUMN_COUNT, Column, MAX_PARTS_IN_A_SHAPE, Predictor, is_numbered, op, origin, split_error, zigzag,
};
use super::shapes::Shapes;
use super::{Event, MAX_PARTS, Origin, Part, TIME_UNIT_NS, What, peer, target_payload};
use crate::frame::{FrameWriter, Kind};

pub struct DetailWriter {
    target_payload: usize,
    /// No more events and parts than this can fill the frame, so its size is not worked out before then.
    surely_room_for: isize,
    columns: Columns,
    predictor: Predictor,
    shapes: Shapes,
    /// The thread and index that the next event has unless it seeks.
    expected: Option<(u32, u64)>,
    /// The starts of the events since the last seek.
    starts: Vec<u64>,
    last_end: u64,
    last_tag: i32,
    span: (u64, u64),
    events: usize,
}

#[derive(Default)]
struct Columns([Vec<u8>; COLUMN_COUNT]);

impl Columns {
    #[inline(always)]
    fn put(&mut self, column: Column, value: impl Into<u64>) {
        put_varint(&mut self.0[column as usize], value.into());
    }

    #[inline(always)]
    fn put_time(&mut self, low: Column, high: Column, value: u64) {
        self.0[low as usize].push(value as u8 & 0x7F);
        self.put(high, value >> 7);
    }
}

#[inline(always)]
fn put_varint(out: &mut Vec<u8>, value: u64) {
    #[inline(never)]
    fn in_full(out: &mut Vec<u8>, mut value: u64) {
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
    }
    if value < 0x80 && out.len() < out.capacity() { out.push(value as u8) } else { in_full(out, value) }
}

/// For a part of the event with this thread and index, which comes after those that began at `starts`.
#[inline(always)]
fn origin_code(starts: &[u64], (thread, index): (u32, u64), part: &Part) -> u64 {
    let Some(origin) = &part.origin else { return origin::NONE };
    let between = index.wrapping_sub(origin.index).wrapping_sub(1);
    let start = starts.iter().rev().nth(between as usize).filter(|_| origin.thread == thread);
    if start == Some(&(origin.start_ns / TIME_UNIT_NS)) { origin::EARLIER_EVENT + between } else { origin::SPELLED_OUT }
}

const NO_SPAN: (u64, u64) = (u64::MAX, 0);

/// The most bytes that an event or a part adds to a frame.
const MAX_ITEM_BYTES: usize = 96;

impl Default for DetailWriter {
    fn default() -> Self {
        Self::for_world(1)
    }
}

impl DetailWriter {
    pub fn for_world(ranks: u32) -> Self {
        let target_payload = target_payload(ranks);
        Self {
            target_payload,
            surely_room_for: 0,
            columns: Default::default(),
            predictor: Default::default(),
            shapes: Default::default(),
            expected: Default::default(),
            starts: Default::default(),
            last_end: 0,
            last_tag: 0,
            span: NO_SPAN,
            events: 0,
        }
    }

    pub fn set_world_size(&mut self, ranks: u32) {
        self.target_payload = target_payload(ranks);
        self.surely_room_for = 0;
    }

    /// Drops the events, and keeps the memory.
    pub fn clear(&mut self) {
        self.columns.0.iter_mut().for_each(Vec::clear);
        self.predictor.clear();
        self.shapes.clear();
        self.span = NO_SPAN;
        self.surely_room_for = 0;
        self.expected = Default::default();
        self.last_end = 0;
        self.last_tag = 0;
        self.events = 0;
    }

    /// Events pushed since the last frame.
    pub fn events(&self) -> usize {
        self.events
    }

    #[inline]
    pub fn is_full(&mut self) -> bool {
        if self.surely_room_for <= 0 {
            let room = self.target_payload.saturating_sub(self.columns.0.iter().map(Vec::len).sum());
            self.surely_room_for = room.div_ceil(MAX_ITEM_BYTES) as isize;
        }
        self.surely_room_for <= 0
    }

    /// Only a call has parts, and only its first [`MAX_PARTS`] are kept.
    #[inline(always)]
    pub fn push(&mut self, event: &Event, parts: &[Part]) {
        if self.expected != Some((event.thread, event.index)) {
            self.columns.put(Column::Op, op::SEEK);
            self.columns.put(Column::Extra, event.thread);
            self.columns.put(Column::Extra, event.index);
            self.starts.clear();
        }
        self.expected = Some((event.thread, event.index.wrapping_add(1)));

        let start = event.start_ns / TIME_UNIT_NS;
        let end = (event.end_ns / TIME_UNIT_NS).max(start);
        self.columns.put_time(Column::GapLow, Column::GapHigh, zigzag(start.wrapping_sub(self.last_end)));
        self.columns.put_time(Column::LengthLow, Column::LengthHigh, end - start);
        self.last_end = end;

        match self.shape_of(event, parts) {
            Some(shape) => {
                self.columns.put(Column::Op, op::LIKE_SHAPE + u64::from(shape));
                for part in parts {
                    if let Some(origin) = part.origin.filter(|_| self.origin_code(event, part) == origin::SPELLED_OUT) {
                        self.spell_out_origin(event, origin);
                    }
                    if is_numbered(part, parts.len()) {
                        self.put_number(part);
                    }
                }
            }
            None => self.spell_out(*event, parts),
        }
        self.starts.push(start);
        self.events += 1;
        self.surely_room_for -= 1 + parts.len() as isize;
        self.span = (self.span.0.min(start * TIME_UNIT_NS), self.span.1.max(event.end_ns));
    }

    #[inline(always)]
    fn shape_of(&mut self, event: &Event, parts: &[Part]) -> Option<u32> {
        let (What::Call { function, site, failed }, ..=MAX_PARTS_IN_A_SHAPE) = (event.what, parts.len()) else {
            return None;
        };
        let starts = &self.starts[..];
        let thread = event.thread;
        let index = event.index;
        let outline = move |part: &Part| {
            // A frame has far fewer events than would make the code reach the communicator.
            let kind =
                origin_code(starts, (thread, index), part) << 5 | (part.role as u64) << 1 | u64::from(part.number != 0);
            let route = u64::from(part.peer) << 32 | u64::from(part.tag as u32);
            [u64::from(part.communicator) << 32 | kind, route, part.bytes, part.bytes_received]
        };
        self.shapes
            .look_up(u64::from(site) << 32 | u64::from(function) << 1 | u64::from(failed), parts.iter().map(outline))
    }

    #[inline(never)]
    fn spell_out(&mut self, event: Event, parts: &[Part]) {
        match event.what {
            What::Call { function, site, failed } => {
                let parts = &parts[..parts.len().min(MAX_PARTS)];
                self.put_head(if failed { op::FAILED_CALL } else { op::CALL }, function.into());
                self.columns.put(Column::Site, site);
                self.columns.put(Column::PartCount, parts.len() as u64);
                for part in parts {
                    self.put_part(&event, part);
                }
            }
            What::EmptyPolls { function, site, count, busy_ns } => {
                self.put_head(op::EMPTY_POLLS, function.into());
                self.columns.put(Column::Site, site);
                self.columns.put(Column::Extra, count);
                self.columns.put(Column::Extra, busy_ns / TIME_UNIT_NS);
            }
            What::Region { name, depth } => {
                self.put_head(op::REGION, name);
                self.columns.put(Column::Extra, depth);
            }
            What::Value { name, value } => {
                self.put_head(op::VALUE, name);
                // Round numbers end in zero bytes, which a varint drops once they lead.
                self.columns.put(Column::Extra, value.to_bits().swap_bytes());
            }
        }
    }

    fn put_head(&mut self, op: u64, subject: u32) {
        self.columns.put(Column::Op, op);
        self.columns.put(Column::Subject, subject);
    }

    fn put_part(&mut self, event: &Event, part: &Part) {
        let code = self.origin_code(event, part);
        let columns = &mut self.columns;
        columns.put(Column::Role, part.role as u8);
        columns.put(Column::Communicator, part.communicator);
        columns.put(Column::Peer, part.peer.wrapping_add(peer::SHIFT));
        columns.put(Column::Tag, zigzag(i64::from(part.tag.wrapping_sub(self.last_tag)) as u64));
        self.last_tag = part.tag;
        columns.put(Column::Bytes, part.bytes);
        columns.put(Column::Bytes, part.bytes_received);
        columns.put(Column::Origin, code);
        if let Some(origin) = part.origin.filter(|_| code == origin::SPELLED_OUT) {
            self.spell_out_origin(event, origin);
        }
        self.put_number(part);
    }

    #[inline(always)]
    fn put_number(&mut self, part: &Part) {
        let series = self.predictor.series(Predictor::place(part));
        let (count_error, check_error) = split_error(part.number.wrapping_sub(series.guess()));
        series.saw(part.number);
        self.columns.put(Column::Number, count_error << 1 | u64::from(check_error != 0));
        if check_error != 0 {
            self.columns.put(Column::Number, check_error);
        }
    }

    #[inline(always)]
    fn origin_code(&self, event: &Event, part: &Part) -> u64 {
        origin_code(&self.starts, (event.thread, event.index), part)
    }

    #[inline(always)]
    fn spell_out_origin(&mut self, event: &Event, Origin { thread, index, start_ns }: Origin) {
        self.columns.put(Column::Extra, thread);
        self.columns.put(Column::Extra, zigzag(event.index.wrapping_sub(index)));
        self.columns.put(Column::Extra, zigzag(self.last_end.wrapping_sub(start_ns / TIME_UNIT_NS)));
    }

    /// Appends the events as one frame, if there are any, and starts afresh.
    pub fn seal(&mut self, frames: &mut FrameWriter, out: &mut Vec<u8>) -> io::Result<()> {
        if self.events == 0 {
            return Ok(());
        }
        let columns = &self.columns.0;
        let mut lengths = Vec::new();
        for column in columns {
            put_varint(&mut lengths, column.len() as u64);
        }
        let sections: Vec<&[u8]> = std::iter::once(&lengths).chain(columns).map(Vec::as_slice).collect();
        let sealed = frames.sections(Kind::Detail, self.span, &sections, out);
        self.clear();
        sealed
    }
}
