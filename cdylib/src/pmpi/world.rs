//! Who is who in the job: by `MPI_COMM_WORLD`, or in a program that has only sessions, by the process set `mpi://WORLD`.

use std::ffi::{c_char, c_int};
use std::sync::{Mutex, MutexGuard, PoisonError};

use perfmpi_launch::launchers::rank_and_size;
use perfmpi_mpi::SUCCESS;
use perfmpi_recorder::Recorder;
use perfmpi_runtime::memory;

use super::library::{Mpi, ask};

/// The ways to the world's group.
struct WorldGroups {
    has_comm_world: bool,
    saw_init: bool,
    sessions: Vec<u64>,
    /// For a session whose handle was never seen: the group of its first communicator that holds every rank.
    substitute_group: Option<u64>,
}

fn world_groups() -> MutexGuard<'static, WorldGroups> {
    static GROUPS: Mutex<WorldGroups> = Mutex::new(WorldGroups {
        has_comm_world: false,
        saw_init: false,
        sessions: Vec::new(),
        substitute_group: None,
    });
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_initialized(mpi: &Mpi) -> bool {
    let mut initialized = 0;
    let mut finalized = 0;
    // SAFETY: both calls are allowed at any time.
    unsafe {
        (mpi.initialized)(&mut initialized);
        (mpi.finalized)(&mut finalized);
    }
    initialized != 0 && finalized == 0
}

pub fn note_comm_world(saw_init: bool) {
    let mut groups = world_groups();
    groups.has_comm_world = true;
    groups.saw_init = saw_init;
}

pub fn join_through_session(recorder: &Recorder, mpi: &Mpi, session: u64, now: u64) {
    let mut groups = world_groups();
    groups.sessions.push(session);
    if let Some(group) = (!groups.has_comm_world).then(|| session_group(mpi, session)).flatten() {
        recorder.joined_world(ask(mpi.group_rank, group) as u32, ask(mpi.group_size, group) as u32, false, now, now);
        free(mpi, group);
    }
}

pub fn join_as_launched(recorder: &Recorder, now: u64) {
    let (rank, size) = launched_place();
    recorder.joined_world(rank, size, false, now, now);
}

fn launched_place() -> (u32, u32) {
    rank_and_size().unwrap_or((0, 1))
}

/// Before `MPI_Session_finalize`, or without a session, before `MPI_Finalize`.
pub fn before_closing(mpi: &Mpi, session: Option<u64>) {
    let mut groups = world_groups();
    groups.has_comm_world &= session.is_some();
    groups.sessions.retain(|&open| Some(open) != session);
    // MPICH refuses to close a session that has a group left.
    if let Some(group) = groups.substitute_group.take() {
        free(mpi, group);
    }
}

/// Whether a call that was seen has yet to be closed. In Intel MPI a session also starts `MPI_COMM_WORLD`, and may end
/// it or not, so a world that MPI reports is no proof of `MPI_Init`.
pub fn is_open(mpi: &Mpi) -> bool {
    let mut groups = world_groups();
    groups.has_comm_world &= is_initialized(mpi);
    (groups.has_comm_world && groups.saw_init) || !groups.sessions.is_empty()
}

/// The world ranks of a group that MPI has just given, which is freed. A process outside the world gets -1.
pub fn ranks_of(mpi: &Mpi, group: u64, size: usize) -> Option<Vec<c_int>> {
    let mut groups = world_groups();
    let ranks = memory::collect(0..size as c_int);
    let asked = match groups.has_comm_world {
        true => Some(ask(mpi.comm_group, mpi.abi.comm_world)),
        false => groups
            .sessions
            .first()
            .copied()
            .filter(|_| groups.substitute_group.is_none())
            .and_then(|it| session_group(mpi, it)),
    };
    let world = asked.or(groups.substitute_group);
    if world.is_none() && launched_place() == (ask(mpi.group_rank, group) as u32, size as u32) {
        groups.substitute_group = Some(group);
        return Some(ranks);
    }
    let translated = world.map(|world| {
        let mut translated = memory::collect(std::iter::repeat_n(-1, size));
        // SAFETY: both groups are live, and both arrays hold `size` ranks.
        unsafe { (mpi.group_translate_ranks)(group, size as c_int, ranks.as_ptr(), world, translated.as_mut_ptr()) };
        translated.iter_mut().for_each(|rank| *rank = (*rank).max(-1));
        translated
    });
    asked.into_iter().chain([group]).for_each(|group| free(mpi, group));
    translated
}

fn session_group(mpi: &Mpi, session: u64) -> Option<u64> {
    type GroupFromSet = unsafe extern "C-unwind" fn(u64, *const c_char, &mut u64) -> c_int;
    let function = mpi.group_from_set?;
    let mut group = 0;
    // SAFETY: the standard's signature, an open session, and a set that every MPI must have. The call is local.
    let result =
        unsafe { std::mem::transmute::<usize, GroupFromSet>(function)(session, c"mpi://WORLD".as_ptr(), &mut group) };
    (result == SUCCESS).then_some(group)
}

fn free(mpi: &Mpi, mut group: u64) {
    // SAFETY: the group was asked for in this module or handed to it, and is not used again.
    unsafe { (mpi.group_free)(&mut group) };
}
