//! What some processes hand to the matchers in one batch.

use crate::matching::collectives::Participation;
use crate::matching::messages::{Channel, Half, Received};

pub struct Outbox {
    /// By shard, like the next.
    pub messages: Vec<Vec<Half>>,
    pub collectives: Vec<Vec<Participation>>,
    /// Those of one process, until they are in order.
    pub receives: Vec<(Channel, u64, Received)>,
}

impl Outbox {
    /// `shards` is a power of two.
    pub fn new(shards: usize) -> Self {
        Self {
            messages: (0..shards).map(|_| Vec::new()).collect(),
            collectives: (0..shards).map(|_| Vec::new()).collect(),
            receives: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.messages.iter_mut().for_each(Vec::clear);
        self.collectives.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    pub fn post_message(&mut self, half: Half) {
        let Channel { src, dst, tag, .. } = half.channel;
        let shard = self.shard_of(dst as usize + 3 * (src as usize + tag as u32 as usize));
        self.messages[shard].push(half);
    }

    #[inline(always)]
    pub fn post_collective(&mut self, call: Participation) {
        let shard = self.shard_of((call.sequence as usize).wrapping_add(call.communicator as usize));
        self.collectives[shard].push(call);
    }

    #[inline(always)]
    fn shard_of(&self, hash: usize) -> usize {
        hash & (self.messages.len() - 1)
    }
}
