//! Collects events into the columns of one frame.

use std::io;

use super::columns::{COLUMN_COUNT, Column, PEER_SHIFT, Predictor, op, origin, split_error, zigzag};
use super::{Event, MAX_PARTS, Origin, Part, TIME_UNIT_NS, What};
use crate::frame::{FrameWriter, Kind, TARGET_PAYLOAD};

#[derive(Default)]
pub struct DetailWriter {
    columns: Columns,
    predictor: Predictor,
    /// The thread and index that the next event has unless it seeks.
    expected: Option<(u32, u64)>,
    /// The starts of the events since the last seek.
    starts: Vec<u64>,
    last_end: u64,
    last_tag: i32,
    span: Option<(u64, u64)>,
    events: usize,
}

#[derive(Default)]
struct Columns([Vec<u8>; COLUMN_COUNT]);

impl Columns {
    #[inline]
    fn put(&mut self, column: Column, value: impl Into<u64>) {
        put_varint(&mut self.0[column as usize], value.into());
    }

    #[inline]
    fn put_time(&mut self, low: Column, high: Column, value: u64) {
        self.put(low, value & 0x7F);
        self.put(high, value >> 7);
    }
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

impl DetailWriter {
    /// Events pushed since the last frame.
    pub fn events(&self) -> usize {
        self.events
    }

    pub fn is_full(&self) -> bool {
        self.columns.0.iter().map(Vec::len).sum::<usize>() >= TARGET_PAYLOAD
    }

    /// Only a call has parts, and only its first [`MAX_PARTS`] are kept.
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

        match event.what {
            What::Call { function, site, failed } => {
                let parts = &parts[..parts.len().min(MAX_PARTS)];
                self.put_head(if failed { op::FAILED_CALL } else { op::CALL }, function.into());
                self.columns.put(Column::Site, site);
                self.columns.put(Column::PartCount, parts.len() as u64);
                for part in parts {
                    self.put_part(event, part);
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
        self.starts.push(start);
        self.events += 1;
        let (first, last) = self.span.unwrap_or((event.start_ns, event.end_ns));
        self.span = Some((first.min(start * TIME_UNIT_NS), last.max(event.end_ns)));
    }

    fn put_head(&mut self, op: u64, subject: u32) {
        self.columns.put(Column::Op, op);
        self.columns.put(Column::Subject, subject);
    }

    fn put_part(&mut self, event: &Event, part: &Part) {
        let columns = &mut self.columns;
        columns.put(Column::Role, part.role as u8);
        columns.put(Column::Communicator, part.communicator);
        columns.put(Column::Peer, part.peer.wrapping_add(PEER_SHIFT));
        columns.put(Column::Tag, zigzag(i64::from(part.tag.wrapping_sub(self.last_tag)) as u64));
        self.last_tag = part.tag;
        columns.put(Column::Bytes, part.bytes);
        columns.put(Column::Bytes, part.bytes_received);

        let series = self.predictor.series(part);
        let (count_error, check_error) = split_error(part.number.wrapping_sub(series.guess()));
        series.saw(part.number);
        columns.put(Column::Number, count_error << 1 | u64::from(check_error != 0));
        if check_error != 0 {
            columns.put(Column::Number, check_error);
        }
        match part.origin {
            None => columns.put(Column::Origin, origin::NONE),
            Some(origin) => self.put_origin(event, origin),
        }
    }

    fn put_origin(&mut self, event: &Event, Origin { thread, index, start_ns }: Origin) {
        let start = start_ns / TIME_UNIT_NS;
        let between = event.index.wrapping_sub(index).wrapping_sub(1);
        if thread == event.thread && self.starts.iter().rev().nth(between as usize) == Some(&start) {
            self.columns.put(Column::Origin, origin::EARLIER_EVENT + between);
        } else {
            self.columns.put(Column::Origin, origin::SPELLED_OUT);
            self.columns.put(Column::Extra, thread);
            self.columns.put(Column::Extra, zigzag(event.index.wrapping_sub(index)));
            self.columns.put(Column::Extra, zigzag(self.last_end.wrapping_sub(start)));
        }
    }

    /// Appends the events as one frame, if there are any, and starts afresh.
    pub fn seal(&mut self, frames: &mut FrameWriter, out: &mut Vec<u8>) -> io::Result<()> {
        let Some(span) = self.span else { return Ok(()) };
        let columns = std::mem::take(self).columns.0;
        let mut lengths = Vec::new();
        for column in &columns {
            put_varint(&mut lengths, column.len() as u64);
        }
        let sections: Vec<&[u8]> = std::iter::once(&lengths).chain(&columns).map(Vec::as_slice).collect();
        frames.sections(Kind::Detail, span, &sections, out)
    }
}
