//! Turns the columns of a frame back into events. Any input gives events or an error, never a panic.

use std::ops::{ControlFlow, Range};

use super::columns::{
    COLUMN_COUNT, Column, MAX_PARTS_IN_A_SHAPE, Predictor, is_numbered, join_error, op, origin, unzigzag,
};
use super::{Detail, Event, MAX_PARTS, Origin, Part, Role, TIME_UNIT_NS, What, peer};
use crate::Malformed;

/// Events and parts in a frame. More than fit in the largest without repeats.
const MAX_ITEMS: usize = crate::frame::MAX_PAYLOAD / 5;

/// Keeps its memory from frame to frame.
#[derive(Default)]
pub struct DetailReader {
    predictor: Predictor,
    events: Vec<Origin>,
    shapes: Vec<(What, Range<usize>)>,
    /// The parts of the shapes, as they were in the last call of each.
    parts: Vec<Part>,
    /// For each of those, the code of its origin, and its place in the predictor unless its number is always 0.
    codes: Vec<(u64, Option<usize>)>,
}

struct Columns<'a> {
    unread: [&'a [u8]; COLUMN_COUNT],
    thread: u32,
    index: u64,
    last_end: u64,
    last_tag: i32,
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    match **bytes {
        [only @ ..0x80, ref rest @ ..] => {
            *bytes = rest;
            Ok(only.into())
        }
        _ => take_long_varint(bytes),
    }
}

#[inline(never)]
fn take_long_varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(Malformed)?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Malformed)
}

#[inline(always)]
fn nanoseconds(units: u64) -> Result<u64, Malformed> {
    units.checked_mul(TIME_UNIT_NS).ok_or(Malformed)
}

impl Detail {
    pub fn decode(payload: &[u8]) -> Result<Detail, Malformed> {
        let mut detail = Detail::default();
        let read = DetailReader::default().read(payload, |event, parts| {
            let first = detail.parts.len() as u32;
            detail.parts.extend(parts);
            detail.events.push((*event, first..detail.parts.len() as u32));
            ControlFlow::<()>::Continue(())
        });
        read.map(|_| detail)
    }
}

