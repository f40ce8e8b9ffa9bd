//! Translates a host's times into the job's. A clock is linear within each of its segments.

use perfmpi_format::records::Span;
use serde::{Deserialize, Serialize};

/// Within a segment of 2^32 ns, about four seconds, a clock's rate is taken to be steady.
pub const SEGMENT_BITS: u32 = 32;

/// Past 13 days, a clock's segments are made longer rather than more.
pub const MAX_SEGMENTS: u64 = 1 << 18;

/// 36 years. Times stay within it whatever a file says, so that no difference of two overflows.
const MAX_TIME_NS: i64 = 1 << 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The reference is number 0.
    pub number: usize,
    pub segment_bits: u32,
    first_segment: u64,
    /// What to add at the start of each segment and the end of the last. Between them it is interpolated.
    pub offsets: Vec<i64>,
    pub error_ns: Option<i64>,
}

impl Clock {
    pub fn covering(number: usize, (from_ns, to_ns): (u64, u64), offset_at: impl Fn(u64) -> i64) -> Self {
        let fits = |bits: &u32| (to_ns >> bits).saturating_sub(from_ns >> bits) < MAX_SEGMENTS;
        let segment_bits = (SEGMENT_BITS..u64::BITS).find(fits).unwrap_or(SEGMENT_BITS);
        let knots = from_ns >> segment_bits..=(to_ns.max(from_ns) >> segment_bits) + 1;
        let offsets = knots.map(|knot| offset_at(knot.saturating_mul(1 << segment_bits))).collect();
        Self { number, segment_bits, first_segment: from_ns >> segment_bits, offsets, error_ns: Some(0) }
    }

    /// The segment that a time lies in, and how many nanoseconds into it.
    #[inline]
    fn segment_of(&self, local_ns: u64) -> (usize, u64) {
        let length = 1u64 << self.segment_bits;
        let last = self.offsets.len() - 2;
        match (local_ns >> self.segment_bits).checked_sub(self.first_segment) {
            None => (0, 0),
            Some(segment) if segment > last as u64 => (last, length),
            Some(segment) => (segment as usize, local_ns & (length - 1)),
        }
    }

    /// The same, as a share of the segment.
    pub fn place(&self, local_ns: u64) -> (usize, f64) {
        let (segment, into_ns) = self.segment_of(local_ns);
        (segment, into_ns as f64 / (1u64 << self.segment_bits) as f64)
    }

    #[inline]
    pub fn at(&self, local_ns: u64) -> i64 {
        let (segment, into_ns) = self.segment_of(local_ns);
        let before = self.offsets[segment];
        let after = self.offsets[segment + 1];
        let drift = (i128::from(after.wrapping_sub(before)) * i128::from(into_ns)) >> (self.segment_bits % u64::BITS);
        (local_ns as i64).wrapping_add(before).wrapping_add(drift as i64).clamp(-MAX_TIME_NS, MAX_TIME_NS)
    }

    pub fn span(&self, span: Span) -> (i64, i64) {
        (self.at(span.start_ns()), self.at(span.end_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_span_centuries_take_no_more_memory() {
        assert!(Clock::covering(0, (0, u64::MAX), |_| 0).offsets.len() as u64 <= MAX_SEGMENTS + 1);
    }
}
