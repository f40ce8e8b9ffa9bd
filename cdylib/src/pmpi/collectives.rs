//! How many bytes a collective sends and receives: those of the buffers that matter on this rank, in place or not.

use perfmpi_format::detail::peer;
use perfmpi_mpi::spec::{Param, Pattern};
use perfmpi_recorder::{Call, Communicator, Transfer};

use super::arguments::Arguments;
use super::communicators::{Shape, neighbours, route_of};

/// The parameters that describe one of the two buffers. A function has either the single or the plural of each.
struct Buffer {
    address: Param,
    count: Param,
    counts: Param,
    datatype: Param,
    datatypes: Param,
}

const SEND: Buffer = Buffer {
    address: Param::Sbuf,
    count: Param::Scount,
    counts: Param::Scounts,
    datatype: Param::Stype,
    datatypes: Param::Stypes,
};
const RECEIVE: Buffer = Buffer {
    address: Param::Rbuf,
    count: Param::Rcount,
    counts: Param::Rcounts,
    datatype: Param::Rtype,
    datatypes: Param::Rtypes,
};

struct Sizes<'a, 'call> {
    call: &'a mut Call<'call>,
    arguments: Arguments<'a>,
    shape: Shape,
}

impl Sizes<'_, '_> {
    #[inline(always)]
    fn block(&mut self, buffer: &Buffer, index: usize) -> u64 {
        let arguments = self.arguments;
        let count = arguments
            .count(buffer.count)
            .or_else(|| arguments.count_at(buffer.counts, index))
            .filter(|&count| count > 0);
        let datatype = count
            .and_then(|_| arguments.handle(buffer.datatype).or_else(|| arguments.handle_at(buffer.datatypes, index)));
        arguments.bytes(self.call, count, datatype)
    }

    fn blocks(&mut self, buffer: &Buffer, indices: impl ExactSizeIterator<Item = usize>) -> u64 {
        match indices.len() as u64 {
            0 => 0,
            blocks if self.arguments.spec.has(buffer.count) => self.block(buffer, 0).saturating_mul(blocks),
            _ => indices.map(|index| self.block(buffer, index)).sum(),
        }
    }

    fn all(&mut self, buffer: &Buffer) -> u64 {
        self.blocks(buffer, 0..self.shape.peers)
    }

    #[inline(always)]
    fn is_in_place(&self, buffer: &Buffer) -> bool {
        self.arguments.word(buffer.address) == Some(self.arguments.abi().in_place)
    }

    /// This rank's one block. In place, its own count and datatype are ignored, and those of `other` tell.
    fn own(&mut self, buffer: &Buffer, other: &Buffer) -> u64 {
        self.block(if self.is_in_place(buffer) { other } else { buffer }, self.shape.rank)
    }
}

#[inline(always)]
fn only(condition: bool, bytes: impl FnOnce() -> u64) -> u64 {
    if condition { bytes() } else { 0 }
}

#[inline(always)]
pub fn transfer(
    call: &mut Call,
    arguments: Arguments,
    pattern: Pattern,
    communicator: Option<Communicator>,
) -> Transfer {
    let handle = arguments.handle(Param::Comm).unwrap_or_default();
    let route = route_of(communicator);
    let shape = communicator.as_ref().map_or_else(|| Shape::ask(arguments.mpi, handle), Shape::of);
    let mut sizes = Sizes { call, arguments, shape };

    // On an intercommunicator the root has no block of its own, and the rest of its group takes no part.
    let root = arguments.int(Param::Root);
    let is_root = root == Some(if shape.is_inter { arguments.abi().root } else { shape.rank as i32 });
    let has_block = root.is_some_and(|root| root >= 0);

    let (sent, received) = match pattern {
        Pattern::Barrier => (0, 0),
        Pattern::Allreduce | Pattern::Exscan => {
            let bytes = sizes.block(&SEND, 0);
            (bytes, if pattern == Pattern::Exscan && shape.rank == 0 { 0 } else { bytes })
        }
        Pattern::Broadcast | Pattern::Reduce => {
            let bytes = only(is_root || has_block, || sizes.block(&SEND, 0));
            let at_root = if is_root { bytes } else { 0 };
            if pattern == Pattern::Broadcast {
                (at_root, bytes - at_root)
            } else {
                (if has_block { bytes } else { 0 }, at_root)
            }
        }
        Pattern::ReduceScatter => (sizes.blocks(&RECEIVE, 0..shape.local_size), sizes.block(&RECEIVE, shape.rank)),
        Pattern::Gather => (only(has_block, || sizes.own(&SEND, &RECEIVE)), only(is_root, || sizes.all(&RECEIVE))),
        Pattern::Scatter => (only(is_root, || sizes.all(&SEND)), only(has_block, || sizes.own(&RECEIVE, &SEND))),
        Pattern::Allgather => (sizes.own(&SEND, &RECEIVE), sizes.all(&RECEIVE)),
        Pattern::Alltoall => (sizes.all(if sizes.is_in_place(&SEND) { &RECEIVE } else { &SEND }), sizes.all(&RECEIVE)),
        Pattern::NeighbourGather | Pattern::NeighbourExchange => {
            let (sources, destinations) = neighbours(arguments.mpi, handle, shape.rank);
            let blocks = if pattern == Pattern::NeighbourGather { 1 } else { usize::MAX };
            (sizes.blocks(&SEND, destinations.into_iter().take(blocks)), sizes.blocks(&RECEIVE, sources.into_iter()))
        }
    };
    Transfer::collective(
        route,
        root.filter(|_| has_block).map_or(peer::NONE, |root| route.world_rank(root)),
        sent,
        received,
    )
}
