//! Samples of where in its code the program is. Like all records, these never change once released.

use serde::{Deserialize, Serialize};

/// In place of the id of a Python frame: there is no stack, or no caller.
pub const NO_FRAME: u32 = 0;

/// One thread at a random moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSample {
    pub at_ms: u64,
    /// The time that it stands for.
    pub period_ms: u64,
    pub thread: u32,
    /// The call that it was in.
    pub function: Option<u16>,
    /// The site of that call, or else of its last one.
    pub site: u32,
    pub frame: u32,
    pub state: Option<ThreadState>,
    /// Whether Python's garbage collector was at work.
    pub collecting: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThreadState {
    Runnable,
    /// Blocked on anything but the next two.
    Asleep,
    File,
    PageFault,
}

/// One call, chosen at random among those of its function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSample {
    pub at_ms: u64,
    /// The calls that it stands for.
    pub calls: u64,
    pub thread: u32,
    pub function: u16,
    pub site: u32,
    /// The site in the program, if `site` lies in MPI's Fortran or C++ binding.
    pub past_binding: Option<u32>,
    /// The site of the thread's call before.
    pub previous_site: u32,
    pub frame: u32,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    /// The number of elements that it names.
    pub count: Option<u64>,
    /// How long a fixed piece of work took the thread just then.
    pub probe_ns: u64,
}

/// Whether a Python file belongs to the standard library or to an installed package, or is a package's start script.
pub fn is_library_file(path: &str) -> bool {
    let in_library = ["/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3."];
    let is_start_script = path.rsplit_once("/bin/").is_some_and(|(_, name)| !name.contains(['.', '/']));
    path.starts_with("<frozen ") || is_start_script || in_library.iter().any(|folder| path.contains(folder))
}
