//! The sizes of datatypes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::threads::lock;
use rustc_hash::FxHashMap;

/// Past this the table starts afresh, and sizes are asked for again.
const MAX_DATATYPES: usize = 14_000;

struct Datatype {
    size: u64,
    freed_at: u64,
}

#[derive(Default)]
pub struct Datatypes {
    known: Mutex<FxHashMap<u64, Datatype>>,
    version: AtomicU64,
}

impl Datatypes {
    #[inline]
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// A freed type keeps its size: another thread may be in a call that uses it, and MPI can no longer be asked.
    pub fn update(&self, handle: u64, size: Option<u64>) {
        let mut known = lock(&self.known);
        match size {
            Some(size) => insert(&mut known, handle, size),
            None => {
                if let Some(datatype) = known.get_mut(&handle) {
                    datatype.freed_at = ticks();
                }
            }
        }
        self.version.fetch_add(1, Ordering::Release);
    }

    /// Without asking MPI, which may not have accepted the handle yet.
    pub fn known_size(&self, handle: u64, since: u64) -> Option<u64> {
        lock(&self.known).get(&handle).filter(|known| known.freed_at >= since).map(|known| known.size)
    }

    #[cold]
    pub fn size(&self, handle: u64, since: u64, ask_mpi: impl FnOnce() -> u64) -> u64 {
        self.known_size(handle, since).unwrap_or_else(|| {
            let size = ask_mpi();
            insert(&mut lock(&self.known), handle, size);
            size
        })
    }
}

fn insert(known: &mut FxHashMap<u64, Datatype>, handle: u64, size: u64) {
    if known.len() == MAX_DATATYPES {
        known.clear();
    }
    known.insert(handle, Datatype { size, freed_at: u64::MAX });
}
