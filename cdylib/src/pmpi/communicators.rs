//! Asks MPI who is in a communicator. Every handle given here is one that MPI has just made or accepted.

use std::ffi::c_int;

use perfmpi_recorder::{Communicator, Lineage, Membership, Recorder, Route, recorder};

use super::arguments::Arguments;
use super::library::Mpi;
use super::spec::{Action, Param};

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
        let (local_size, peers) = (communicator.local_size() as usize, communicator.peer_count() as usize);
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

fn ask<T: Default>(query: unsafe extern "C-unwind" fn(u64, &mut T) -> c_int, handle: u64) -> T {
    let mut answer = T::default();
    // SAFETY: the handle is valid, as this module's heading says.
    unsafe { query(handle, &mut answer) };
    answer
}

/// Frees `group`. A process outside the world gets `MPI_UNDEFINED`, which is negative.
fn world_ranks(mpi: &Mpi, mut group: u64, size: usize) -> Vec<c_int> {
    let mut world = ask(mpi.comm_group, mpi.abi.comm_world);
    let ranks: Vec<c_int> = (0..size as c_int).collect();
    let mut translated = vec![-1; size];
    // SAFETY: both groups were just obtained, and both arrays hold `size` ranks.
    unsafe {
        (mpi.group_translate_ranks)(group, size as c_int, ranks.as_ptr(), world, translated.as_mut_ptr());
        (mpi.group_free)(&mut group);
        (mpi.group_free)(&mut world);
    }
    translated.iter().map(|&rank| rank.max(-1)).collect()
}

fn add(recorder: &Recorder, mpi: &Mpi, handle: u64, lineage: Lineage) -> Option<Communicator> {
    let shape = Shape::ask(mpi, handle);
    let local = match lineage {
        Lineage::World => (0..shape.local_size as c_int).collect(),
        _ => world_ranks(mpi, ask(mpi.comm_group, handle), shape.local_size),
    };
    let remote = shape.is_inter.then(|| world_ranks(mpi, ask(mpi.comm_remote_group, handle), shape.peers));
    let members = Membership::Listed { rank: shape.rank as u32, local: &local, remote: remote.as_deref() };
    recorder.add_communicator(handle, members, lineage)
}

/// Returns the rank, the size of the world, and whether it was spawned.
pub fn add_predefined(recorder: &Recorder, mpi: &Mpi) -> (u32, u32, bool) {
    let mut parent = 0;
    // SAFETY: MPI has been initialised.
    unsafe { (mpi.comm_get_parent)(&mut parent) };
    let spawned = parent != mpi.abi.comm_null;
    add(recorder, mpi, mpi.abi.comm_world, Lineage::World);
    for handle in [mpi.abi.comm_self].into_iter().chain(spawned.then_some(parent)) {
        add(recorder, mpi, handle, Lineage::Unrelated { function: None });
    }
    let world = Shape::ask(mpi, mpi.abi.comm_world);
    (world.rank as u32, world.local_size as u32, spawned)
}

/// The call's communicator, if it was made by a call that was not seen.
#[inline]
pub fn discover(arguments: &Arguments) -> Option<Communicator> {
    let handle = arguments.handle(Param::Comm)?;
    let recorder = recorder().filter(|recorder| recorder.has_room_for_communicator())?;
    add(recorder, arguments.mpi, handle, Lineage::Unrelated { function: None })
}

/// Returns whether the call gave this rank a communicator.
pub fn add_new(arguments: &Arguments, parent: Option<Communicator>, sequence: u64) -> bool {
    let made = arguments.handle_at(Param::Newcomm, 0).filter(|&handle| handle != arguments.abi().comm_null);
    let Some((recorder, handle)) = recorder().zip(made) else { return false };
    let (function, action) = (arguments.spec.function, arguments.spec.action);
    let child = |parent: Communicator| Lineage::Child { function, parent_key: parent.key, sequence };
    match (action, parent) {
        (Action::Duplicate, Some(parent)) => {
            recorder.add_communicator(handle, Membership::SameAs(&parent), child(parent))
        }
        // It may not be asked about until its request has completed.
        (Action::Duplicate, None) if arguments.spec.has(Param::Request) => None,
        (Action::Derive, Some(parent)) => add(recorder, arguments.mpi, handle, child(parent)),
        _ => add(recorder, arguments.mpi, handle, Lineage::Unrelated { function: Some(function) }),
    };
    true
}

/// Which blocks of a neighbourhood collective's buffers are received and sent: those of real neighbours.
pub fn neighbours(mpi: &Mpi, handle: u64, rank: usize) -> (Vec<usize>, Vec<usize>) {
    let topology = ask(mpi.topo_test, handle);
    let (mut sources, mut destinations) = (0, 0);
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
