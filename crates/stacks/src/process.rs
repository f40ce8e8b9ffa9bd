//! What is known of one process whose stacks are read: its modules, and its interpreter.

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::procfs;

use crate::modules::Modules;
use crate::modules::elf::Image;
use crate::modules::map::MemoryMap;
use crate::python::Interpreter;
use crate::python::threads::ThreadStates;
use crate::thread_state::Thread;

/// A process without Python may run it later, as a shell does. It is searched again after a pause that doubles.
const MIN_PAUSE_NS: u64 = 50_000_000;
const MAX_PAUSE_NS: u64 = 10_000_000_000;

#[derive(Default)]
pub struct Process {
    pub map: MemoryMap,
    /// With the module that it is in. The error is a sentence for the report.
    python: Option<(Image, Result<Interpreter, String>)>,
    pub thread_states: ThreadStates,
    next_search_ns: u64,
    pause_ns: u64,
    /// Whether it has other ids for its threads than we do, as in a container.
    has_own_ids: bool,
    pub used_ns: u64,
}

impl Process {
    pub fn interpreter(&mut self, pid: u32, memory: &Memory, modules: &mut Modules) -> Option<Interpreter> {
        if self.python.as_ref().is_some_and(|(image, _)| !image.is_still_loaded(memory)) {
            *self = Self { used_ns: self.used_ns, ..Self::default() };
        }
        if self.python.is_none() && now_ns() >= self.next_search_ns {
            self.search(pid, memory, modules);
        }
        self.python.as_ref()?.1.as_ref().ok().copied()
    }

    fn search(&mut self, pid: u32, memory: &Memory, modules: &mut Modules) {
        self.map.read(pid, memory, modules);
        // It is in a library of this name, or in the program, which comes first.
        let is_named = |path: &str| path.rsplit('/').next().is_some_and(|name| name.contains("python3"));
        let mut candidates = self.map.mappings.iter().enumerate().filter(|(at, it)| *at == 0 || is_named(&it.path));
        self.python = candidates.find_map(|(_, mapping)| {
            let image = mapping.image(memory)?;
            Some((image, Interpreter::in_module(memory, &image, &mapping.path)?))
        });
        self.has_own_ids = self.python.is_some() && inner_id(Thread::main_of(pid)).is_some_and(|inner| inner != pid);
        self.pause_ns = (2 * self.pause_ns).clamp(MIN_PAUSE_NS, MAX_PAUSE_NS);
        self.next_search_ns = now_ns() + self.pause_ns;
    }

    /// Why its Python cannot be read.
    pub fn problem(&self) -> Option<&str> {
        self.python.as_ref()?.1.as_ref().err().map(String::as_str)
    }

    /// What the process itself calls one of its threads.
    pub fn own_id_of(&self, thread: Thread) -> Option<u32> {
        if self.has_own_ids { inner_id(thread) } else { Some(thread.id) }
    }
}

fn inner_id(thread: Thread) -> Option<u32> {
    procfs::text(&thread.read_file("status")?, "NSpid")?.split_ascii_whitespace().last()?.parse().ok()
}
