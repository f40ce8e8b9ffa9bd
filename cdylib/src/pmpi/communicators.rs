//! Asks MPI who is in a communicator. Every handle given here is one that MPI has just made or accepted.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfmpi_mpi::abi::Family;
use perfmpi_mpi::spec::{Action, Param};
use perfmpi_recorder::{Communicator, Lineage, Membership, Recorder, Route, recorder};
use perfmpi_runtime::memory;

use super::arguments::Arguments;
use super::library::{Mpi, ask};
use super::world;

#[inline]
pub fn route_of(communicator: Option<Communicator>) -> Route {
    communicator.map_or(Route::UNKNOWN, |communicator| communicator.route)
}

/// This rank's place in a communicator.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rank: usize,
    pub local_size: usize,
    /// The size of the group that data is exchanged with.
    pub peers: usize,
    pub is_inter: bool,
}

impl Shape {
    #[inline]
    pub fn of(communicator: &Communicator) -> Self {
        let local_size = communicator.local_size() as usize;
        let peers = communicator.peer_count() as usize;
        Self { rank: communicator.rank as usize, local_size, peers, is_inter: communicator.is_inter }
    }

    #[cold]
    pub fn ask(mpi: &Mpi, handle: u64) -> Self {
        let is_inter = ask(mpi.comm_test_inter, handle) != 0;
        let local_size = ask(mpi.comm_size, handle) as usize;
        let peers = if is_inter { ask(mpi.comm_remote_size, handle) as usize } else { local_size };
        Self { rank: ask(mpi.comm_rank, handle) as usize, local_size, peers, is_inter }
    }
}

/// `None` past the limits, and while there is no telling who is who in the world.
pub fn add(recorder: &Recorder, mpi: &Mpi, handle: u64, lineage: Lineage) -> Option<Communicator> {
    let shape = Shape::ask(mpi, handle);
    find_finished_send_handle(mpi, handle);
    let local = match lineage {
        Lineage::World => memory::collect(0..shape.local_size as c_int),
        _ => world::ranks_of(mpi, ask(mpi.comm_group, handle), shape.local_size)?,
    };
    let remote = match shape.is_inter {
        true => Some(world::ranks_of(mpi, ask(mpi.comm_remote_group, handle), shape.peers)?),
        false => None,
    };
    let members = Membership::Listed { rank: shape.rank as u32, local: &local, remote: remote.as_deref() };
    recorder.add_communicator(handle, members, lineage)
}

/// Under the standard ABI, sends to the null process show whether finished sends share a handle. They move nothing.
fn find_finished_send_handle(mpi: &Mpi, communicator: u64) {
    static LEARNT: AtomicBool = AtomicBool::new(false);
    let (abi, mut requests) = (&mpi.abi, [mpi.abi.request_null; 2]);
    if abi.family != Family::Standard || LEARNT.swap(true, Relaxed) {
        return;
    }
    for request in &mut requests {
        // SAFETY: a valid communicator, and an empty message.
        unsafe { (mpi.isend)(0, 0, abi.byte, abi.proc_null, 0, communicator, request) };
    }
    if requests[0] == requests[1] {
        mpi.finished_send.store(requests[0], Relaxed);
    }
    for request in &mut requests {
        // SAFETY: the request was made above, and is complete.
        unsafe { (mpi.wait)(request, abi.status_ignore) };
    }
}

/// The call's communicator, if it was made by a call that was not seen.
#[inline]
pub fn discover(arguments: Arguments) -> Option<Communicator> {
    let handle = arguments.handle(Param::Comm)?;
    let recorder = recorder().filter(|recorder| recorder.has_room_for_communicator())?;
    add(recorder, arguments.mpi, handle, Lineage::Unrelated { function: None })
}

/// Returns whether the call gave this rank a communicator, window or file.
pub fn add_new(arguments: Arguments, parent: Option<Communicator>, sequence: u64) -> bool {
    let made = arguments.handle_at(Param::Newcomm, 0).filter(|&handle| handle != arguments.abi().comm_null);
    let made = made.or_else(|| arguments.scope_at(Param::Newwin, Param::Newfile));
    let Some((recorder, handle)) = recorder().zip(made) else { return false };
    let function = arguments.spec.function;
    let action = arguments.spec.action;
    let child = |parent: Communicator| Lineage::Child { function, parent_key: parent.key, sequence };
    match (action, parent) {
        (Action::Duplicate | Action::Open(_), Some(parent)) => {
            recorder.add_communicator(handle, Membership::SameAs(&parent), child(parent))
        }
        // It may not be asked about until its request has completed.
        (Action::Duplicate, None) if arguments.spec.has(Param::Request) => None,
        (Action::Open(_), None) => None,
        (Action::Derive, Some(parent)) => add(recorder, arguments.mpi, handle, child(parent)),
        _ => add(recorder, arguments.mpi, handle, Lineage::Unrelated { function: Some(function) }),
    };
    true
}

/// Which blocks of a neighbourhood collective's buffers are received and sent: those of real neighbours.
pub fn neighbours(mpi: &Mpi, handle: u64, rank: usize) -> (Vec<usize>, Vec<usize>) {
    let topology = ask(mpi.topo_test, handle);
    let mut sources = 0;
    let mut destinations = 0;
    if topology == mpi.abi.topology_cart {
        let shift = |dimension| {
            // SAFETY: the communicator is Cartesian and has this dimension.
            unsafe { (mpi.cart_shift)(handle, dimension, 1, &mut sources, &mut destinations) };
            [sources, destinations]
        };
        let all = (0..ask(mpi.cartdim_get, handle)).flat_map(shift).enumerate();
        let real: Vec<usize> = all.filter(|&(_, rank)| rank != mpi.abi.proc_null).map(|(block, _)| block).collect();
        return (real.clone(), real);
    }
    // SAFETY: a neighbourhood collective has succeeded on it, so it has one of the two graph topologies.
    unsafe {
        if topology == mpi.abi.topology_graph {
            (mpi.graph_neighbors_count)(handle, rank as c_int, &mut sources);
            destinations = sources;
        } else {
            (mpi.dist_graph_neighbors_count)(handle, &mut sources, &mut destinations, &mut 0);
        }
    }
    ((0..sources as usize).collect(), (0..destinations as usize).collect())
}
