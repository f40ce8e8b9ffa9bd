//! Reads Python's stacks from outside the interpreter: without its lock, and without running any of its code.
//!
//! A stack may change or be freed while it is read. Every read goes through [`Memory`], so the worst is a lost sample.

pub mod frames;
mod layout;
mod lines;

use std::ffi::{CStr, c_char, c_int};

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::loader::global_symbol;

use self::layout::{Collector, Layout, Position};

/// No real name or table of lines is longer.
const MAX_TEXT: u64 = 1024;
const MAX_LINE_TABLE: u64 = 1 << 18;

/// A frame whose owner is this or higher belongs to the interpreter, and runs no code of the program's.
const FIRST_INTERNAL_OWNER: u8 = 3;

/// A frame as it was found. The code object may be gone by the time that it is looked at.
#[derive(Clone, Copy)]
pub struct RawFrame {
    code: u64,
    offset: i64,
}

#[derive(Default)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<RawFrame>,
    /// Whether it has outer frames beyond these.
    pub is_cut: bool,
}

/// What tells a code object from a later one at its address.
#[derive(Clone, Copy, Hash)]
struct Code {
    file: u64,
    name: u64,
    lines: u64,
    first_line: i32,
}

pub struct Interpreter {
    layout: Layout,
    code_type: u64,
    runtime: u64,
    this_thread: unsafe extern "C" fn() -> u64,
}

impl Interpreter {
    /// `None` in a process that runs no Python. The error is a sentence for the report.
    pub fn find() -> Result<Option<Self>, String> {
        let unknown =
            |which: &str| format!("{which} is not one that perfmpi can read, so findings name no Python line.");
        let (Some(version), Some(is_running)) = (global_symbol(c"Py_GetVersion"), global_symbol(c"Py_IsInitialized"))
        else {
            return global_symbol(c"PyPy_GetVersion").map_or(Ok(None), |_| Err(unknown("PyPy")));
        };
        // SAFETY: both have these types in every version, and may be called at any time, from any thread.
        let (version, is_running) = unsafe {
            let version = std::mem::transmute::<usize, unsafe extern "C" fn() -> *const c_char>(version);
            let is_running = std::mem::transmute::<usize, unsafe extern "C" fn() -> c_int>(is_running);
            (CStr::from_ptr(version()).to_string_lossy(), is_running() != 0)
        };
        let number = version.split(' ').next().unwrap_or_default();
        let found = Self::of_version(number);
        let is_free_threaded = version.contains("free-threading");
        let problem = match &found {
            _ if is_free_threaded => unknown(&format!("Free-threaded Python {number}")),
            None => unknown(&format!("Python {number}")),
            Some(found) if Memory::open().and_then(|memory| memory.word(found.code_type)).is_none() => {
                "The system does not let this process read its own memory, so findings name no Python line.".into()
            }
            Some(_) => return Ok(found),
        };
        // A program may be linked with Python and never start it.
        if is_running { Err(problem) } else { Ok(None) }
    }

    fn of_version(number: &str) -> Option<Self> {
        let layout = layout::of(number.strip_prefix("3.")?.split('.').next()?.parse().ok()?)?;
        let this_thread = global_symbol(c"PyGILState_GetThisThreadState")?;
        Some(Self {
            layout,
            code_type: global_symbol(c"PyCode_Type")? as u64,
            runtime: global_symbol(c"_PyRuntime")? as u64,
            // SAFETY: it takes nothing and returns a pointer.
            this_thread: unsafe { std::mem::transmute::<usize, unsafe extern "C" fn() -> u64>(this_thread) },
        })
    }

    /// The address of the calling thread's state, or 0.
    pub fn this_thread(&self) -> u64 {
        // SAFETY: it only reads a thread-local. It needs no lock, and gives null before and after the interpreter's life.
        unsafe { (self.this_thread)() }
    }

    pub fn reader(&self) -> Option<Reader<'_>> {
        Some(Reader { python: self, memory: Memory::open()? })
    }
}

/// Reads an interpreter. It may hold a descriptor, so it is kept for one sample only.
pub struct Reader<'a> {
    python: &'a Interpreter,
    memory: Memory,
}

