//! Looks at one thread of any process, and gives its stacks the ids of one recording.

use perfmpi_format::records::Record;
use perfmpi_format::stacks::{NO_FRAME, NativeStack};
use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::clock::now_ns;
use rustc_hash::FxHashMap;

use crate::modules::elf::Image;
use crate::modules::{Module, Modules, Role};
use crate::native::events::Events;
use crate::native::perf_event::Outcome;
use crate::native::unwind::{Registers, Unwinder, Walk};
use crate::native::{self, Frame};
use crate::process::Process;
use crate::python::{self, Interpreter, Stack, threads};
use crate::thread_state::{Status, Thread};

const MAX_PYTHON_FRAMES: usize = 128;
const MAX_PROCESSES: usize = 100;

/// A Python stack that changes while it is read is read again, so many times in all.
const ATTEMPTS: usize = 3;

/// For a thread that shares its core, and so has to wait for its turn.
pub const PATIENCE_MS: i32 = 30;

#[derive(Default)]
pub struct StackReader {
    processes: FxHashMap<u32, Process>,
    modules: Modules,
    python_frames: python::frames::Frames,
    native_frames: native::frames::Frames,
    unwinder: Unwinder,
    events: Events,
    id_offset: Option<Option<u64>>,
    definitions: Vec<Record>,
}

/// A thread that runs Python.
#[derive(Clone, Copy)]
pub struct PythonThread {
    pub interpreter: Interpreter,
    pub state: u64,
}

/// What to read of a thread.
#[derive(Clone, Copy)]
pub struct Request {
    pub thread: Thread,
    /// Without one, the thread is taken to be running.
    pub status: Option<Status>,
    pub python: Option<PythonThread>,
    /// How long to wait for its native stack. `None` leaves that out.
    pub patience_ms: Option<i32>,
}

/// What a thread was doing.
#[derive(Default)]
pub struct Look {
    /// The innermost Python frame.
    pub frame: u32,
    pub python_depth: usize,
    pub collecting: Option<bool>,
    /// `None` if it was not asked for, or the system does not give it.
    pub native: Option<Native>,
}

impl Look {
    /// Whether a thread of this status waits for something to happen. OpenMP's threads spin for that.
    pub fn is_waiting(&self, status: Option<Status>) -> bool {
        let innermost = if let Some(Native::Frames(frames)) = &self.native { frames.first() } else { None };
        let spins = self.frame == NO_FRAME && innermost.is_some_and(|frame| frame.module.role == Role::OpenMp);
        spins || status.is_some_and(|status| status.awaits_event)
    }
}

pub enum Native {
    /// Innermost first.
    Frames(Vec<Frame>),
    InKernel,
    /// It spins, and keeps handing its core to another thread.
    Yields,
    Missed,
}

fn process(processes: &mut FxHashMap<u32, Process>, pid: u32) -> &mut Process {
    if processes.len() == MAX_PROCESSES && !processes.contains_key(&pid) {
        let oldest = processes.iter().min_by_key(|(_, process)| process.used_ns).map(|(&pid, _)| pid);
        processes.retain(|&pid, _| Some(pid) != oldest);
    }
    let process = processes.entry(pid).or_default();
    process.used_ns = now_ns();
    process
}

impl StackReader {
    /// They come before any record that uses the new ids.
    pub fn take_definitions(&mut self) -> impl Iterator<Item = Record> {
        self.modules.definitions.drain(..).chain(self.definitions.drain(..))
    }

    /// How many Python stacks have lost frames to the limits.
    pub fn incomplete_stacks(&self) -> u64 {
        self.python_frames.incomplete_stacks()
    }

    /// A sentence on a Python that cannot be read.
    pub fn python_problem(&self, pid: u32) -> Option<&str> {
        self.processes.get(&pid)?.problem()
    }

    pub fn keep_only(&mut self, is_alive: impl Fn(u32) -> bool) {
        self.processes.retain(|&pid, _| is_alive(pid));
    }

    /// For an address of this process that is known to hold code.
    pub fn own_module(&mut self, address: u64) -> Option<Module> {
        let pid = std::process::id();
        let map = &mut process(&mut self.processes, pid).map;
        map.begin_look();
        map.end_pause();
        map.module(pid, &Memory::open()?, &mut self.modules, address)
    }

    /// The path of the first MPI library that a process has loaded, past any tool in front of it.
    pub fn mpi_library(&mut self, pid: u32) -> Option<String> {
        let memory = Memory::of(pid).ok()?;
        let map = &mut process(&mut self.processes, pid).map;
        map.read(pid, &memory, &mut self.modules);
        let is_mpi = |image: Image| !image.is_program && image.symbol(&memory, "PMPI_Comm_rank").is_some();
        let mapping = map.mappings.iter().find(|mapping| mapping.image(&memory).is_some_and(is_mpi))?;
        Some(mapping.path.to_string())
    }

