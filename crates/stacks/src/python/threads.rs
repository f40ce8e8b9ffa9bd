//! Finds Python's state of a thread, by the kernel's id of that thread.
//!
//! The state has such an id only from 3.11, and a fork may leave it stale. The C library's is always right.

use std::iter::successors;

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::procfs;
use rustc_hash::FxHashMap;

use super::reader::Reader;

/// A list that changes while it is read may form a cycle.
const MAX_INTERPRETERS: usize = 64;
const MAX_THREADS: usize = 1024;

/// The id is nearer than this to the start of a `pthread_t`.
const MAX_ID_OFFSET: u64 = 1024;

/// Where the C library keeps the kernel's id in a `pthread_t`. It is looked for in this thread's.
pub fn id_offset() -> Option<u64> {
    let memory = Memory::open()?;
    // SAFETY: it has no preconditions.
    let own = unsafe { libc::pthread_self() } as u64;
    let id = procfs::thread_id();
    (0..MAX_ID_OFFSET).step_by(8).find(|offset| memory.block(own + offset, 4).is_some_and(|it| it.int(0) as u32 == id))
}

/// Of one process.
#[derive(Default)]
pub struct ThreadStates(FxHashMap<u32, u64>);

impl ThreadStates {
    /// `None` for a thread that runs no Python. `id` is as the thread's own pid namespace has it.
    pub fn find(&mut self, python: &Reader, id: u32, id_offset: u64) -> Option<u64> {
        let running_id = |state: u64| {
            let pthread = python.follow(state, python.python.layout.threads.pthread)?;
            let id = python.memory.block(pthread.wrapping_add(id_offset), 4)?.int(0) as u32;
            // A state that has no frames may still bear the id of the thread that made it.
            (python.innermost_frame(state)? != 0).then_some(id)
        };
        if let Some(&known) = self.0.get(&id).filter(|&&known| running_id(known) == Some(id)) {
            return Some(known);
        }
        self.0 = all_states(python).filter_map(|state| Some((running_id(state)?, state))).collect();
        self.0.get(&id).copied()
    }
}

fn all_states<'a>(python: &'a Reader) -> impl Iterator<Item = u64> + 'a {
    let at = python.python.layout.threads;
    let follow = |structure: u64, offset| python.follow(structure, offset).filter(|&pointer| pointer != 0);
    let first = follow(python.python.runtime, at.first_interpreter);
    let interpreters = successors(first, move |&interpreter| follow(interpreter, at.next_interpreter));
    let threads_of = move |interpreter| successors(follow(interpreter, at.first), move |&state| follow(state, at.next));
    interpreters.take(MAX_INTERPRETERS).flat_map(threads_of).take(MAX_THREADS)
}
