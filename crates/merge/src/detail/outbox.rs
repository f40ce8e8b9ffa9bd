//! What some processes hand to the matchers in one batch.

use serde::{Deserialize, Serialize};

use crate::matching::collectives::Participation;
use crate::matching::messages::{Channel, Half, Received};
use crate::matching::one_sided::Note;

/// What is for one shard.
#[derive(Default, Serialize, Deserialize)]
pub struct Share {
    pub messages: Vec<Half>,
    pub collectives: Vec<Participation>,
    pub one_sided: Vec<Note>,
}

impl Share {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.collectives.is_empty() && self.one_sided.is_empty()
    }

    fn clear(&mut self) {
        self.messages.clear();
        self.collectives.clear();
        self.one_sided.clear();
    }
}

pub struct Outbox {
    /// By shard.
    pub shares: Vec<Share>,
    /// Those of one process, until they are in order.
    pub receives: Vec<(Channel, u64, Received)>,
}

impl Outbox {
    /// `shards` is a power of two.
    pub fn new(shards: usize) -> Self {
        Self { shares: (0..shards).map(|_| Share::default()).collect(), receives: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.shares.iter_mut().for_each(Share::clear);
    }

    #[inline(always)]
    pub fn post_message(&mut self, half: Half) {
        let Channel { src, dst, tag, .. } = half.channel;
        self.share_of(dst as usize + 3 * (src as usize + tag as u32 as usize)).messages.push(half);
    }

    #[inline(always)]
    pub fn post_collective(&mut self, call: Participation) {
        self.share_of((call.sequence as usize).wrapping_add(call.communicator as usize)).collectives.push(call);
    }

    pub fn post_one_sided(&mut self, note: Option<Note>) {
        if let Some(note) = note {
            self.share_of(note.shard_key() as usize).one_sided.push(note);
        }
    }

    #[inline(always)]
    fn share_of(&mut self, hash: usize) -> &mut Share {
        let shard = hash & (self.shares.len() - 1);
        &mut self.shares[shard]
    }
}
