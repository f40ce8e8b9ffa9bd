//! Finds the interpreter of a process, and knows it by its version.

use std::ffi::{CStr, c_char, c_int};

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::loader::global_symbol;

use super::layout::Layout;
use super::layouts::LAYOUTS;
use super::reader::Reader;
use crate::modules::elf::Image;

#[derive(Clone, Copy)]
pub struct Interpreter {
    pub(super) layout: &'static Layout,
    pub(super) code_type: u64,
    pub(super) runtime: u64,
}

/// The interpreter of this process.
pub struct OwnInterpreter {
    pub interpreter: Interpreter,
    this_thread: unsafe extern "C" fn() -> u64,
}

fn unreadable(which: &str) -> String {
    format!("{which} is not one that perfmpi can read, so findings name no Python line.")
}

fn minor_in(after_major: &str) -> Option<u32> {
    after_major.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Interpreter {
    /// The error is a sentence for the report, here and below.
    fn new(number: &str, is_free_threaded: bool, code_type: u64, runtime: u64) -> Result<Self, String> {
        let minor = number.strip_prefix("3.").and_then(minor_in);
        let layout = LAYOUTS.iter().find(|it| Some(it.minor) == minor && it.is_free_threaded == is_free_threaded);
        let kind = if is_free_threaded { "Free-threaded Python" } else { "Python" };
        let layout = layout.ok_or_else(|| unreadable(&format!("{kind} {number}")))?;
        Ok(Self { layout, code_type, runtime })
    }

    /// `None` unless this module of some process is an interpreter.
    pub fn in_module(memory: &Memory, image: &Image, path: &str) -> Option<Result<Self, String>> {
        let runtime = image.symbol(memory, "_PyRuntime")?;
        let code_type = image.symbol(memory, "PyCode_Type")?;
        let version = image.symbol(memory, "Py_Version").and_then(|address| memory.word(address));
        // Before 3.11, only the file's name says it.
        let in_name = || minor_in(path.rsplit('/').next()?.split_once("python3.")?.1);
        let minor = version.map(|version| version as u32 >> 16 & 255).or_else(in_name);
        let number = minor.map_or("of an unknown version".into(), |minor| format!("3.{minor}"));
        let is_free_threaded = image.symbol(memory, "_Py_DecRefShared").is_some();
        Some(Self::new(&number, is_free_threaded, code_type, runtime))
    }

    pub fn reader(self, memory: &Memory) -> Reader<'_> {
        Reader { python: self, memory }
    }
}

impl OwnInterpreter {
    /// `None` in a process that runs no Python.
    pub fn find() -> Result<Option<Self>, String> {
        let (Some(version), Some(is_running)) = (global_symbol(c"Py_GetVersion"), global_symbol(c"Py_IsInitialized"))
        else {
            return global_symbol(c"PyPy_GetVersion").map_or(Ok(None), |_| Err(unreadable("PyPy")));
        };
        // SAFETY: both have these types in every version, and may be called at any time, from any thread.
        let (version, is_running) = unsafe {
            let version = std::mem::transmute::<usize, unsafe extern "C" fn() -> *const c_char>(version);
            let is_running = std::mem::transmute::<usize, unsafe extern "C" fn() -> c_int>(is_running);
            (CStr::from_ptr(version()).to_string_lossy(), is_running() != 0)
        };
        match Self::of_version(&version) {
            // A program may be linked with Python and never start it.
            Err(_) if !is_running => Ok(None),
            found => found.map(Some),
        }
    }

    fn of_version(version: &str) -> Result<Self, String> {
        let number = version.split(' ').next().unwrap_or_default();
        let symbol = |name| global_symbol(name).ok_or_else(|| unreadable(&format!("Python {number}")));
        let code_type = symbol(c"PyCode_Type")? as u64;
        let runtime = symbol(c"_PyRuntime")? as u64;
        let interpreter = Interpreter::new(number, version.contains("free-threading"), code_type, runtime)?;
        if Memory::open().and_then(|memory| memory.word(code_type)).is_none() {
            return Err(
                "The system does not let this process read its own memory, so findings name no Python line.".into()
            );
        }
        let this_thread = symbol(c"PyGILState_GetThisThreadState")?;
        // SAFETY: it takes nothing and returns a pointer.
        let this_thread = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn() -> u64>(this_thread) };
        Ok(Self { interpreter, this_thread })
    }

    /// The address of the calling thread's state, or 0.
    pub fn this_thread(&self) -> u64 {
        // SAFETY: it only reads a thread-local. It needs no lock, and gives null before and after the interpreter's life.
        unsafe { (self.this_thread)() }
    }
}
