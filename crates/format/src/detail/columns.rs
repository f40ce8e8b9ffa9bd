//! What the encoder and the decoder of detail must agree on.

use super::{Part, SEQUENCE_COUNT_BITS};

/// The columns, in the order that they are stored. Each holds varints.
#[derive(Clone, Copy)]
pub enum Column {
    Op,
    /// A function, or the name of a region or a value.
    Subject,
    Site,
    PartCount,
    // The low seven bits of a time are noise and the rest is not, so they compress better apart.
    GapLow,
    GapHigh,
    LengthLow,
    LengthHigh,
    Role,
    Communicator,
    Peer,
    Tag,
    Bytes,
    Number,
    Origin,
    /// Whatever is too rare for a column of its own.
    Extra,
}

pub const COLUMN_COUNT: usize = Column::Extra as usize + 1;

pub mod op {
    pub const CALL: u64 = 0;
    pub const FAILED_CALL: u64 = 1;
    pub const EMPTY_POLLS: u64 = 2;
    pub const REGION: u64 = 3;
    pub const VALUE: u64 = 4;
    /// The events that follow are of another thread, or come after a gap.
    pub const SEEK: u64 = 5;
    /// Plus the number of a shape: a call that differs from that one only in its times, numbers and origins.
    pub const LIKE_SHAPE: u64 = 8;
}

/// Each call that is spelled out with no more parts than this is the frame's next shape.
pub const MAX_PARTS_IN_A_SHAPE: usize = 64;

/// Whether a repeat of a shape gives this part's number. In a call of several parts each costs a byte, which keeps what a
/// frame decodes to in proportion to its size.
#[inline(always)]
pub fn is_numbered(part: &Part, parts: usize) -> bool {
    parts > 1 || part.number != 0
}

pub mod origin {
    pub const NONE: u64 = 0;
    pub const SPELLED_OUT: u64 = 1;
    /// Plus the number of events between the origin and this one.
    pub const EARLIER_EVENT: u64 = 2;
}

#[inline]
pub fn zigzag(difference: u64) -> u64 {
    (difference << 1) ^ ((difference as i64 >> 63) as u64)
}

#[inline]
pub fn unzigzag(value: u64) -> u64 {
    (value >> 1) ^ (value & 1).wrapping_neg()
}

/// Splits the error of a predicted number into that of its count and that of its check.
#[inline]
pub fn split_error(error: u64) -> (u64, u64) {
    let unused = u64::BITS - SEQUENCE_COUNT_BITS;
    let count = (((error << unused) as i64) >> unused) as u64;
    (zigzag(count), error.wrapping_sub(count) >> SEQUENCE_COUNT_BITS)
}

#[inline]
pub fn join_error(count: u64, check: u64) -> u64 {
    unzigzag(count).wrapping_add(check << SEQUENCE_COUNT_BITS)
}

/// Guesses that each series of sequence numbers goes on by its last step.
pub struct Predictor(Box<[Series; 1024]>);

#[derive(Clone, Copy, Default)]
pub struct Series {
    last: u64,
    step: u64,
}

impl Default for Predictor {
    fn default() -> Self {
        Self(Box::new([Series::default(); 1024]))
    }
}

impl Predictor {
    pub fn clear(&mut self) {
        self.0.fill(Series::default());
    }

    #[inline(always)]
    pub fn series(&mut self, place: usize) -> &mut Series {
        &mut self.0[place % 1024]
    }

    #[inline(always)]
    pub fn place(part: &Part) -> usize {
        let key = u64::from(part.peer)
            ^ u64::from(part.tag as u32) << 20
            ^ u64::from(part.communicator) << 44
            ^ (part.role as u64) << 60;
        (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize
    }
}

impl Series {
    #[inline]
    pub fn guess(&self) -> u64 {
        self.last.wrapping_add(self.step)
    }

    #[inline]
    pub fn saw(&mut self, number: u64) {
        *self = Series { last: number, step: number.wrapping_sub(self.last) };
    }
}