impl Reader<'_> {
    /// At most the `limit` innermost frames of a thread. `None` if they changed under the reader.
    pub fn stack(&self, thread: u64, limit: usize) -> Option<Stack> {
        let layout = self.python.layout.frame;
        let mut next = self
            .python
            .layout
            .innermost
            .iter()
            .try_fold(thread, |at, step| self.memory.word(at.wrapping_add(*step)))?;
        let mut frames = Vec::new();
        let mut visited = Vec::new();
        while next != 0 && visited.len() < limit {
            // Frames that are reused during the walk can form a cycle, which would pass for a very deep stack.
            if visited.contains(&next) {
                return None;
            }
            visited.push(next);
            let frame = self.memory.block(next, layout.length())?;
            // From 3.14, the low bits say how the reference is held.
            let code = frame.word(layout.code) & !3;
            frames.extend(match layout.position {
                Position::Index { at, unit } => Some(RawFrame { code, offset: i64::from(frame.int(at)) * unit }),
                Position::Pointer { at, first, owner } => (frame.byte(owner) < FIRST_INTERNAL_OWNER)
                    .then(|| RawFrame { code, offset: frame.word(at).wrapping_sub(code).wrapping_sub(first) as i64 }),
            });
            next = frame.word(layout.caller);
        }
        Some(Stack { frames, is_cut: next != 0 })
    }

    /// Whether the garbage collector of this thread's interpreter is at work.
    pub fn is_collecting(&self, thread: u64) -> Option<bool> {
        const GENERATIONS: u64 = 24;
        const YOUNGEST: u64 = 96;
        const COLLECTING: u64 = 200;
        let interpreter = self.memory.word(thread.wrapping_add(layout::INTERPRETER))?;
        let flag = match self.python.layout.collector {
            Collector::At(offset) => {
                // The state points into itself, which shows that it is where this build keeps it.
                let at = |field: u64| interpreter.wrapping_add(offset + field);
                (self.memory.word(at(YOUNGEST))? == at(GENERATIONS)).then(|| at(COLLECTING))?
            }
            Collector::Listed(state, flag) => interpreter.wrapping_add(
                self.memory
                    .word(self.python.runtime + state)?
                    .checked_add(self.memory.word(self.python.runtime + flag)?)?,
            ),
        };
        Some(self.memory.block(flag, 4)?.int(0)).filter(|flag| (0..=1).contains(flag)).map(|flag| flag == 1)
    }

    fn code(&self, address: u64) -> Option<Code> {
        let at = self.python.layout.code;
        let code =
            self.memory.block(address, at.lines + 8).filter(|code| code.word(layout::TYPE) == self.python.code_type)?;
        let file = code.word(at.file);
        let name = code.word(at.name);
        let lines = code.word(at.lines);
        Some(Code { file, name, lines, first_line: code.int(at.first_line) })
    }

    fn line(&self, code: &Code, offset: i64) -> Option<u32> {
        const LENGTH: u64 = 16;
        const CONTENT: u64 = 32;
        let length = self.memory.word(code.lines.wrapping_add(LENGTH))?;
        let mut table = vec![0; Some(length).filter(|&length| length <= MAX_LINE_TABLE)? as usize];
        self.memory.read_into(code.lines.wrapping_add(CONTENT), &mut table)?;
        Some(lines::line(self.python.layout.minor, &table, code.first_line, offset))
    }

    /// A `str` holds one, two or four bytes for each character.
    fn text(&self, address: u64) -> Option<String> {
        let head = self.memory.block(address, 40)?;
        let length = head.word(16);
        let state = head.byte(32);
        let width = usize::from(state >> 2 & 7);
        let is_compact = state & 32 != 0;
        let is_ascii = state & 64 != 0;
        if !is_compact || length > MAX_TEXT || ![1, 2, 4].contains(&width) {
            return None;
        }
        let (mut bytes, (ascii, other)) = (vec![0; length as usize * width], self.python.layout.characters);
        self.memory.read_into(address.wrapping_add(if is_ascii { ascii } else { other }), &mut bytes)?;
        let number = |unit: &[u8]| unit.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        Some(bytes.chunks(width).map(|unit| char::from_u32(number(unit)).unwrap_or('\u{fffd}')).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_form_a_cycle_are_no_stack() {
        extern "C" fn no_thread() -> u64 {
            0
        }
        let layout = layout::of(14).unwrap();
        let python = Interpreter { layout, code_type: 0, runtime: 0, this_thread: no_thread };
        // A thread's state and three frames, of which the outermost names one of them, or nothing, as its caller.
        let depth = |last_caller: Option<usize>| {
            let mut blocks = [[0_u64; 10]; 4];
            let addresses = blocks.each_mut().map(|block| block.as_mut_ptr() as u64);
            let caller = layout.frame.caller / 8;
            blocks[0][layout.innermost[0] as usize / 8] = addresses[1];
            blocks[1][caller] = addresses[2];
            blocks[2][caller] = addresses[3];
            blocks[3][caller] = last_caller.map_or(0, |at| addresses[at]);
            let stack = python.reader()?.stack(std::hint::black_box(&blocks).as_ptr() as u64, 128)?;
            Some(stack.frames.len())
        };
        assert_eq!([None, Some(1), Some(2), Some(3)].map(depth), [Some(3), None, None, None]);
    }
}
