//! What each outstanding request is for. Any thread may complete a request that another began.

use perfmpi_format::detail::{ANY_TAG, Origin, Part, Role, peer};

use super::communicators::Route;

/// What a status says of a message. `source` is a rank in the communicator.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
}

/// A send, a receive or a collective.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// `SendBegun`, `ReceiveBegun` or `CollectiveBegun`.
    pub(crate) role: Role,
    pub(crate) route: Route,
    pub(crate) peer: u32,
    pub(crate) tag: i32,
    pub(crate) bytes: u64,
    pub(crate) bytes_received: u64,
    /// For a receive: its status cannot be trusted, so `bytes` stands in for it.
    pub(crate) lacks_status: bool,
}

impl Transfer {
    #[inline]
    pub fn send(route: Route, peer: u32, tag: i32, bytes: u64) -> Self {
        Self { role: Role::SendBegun, route, peer, tag, bytes, bytes_received: 0, lacks_status: false }
    }

    #[inline]
    pub fn receive(route: Route, peer: u32, tag: i32) -> Self {
        Self { role: Role::ReceiveBegun, route, peer, tag, bytes: 0, bytes_received: 0, lacks_status: false }
    }

    /// A receive of which MPI will tell nothing. It is taken to fill its buffer, and a wildcard stays unresolved.
    pub fn without_status(self, bytes: u64) -> Self {
        let known = if self.is_wildcard() && !self.is_null_peer() {
            Self { peer: peer::UNKNOWN, tag: 0, ..self }
        } else {
            self
        };
        Self { bytes, lacks_status: true, ..known }
    }

    #[inline]
    pub fn collective(route: Route, root: u32, sent: u64, received: u64) -> Self {
        Self {
            role: Role::CollectiveBegun,
            route,
            peer: root,
            tag: 0,
            bytes: sent,
            bytes_received: received,
            lacks_status: false,
        }
    }

    #[inline]
    pub(crate) fn arrived(route: Route, Arrival { source, tag, bytes }: Arrival) -> Self {
        Self { bytes, ..Self::receive(route, route.world_rank(source), tag) }
    }

    /// To or from the null process.
    #[inline]
    pub(crate) fn is_null_peer(&self) -> bool {
        self.peer == peer::NONE && self.role != Role::CollectiveBegun
    }

    #[inline]
    pub(crate) fn is_wildcard(&self) -> bool {
        self.peer == peer::ANY || self.tag == ANY_TAG
    }

    #[inline]
    pub(crate) fn part(&self, role: Role, number: u64) -> Part {
        let Transfer { route, peer, tag, bytes, bytes_received, .. } = *self;
        Part { role, communicator: route.id, peer, tag, bytes, bytes_received, number, origin: None }
    }
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub transfer: Transfer,
    pub number: u64,
    /// Its start is in ticks.
    pub origin: Origin,
    pub function: u16,
    pub persistent: bool,
    pub active: bool,
    /// It has lost its number and origin, and a send its peer too.
    pub lost_detail: bool,
}

impl Pending {
    /// One that has just begun, and is not persistent.
    #[inline(always)]
    pub fn new(transfer: Transfer, number: u64, origin: Origin, function: u16) -> Self {
        Self { transfer, number, origin, function, persistent: false, active: true, lost_detail: false }
    }
}
