//! Packs a request into 40 bytes, of which 8 are enough to count a receive.

use perfmpi_format::detail::{Origin, Role, UNNUMBERED, peer};

use crate::objects::communicators::Route;
use crate::objects::requests::{Pending, Transfer};

/// A peer needs the other 21 bits of its word.
const KIND_BITS: u32 = 11;
const MAX_KINDS: usize = 1 << KIND_BITS;

/// What it takes to count a receive.
#[derive(Clone, Copy)]
pub struct Envelope {
    tag: i32,
    peer_and_kind: u32,
}

/// What it takes to match a request, and to tell how long it had to take.
pub struct Detail {
    pub envelope: Envelope,
    number: u64,
    index: u64,
    start: u64,
    bytes: u64,
}

/// What many requests have in common.
struct Kind {
    route: Route,
    role: Role,
    function: u16,
    thread: u32,
}

impl Kind {
    fn fits(&self, pending: &Pending) -> bool {
        self.route.id == pending.transfer.route.id
            && self.role == pending.transfer.role
            && self.function == pending.function
            && self.thread == pending.origin.thread
    }
}

#[derive(Default)]
pub struct Packer {
    kinds: Vec<Kind>,
}

impl Packer {
    /// `None` if it would lose something that a count needs, or there are too many kinds.
    pub fn pack(&mut self, pending: &Pending) -> Option<Detail> {
        let Pending { transfer, number, origin, .. } = *pending;
        if pending.persistent || transfer.lacks_status {
            return None;
        }
        let peer_and_kind = transfer.peer.wrapping_add(peer::SHIFT) << KIND_BITS | self.kind_id(pending)? as u32;
        Some(Detail {
            envelope: Envelope { tag: transfer.tag, peer_and_kind },
            number,
            index: origin.index,
            start: origin.start_ns,
            bytes: transfer.bytes.max(transfer.bytes_received),
        })
    }

    fn kind_id(&mut self, pending: &Pending) -> Option<usize> {
        if let Some(id) = self.kinds.iter().rposition(|kind| kind.fits(pending)) {
            return Some(id);
        }
        if self.kinds.len() == MAX_KINDS {
            return None;
        }
        let Pending { transfer, function, origin, .. } = *pending;
        self.kinds.push(Kind { route: transfer.route, role: transfer.role, function, thread: origin.thread });
        Some(self.kinds.len() - 1)
    }

    fn kind(&self, envelope: Envelope) -> &Kind {
        &self.kinds[envelope.peer_and_kind as usize % MAX_KINDS]
    }

    pub fn role(&self, envelope: Envelope) -> Role {
        self.kind(envelope).role
    }

    pub fn unpack_envelope(&self, envelope: Envelope) -> Pending {
        let Kind { route, role, function, thread } = *self.kind(envelope);
        let peer = (envelope.peer_and_kind >> KIND_BITS).wrapping_sub(peer::SHIFT);
        let transfer = Transfer { role, ..Transfer::receive(route, peer, envelope.tag) };
        Pending { function, origin: Origin { thread, ..Origin::default() }, ..without_detail(transfer) }
    }

    pub fn unpack(&self, detail: Detail) -> Pending {
        let known = self.unpack_envelope(detail.envelope);
        let transfer = Transfer { bytes: detail.bytes, ..known.transfer };
        let origin = Origin { index: detail.index, start_ns: detail.start, ..known.origin };
        Pending::new(transfer, detail.number, origin, known.function)
    }

    /// For when nothing that it has packed is left.
    pub fn clear(&mut self) {
        self.kinds.clear();
    }
}

pub fn without_detail(transfer: Transfer) -> Pending {
    Pending { lost_detail: true, ..Pending::new(transfer, UNNUMBERED, Origin::default(), 0) }
}
