//! Reaches the functions that only some MPIs have.
//!
//! Exporting them would make a program that probes for them, as mpi4py does, call what its MPI lacks. So they are
//! not exported: once the MPI is known, the addresses that the loader gave each caller are replaced with ours.
//!
//! Once MPI runs, nothing here may wait for the loader's lock. Another thread holds it for as long as a library's
//! constructor takes, and that may be waiting for this one.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use perfmpi_mpi::spec::Action;
use perfmpi_runtime::got::{Replacement, Replacements, replace_all};
use perfmpi_runtime::loader::{self, Object};

use super::library;
use super::table::SPECS;

/// About a tenth of a second.
const TICKS_BETWEEN_CHECKS: u64 = 1 << 28;

/// How often an object is looked at while some of its slots hold neither MPI's address nor ours.
const MAX_TRIES: u32 = 100;

static NEXT_CHECK: AtomicU64 = AtomicU64::new(u64::MAX);
static STATE: Mutex<Option<State>> = Mutex::new(None);

/// The loader's counts of objects.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Loads {
    added: u64,
    removed: u64,
}

struct State {
    replacements: Replacements,
    /// At the last scan.
    loads: Loads,
    /// By the address of each object.
    tries_left: HashMap<usize, u32>,
}

/// Each unexported entry, and its entry point.
type Stubs = &'static [(usize, unsafe extern "C" fn())];

pub fn bind_session_init(stubs: Stubs) {
    if loader::global_symbol(c"PMPI_Session_init").is_some() {
        State::new(stubs, |action| matches!(action, Action::OpenSession)).scan();
    }
}

pub fn start(stubs: Stubs) {
    let fresh = State::new(stubs, |_| true);
    if let (false, Ok(mut state)) = (fresh.replacements.is_empty(), STATE.lock()) {
        state.insert(fresh).scan();
        NEXT_CHECK.store(0, Relaxed);
    }
}

/// Now and then, looks for libraries that have been loaded since the last time.
#[inline]
pub fn rescan_if_due(now: u64) {
    if now >= NEXT_CHECK.load(Relaxed) {
        check(now);
    }
}

#[cold]
fn check(now: u64) {
    NEXT_CHECK.store(now + TICKS_BETWEEN_CHECKS, Relaxed);
    if let Ok(Some(state)) = STATE.try_lock().as_deref_mut() {
        state.scan();
    }
}

impl State {
    fn new(stubs: Stubs, is_wanted: fn(Action) -> bool) -> Self {
        let wanted = stubs.iter().filter(|(entry, _)| is_wanted(SPECS[entry / 2].action));
        let replacements = wanted.filter_map(|&(entry, stub)| {
            let replacement = Replacement { real: library::next(entry)?, stub: stub as usize };
            Some((library::symbol_name(entry).into_bytes(), replacement))
        });
        Self { replacements: replacements.collect(), loads: Loads::default(), tries_left: HashMap::new() }
    }

    fn scan(&mut self) {
        let seen = self.loads;
        let is_done = self.tries_left.values().all(|&tries| tries == 0);
        loader::visit_objects(|info| {
            let loads = Loads { added: info.dlpi_adds, removed: info.dlpi_subs };
            if loads == seen && is_done {
                return false;
            }
            if std::mem::replace(&mut self.loads, loads).removed != loads.removed {
                // A new library may lie where an unloaded one lay.
                self.tries_left.clear();
            }
            let tries_left = self.tries_left.entry(info.dlpi_addr as usize).or_insert(MAX_TRIES);
            if *tries_left > 0 {
                // SAFETY: no object is unmapped during a visit.
                let left = unsafe { replace_all(&Object::of(info), &self.replacements) };
                *tries_left = if left.unwrap_or(0) == 0 { 0 } else { *tries_left - 1 };
            }
            true
        });
    }
}
