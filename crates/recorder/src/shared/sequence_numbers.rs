//! Numbers messages at both ends, so that the merge can pair them without seeing the ones before.
//!
//! Tags are unbounded, so each peer has a fixed set of buckets. A ticket holds the count of the bucket's earlier
//! messages and a checksum of their tags and communicators. Both ends get the same ticket only if the same messages
//! came before, so two tags that share a bucket can leave a message unmatched, but do not mismatch it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfmpi_format::detail::TICKET_COUNT_BITS;
use perfmpi_lockfree::Paged;

#[derive(Clone, Copy)]
pub enum Direction {
    Out,
    In,
}

pub struct Tickets {
    pub world_size: u32,
    buckets_per_peer: usize,
    buckets: Paged<AtomicU64, 256>,
    /// When a receive was last cancelled out of turn, in ticks.
    disordered_at: AtomicU64,
}

/// The series that one message draws its ticket from.
pub struct Series<'a> {
    tickets: &'a Tickets,
    bucket: &'a AtomicU64,
    step: u64,
}

impl Tickets {
    pub fn new(world_size: u32) -> Self {
        let buckets_per_peer = ((1 << 15) / world_size.next_power_of_two() as usize).clamp(16, 256);
        let buckets = Paged::new(world_size as usize * 2 * buckets_per_peer);
        Self { world_size, buckets_per_peer, buckets, disordered_at: AtomicU64::new(0) }
    }

    #[inline]
    pub fn series(&self, direction: Direction, peer: u32, communicator_key: u32, tag: i32) -> Series<'_> {
        // Small tags of one communicator never share a bucket.
        let bucket = communicator_key.wrapping_add(tag as u32) as usize & (self.buckets_per_peer - 1);
        let hash = (u64::from(communicator_key) << 32 | u64::from(tag as u32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let check = (hash ^ hash >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> TICKET_COUNT_BITS;
        let index = (peer as usize * 2 + direction as usize) * self.buckets_per_peer + bucket;
        Series { tickets: self, bucket: self.buckets.get(index), step: check << TICKET_COUNT_BITS | 1 }
    }

    /// Whether a receive posted at this tick may hold a ticket that a cancellation has made wrong.
    #[inline]
    pub fn is_doubtful(&self, posted: u64) -> bool {
        posted < self.disordered_at.load(Relaxed)
    }
}

impl Series<'_> {
    #[inline]
    pub fn draw(&self) -> u64 {
        self.bucket.fetch_add(self.step, Relaxed)
    }

    pub fn peek(&self) -> u64 {
        self.bucket.load(Relaxed)
    }

    /// Returns the ticket of a receive that was cancelled at tick `now`.
    pub fn give_back(&self, ticket: u64, now: u64) {
        if self.bucket.fetch_sub(self.step, Relaxed).wrapping_sub(self.step) != ticket {
            self.tickets.disordered_at.store(now, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(tickets: &Tickets, direction: Direction, tags: &[i32]) -> Vec<u64> {
        tags.iter().map(|&tag| tickets.series(direction, 1, 1, tag).draw()).collect()
    }

    #[test]
    fn tags_in_one_bucket_agree_again_once_both_ends_have_seen_them() {
        let tickets = Tickets::new(2);
        let sent = draw(&tickets, Direction::Out, &[0, 256, 0]);
        let received = draw(&tickets, Direction::In, &[256, 0, 0]);
        assert_ne!(sent[1], received[1]);
        assert_eq!(sent[2], received[2]);
    }

    #[test]
    fn only_a_cancellation_out_of_turn_casts_doubt() {
        let tickets = Tickets::new(2);
        let series = tickets.series(Direction::In, 1, 1, 5);
        let (first, second) = (series.draw(), series.draw());
        series.give_back(second, 10);
        assert!(!tickets.is_doubtful(5));
        assert_eq!(series.draw(), second);
        series.give_back(first, 10);
        assert!(tickets.is_doubtful(5) && !tickets.is_doubtful(11));
    }
}
