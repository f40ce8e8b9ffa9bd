//! Turns the columns of a frame back into events. Any input gives events or an error, never a panic.

use super::columns::{COLUMN_COUNT, Column, PEER_SHIFT, Predictor, join_error, op, origin, unzigzag};
use super::{Detail, Event, MAX_PARTS, Origin, Part, Role, TIME_UNIT_NS, What};
use crate::Malformed;

struct Decoder<'a> {
    columns: [&'a [u8]; COLUMN_COUNT],
    predictor: Predictor,
    thread: u32,
    index: u64,
    last_end: u64,
    last_tag: i32,
    detail: Detail,
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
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

fn nanoseconds(units: u64) -> Result<u64, Malformed> {
    units.checked_mul(TIME_UNIT_NS).ok_or(Malformed)
}

impl Detail {
    pub fn decode(mut payload: &[u8]) -> Result<Detail, Malformed> {
        let mut lengths = [0; COLUMN_COUNT];
        for length in &mut lengths {
            *length = take_varint(&mut payload)? as usize;
        }
        let mut columns = [&[][..]; COLUMN_COUNT];
        for (column, length) in columns.iter_mut().zip(lengths) {
            *column = payload.split_off(..length).ok_or(Malformed)?;
        }
        let mut decoder = Decoder {
            columns,
            predictor: Predictor::default(),
            thread: 0,
            index: 0,
            last_end: 0,
            last_tag: 0,
            detail: Detail::default(),
        };
        while !decoder.columns[Column::Op as usize].is_empty() {
            match decoder.take(Column::Op)? {
                op::SEEK => {
                    (decoder.thread, decoder.index) = (decoder.take(Column::Extra)?, decoder.take(Column::Extra)?)
                }
                op => decoder.event(op)?,
            }
        }
        Ok(decoder.detail)
    }
}

impl Decoder<'_> {
    #[inline]
    fn take<T: TryFrom<u64>>(&mut self, column: Column) -> Result<T, Malformed> {
        T::try_from(take_varint(&mut self.columns[column as usize])?).map_err(|_| Malformed)
    }

    #[inline]
    fn take_time(&mut self, low: Column, high: Column) -> Result<u64, Malformed> {
        Ok(self.take::<u64>(low)? | self.take::<u64>(high)? << 7)
    }

    fn event(&mut self, op: u64) -> Result<(), Malformed> {
        let start = self.last_end.wrapping_add(unzigzag(self.take_time(Column::GapLow, Column::GapHigh)?));
        self.last_end = start.checked_add(self.take_time(Column::LengthLow, Column::LengthHigh)?).ok_or(Malformed)?;
        let first_part = self.detail.parts.len() as u32;
        let what = match op {
            op::CALL | op::FAILED_CALL => {
                let parts: usize = self.take(Column::PartCount)?;
                if parts > MAX_PARTS {
                    return Err(Malformed);
                }
                for _ in 0..parts {
                    self.part()?;
                }
                let (function, site) = (self.take(Column::Subject)?, self.take(Column::Site)?);
                What::Call { function, site, failed: op == op::FAILED_CALL }
            }
            op::EMPTY_POLLS => What::EmptyPolls {
                function: self.take(Column::Subject)?,
                site: self.take(Column::Site)?,
                count: self.take(Column::Extra)?,
                busy_ns: nanoseconds(self.take(Column::Extra)?)?,
            },
            op::REGION => What::Region { name: self.take(Column::Subject)?, depth: self.take(Column::Extra)? },
            op::VALUE => What::Value {
                name: self.take(Column::Subject)?,
                value: f64::from_bits(self.take::<u64>(Column::Extra)?.swap_bytes()),
            },
            _ => return Err(Malformed),
        };
        let (start_ns, end_ns) = (nanoseconds(start)?, nanoseconds(self.last_end)?);
        let event = Event { thread: self.thread, index: self.index, start_ns, end_ns, what };
        self.detail.events.push((event, first_part..self.detail.parts.len() as u32));
        self.index = self.index.wrapping_add(1);
        Ok(())
    }

    fn part(&mut self) -> Result<(), Malformed> {
        self.last_tag = self.last_tag.wrapping_add(unzigzag(self.take(Column::Tag)?) as i32);
        let mut part = Part {
            role: *Role::ALL.get(self.take::<usize>(Column::Role)?).ok_or(Malformed)?,
            communicator: self.take(Column::Communicator)?,
            peer: self.take::<u32>(Column::Peer)?.wrapping_sub(PEER_SHIFT),
            tag: self.last_tag,
            bytes: self.take(Column::Bytes)?,
            bytes_received: self.take(Column::Bytes)?,
            number: 0,
            origin: self.origin()?,
        };
        let count_error: u64 = self.take(Column::Number)?;
        let check_error = if count_error & 1 == 1 { self.take(Column::Number)? } else { 0 };
        let series = self.predictor.series(&part);
        part.number = series.guess().wrapping_add(join_error(count_error >> 1, check_error));
        series.saw(part.number);
        self.detail.parts.push(part);
        Ok(())
    }

    fn origin(&mut self) -> Result<Option<Origin>, Malformed> {
        Ok(match self.take(Column::Origin)? {
            origin::NONE => None,
            origin::SPELLED_OUT => Some(Origin {
                thread: self.take(Column::Extra)?,
                index: self.index.wrapping_sub(unzigzag(self.take(Column::Extra)?)),
                start_ns: nanoseconds(self.last_end.wrapping_sub(unzigzag(self.take(Column::Extra)?)))?,
            }),
            code => {
                let between = (code - origin::EARLIER_EVENT) as usize;
                let (event, _) = self.detail.events.iter().rev().nth(between).ok_or(Malformed)?;
                Some(Origin { thread: event.thread, index: event.index, start_ns: event.start_ns })
            }
        })
    }
}