impl DetailReader {
    /// Shows `visit` each event, up to any that makes no sense.
    #[inline]
    pub fn read<B>(
        &mut self,
        payload: &[u8],
        mut visit: impl FnMut(&Event, &[Part]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Malformed> {
        let mut columns = Columns::of(payload)?;
        let mut items = 0;
        self.predictor.clear();
        self.events.clear();
        self.shapes.clear();
        self.parts.clear();
        self.codes.clear();
        while !columns.unread[Column::Op as usize].is_empty() {
            let op: u64 = columns.take(Column::Op)?;
            if op == op::SEEK {
                columns.thread = columns.take(Column::Extra)?;
                columns.index = columns.take(Column::Extra)?;
                continue;
            }
            let start = columns.last_end.wrapping_add(unzigzag(columns.take_time(Column::GapLow, Column::GapHigh)?));
            let length = columns.take_time(Column::LengthLow, Column::LengthHigh)?;
            columns.last_end = start.checked_add(length).ok_or(Malformed)?;
            let start_ns = nanoseconds(start)?;
            let end_ns = nanoseconds(columns.last_end)?;
            let (what, parts) = match op.checked_sub(op::LIKE_SHAPE) {
                Some(shape) => self.repeat(shape as usize, &mut columns)?,
                None => self.spelled_out(op, &mut columns)?,
            };
            items += 1 + parts.len();
            let thread = columns.thread;
            let index = columns.index;
            if items > MAX_ITEMS {
                return Err(Malformed);
            } else if let stop @ ControlFlow::Break(_) =
                visit(&Event { thread, index, start_ns, end_ns, what }, &self.parts[parts])
            {
                return Ok(stop);
            }
            self.events.push(Origin { thread, index, start_ns });
            columns.index = index.wrapping_add(1);
        }
        Ok(ControlFlow::Continue(()))
    }

    #[inline(always)]
    fn repeat(&mut self, shape: usize, columns: &mut Columns) -> Result<(What, Range<usize>), Malformed> {
        let (what, parts) = self.shapes.get(shape).ok_or(Malformed)?.clone();
        for (part, &(code, place)) in self.parts[parts.clone()].iter_mut().zip(&self.codes[parts.clone()]) {
            if code != origin::NONE {
                part.origin = Some(columns.origin(code, &self.events)?);
            }
            if let Some(place) = place {
                part.number = columns.number(&mut self.predictor, place)?;
            }
        }
        Ok((what, parts))
    }

    #[inline(never)]
    fn spelled_out(&mut self, op: u64, columns: &mut Columns) -> Result<(What, Range<usize>), Malformed> {
        let first = self.shapes.last().map_or(0, |(_, parts)| parts.end);
        self.parts.truncate(first);
        self.codes.truncate(first);
        let what = match op {
            op::CALL | op::FAILED_CALL => {
                let parts: usize = columns.take(Column::PartCount)?;
                if parts > MAX_PARTS {
                    return Err(Malformed);
                }
                for _ in 0..parts {
                    self.part(columns, parts)?;
                }
                let function = columns.take(Column::Subject)?;
                let site = columns.take(Column::Site)?;
                let what = What::Call { function, site, failed: op == op::FAILED_CALL };
                self.shapes.extend((parts <= MAX_PARTS_IN_A_SHAPE).then_some((what, first..first + parts)));
                what
            }
            op::EMPTY_POLLS => What::EmptyPolls {
                function: columns.take(Column::Subject)?,
                site: columns.take(Column::Site)?,
                count: columns.take(Column::Extra)?,
                busy_ns: nanoseconds(columns.take(Column::Extra)?)?,
            },
            op::REGION => What::Region { name: columns.take(Column::Subject)?, depth: columns.take(Column::Extra)? },
            op::VALUE => What::Value {
                name: columns.take(Column::Subject)?,
                value: f64::from_bits(columns.take::<u64>(Column::Extra)?.swap_bytes()),
            },
            _ => return Err(Malformed),
        };
        Ok((what, first..self.parts.len()))
    }

    fn part(&mut self, columns: &mut Columns, parts: usize) -> Result<(), Malformed> {
        columns.last_tag = columns.last_tag.wrapping_add(unzigzag(columns.take(Column::Tag)?) as i32);
        let code = columns.take(Column::Origin)?;
        let mut part = Part {
            role: *Role::ALL.get(columns.take::<usize>(Column::Role)?).ok_or(Malformed)?,
            communicator: columns.take(Column::Communicator)?,
            peer: columns.take::<u32>(Column::Peer)?.wrapping_sub(peer::SHIFT),
            tag: columns.last_tag,
            bytes: columns.take(Column::Bytes)?,
            bytes_received: columns.take(Column::Bytes)?,
            number: 0,
            origin: (code != origin::NONE).then(|| columns.origin(code, &self.events)).transpose()?,
        };
        let place = Predictor::place(&part);
        part.number = columns.number(&mut self.predictor, place)?;
        self.parts.push(part);
        self.codes.push((code, is_numbered(&part, parts).then_some(place)));
        Ok(())
    }
}

impl<'a> Columns<'a> {
    fn of(mut payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut lengths = [0; COLUMN_COUNT];
        for length in &mut lengths {
            *length = take_varint(&mut payload)? as usize;
        }
        let mut unread = [&[][..]; COLUMN_COUNT];
        for (column, length) in unread.iter_mut().zip(lengths) {
            *column = payload.split_off(..length).ok_or(Malformed)?;
        }
        Ok(Self { unread, thread: 0, index: 0, last_end: 0, last_tag: 0 })
    }

    #[inline(always)]
    fn take<T: TryFrom<u64>>(&mut self, column: Column) -> Result<T, Malformed> {
        T::try_from(take_varint(&mut self.unread[column as usize])?).map_err(|_| Malformed)
    }

    #[inline(always)]
    fn take_time(&mut self, low: Column, high: Column) -> Result<u64, Malformed> {
        Ok(self.take::<u64>(low)? | self.take::<u64>(high)? << 7)
    }

    #[inline(always)]
    fn number(&mut self, predictor: &mut Predictor, place: usize) -> Result<u64, Malformed> {
        let count_error: u64 = self.take(Column::Number)?;
        let check_error = if count_error & 1 == 1 { self.take(Column::Number)? } else { 0 };
        let series = predictor.series(place);
        let number = series.guess().wrapping_add(join_error(count_error >> 1, check_error));
        series.saw(number);
        Ok(number)
    }

    #[inline(always)]
    fn origin(&mut self, code: u64, events: &[Origin]) -> Result<Origin, Malformed> {
        let Some(between) = code.checked_sub(origin::EARLIER_EVENT) else {
            return Ok(Origin {
                thread: self.take(Column::Extra)?,
                index: self.index.wrapping_sub(unzigzag(self.take(Column::Extra)?)),
                start_ns: nanoseconds(self.last_end.wrapping_sub(unzigzag(self.take(Column::Extra)?)))?,
            });
        };
        events.iter().rev().nth(between as usize).copied().ok_or(Malformed)
    }
}