    /// `None` if it runs no Python just now.
    pub fn find_python(&mut self, thread: Thread) -> Option<PythonThread> {
        let memory = Memory::of(thread.pid).ok()?;
        let process = process(&mut self.processes, thread.pid);
        let interpreter = process.interpreter(thread.pid, &memory, &mut self.modules)?;
        let id_offset = (*self.id_offset.get_or_insert_with(threads::id_offset))?;
        let id = process.own_id_of(thread)?;
        let state = process.thread_states.find(&interpreter.reader(&memory), id, id_offset)?;
        Some(PythonThread { interpreter, state })
    }

    pub fn look(&mut self, Request { thread, status, python, patience_ms }: Request) -> Look {
        let Ok(memory) = Memory::of(thread.pid) else { return Look::default() };
        let blocked_at = status.and_then(|status| status.registers);
        // The kernel takes its sample while Python's stack is read, so that both are of nearly the same moment.
        let event = patience_ms.filter(|_| blocked_at.is_none()).and_then(|_| self.events.of(thread.id));
        let is_started = event.inspect(|event| event.start()).is_some();
        let mut look = python.map(|python| self.read_python(thread.pid, &memory, python)).unwrap_or_default();
        let is_under_python = look.frame != NO_FRAME;
        look.native = match (patience_ms, blocked_at) {
            (Some(patience_ms), None) if is_started => self.of_running(thread, &memory, patience_ms, is_under_python),
            (Some(_), Some(registers)) => self.of_blocked(thread, &memory, registers, is_under_python),
            _ => None,
        };
        look
    }

    fn read_python(&mut self, pid: u32, memory: &Memory, PythonThread { interpreter, state }: PythonThread) -> Look {
        let python = interpreter.reader(memory);
        let collecting = python.is_collecting(state);
        let mut python_depth = 0;
        let frame = (0..ATTEMPTS).find_map(|_| {
            let stack = python.stack(state, MAX_PYTHON_FRAMES)?;
            python_depth += stack.frames.len();
            self.python_frames.id(pid, &python, &stack, &mut self.definitions)
        });
        Look { frame: frame.unwrap_or(NO_FRAME), python_depth, collecting, native: None }
    }

    /// For a stack that a thread of this process has read itself.
    pub fn own_python_frame(&mut self, interpreter: Interpreter, stack: &Stack) -> Option<u32> {
        let memory = Memory::open()?;
        self.python_frames.id(std::process::id(), &interpreter.reader(&memory), stack, &mut self.definitions)
    }

    fn of_running(
        &mut self,
        thread: Thread,
        memory: &Memory,
        patience_ms: i32,
        is_under_python: bool,
    ) -> Option<Native> {
        match self.events.of(thread.id)?.finish(patience_ms) {
            Some(Outcome::Taken(snapshot)) => {
                let on_stack = |address| snapshot.word(address);
                self.unwind(thread.pid, memory, &on_stack, snapshot.registers, is_under_python).map(Native::Frames)
            }
            Some(Outcome::InKernel) => Some(Native::InKernel),
            Some(Outcome::Yields) => Some(Native::Yields),
            Some(Outcome::Missed) => Some(Native::Missed),
            None => {
                self.events.close(thread.id);
                Some(Native::Missed)
            }
        }
    }

    /// Its stack is read in place, which is right only if it stays blocked meanwhile.
    fn of_blocked(
        &mut self,
        thread: Thread,
        memory: &Memory,
        registers: Registers,
        is_under_python: bool,
    ) -> Option<Native> {
        let frames = self.unwind(thread.pid, memory, &|address| memory.word(address), registers, is_under_python)?;
        let place = |registers: Registers| (registers.program_counter, registers.stack_pointer);
        let has_stayed = thread.status().and_then(|status| status.registers).map(place) == Some(place(registers));
        Some(if has_stayed { Native::Frames(frames) } else { Native::Missed })
    }

    fn unwind(
        &mut self,
        pid: u32,
        memory: &Memory,
        word_on_stack: &dyn Fn(u64) -> Option<u64>,
        registers: Registers,
        ends_at_interpreter: bool,
    ) -> Option<Vec<Frame>> {
        let map = &mut process(&mut self.processes, pid).map;
        map.begin_look();
        let module_at = &mut |address| map.module(pid, memory, &mut self.modules, address);
        self.unwinder.unwind(Walk { memory, word_on_stack, module_at, ends_at_interpreter }, registers)
    }

    pub fn native_stack(&mut self, look: &Look) -> Option<NativeStack> {
        match look.native.as_ref()? {
            Native::Frames(frames) => {
                self.native_frames.id(frames, look.frame != NO_FRAME, &mut self.definitions).map(NativeStack::Read)
            }
            Native::InKernel => Some(NativeStack::InKernel),
            Native::Yields | Native::Missed => Some(NativeStack::Missed),
        }
    }
}
