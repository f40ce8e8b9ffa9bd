//! What the encoder and the decoder of detail must agree on.

use super::{Part, TICKET_COUNT_BITS};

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
}

pub mod origin {
    pub const NONE: u64 = 0;
    pub const SPELLED_OUT: u64 = 1;
    /// Plus the number of events between the origin and this one.
    pub const EARLIER_EVENT: u64 = 2;
}

/// Peers are stored shifted by this, which makes the special values small.
pub const PEER_SHIFT: u32 = 3;

pub fn zigzag(difference: u64) -> u64 {
    (difference << 1) ^ ((difference as i64 >> 63) as u64)
}

pub fn unzigzag(value: u64) -> u64 {
    (value >> 1) ^ (value & 1).wrapping_neg()
}

/// Splits the error of a predicted number into that of its count and that of its check.
pub fn split_error(error: u64) -> (u64, u64) {
    let unused = u64::BITS - TICKET_COUNT_BITS;
    let count = (((error << unused) as i64) >> unused) as u64;
    (zigzag(count), error.wrapping_sub(count) >> TICKET_COUNT_BITS)
}

pub fn join_error(count: u64, check: u64) -> u64 {
    unzigzag(count).wrapping_add(check << TICKET_COUNT_BITS)
}

/// Guesses that each series of tickets or sequence numbers goes on by its last step.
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
    pub fn series(&mut self, part: &Part) -> &mut Series {
        let key = u64::from(part.peer)
            ^ u64::from(part.tag as u32) << 20
            ^ u64::from(part.communicator) << 44
            ^ (part.role as u64) << 60;
        &mut self.0[(key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize]
    }
}

impl Series {
    pub fn guess(&self) -> u64 {
        self.last.wrapping_add(self.step)
    }

    pub fn saw(&mut self, number: u64) {
        *self = Series { last: number, step: number.wrapping_sub(self.last) };
    }
}
