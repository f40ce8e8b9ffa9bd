//! Where in its code the program is.

use crate::table::table;
use crate::{Name, ThreadState};

table! {
    /// Python stacks, as a tree that all processes share. Follow `caller` from a sample's frame to get its stack.
    PythonFrame in "python_frames" {
        frame: u32,
        /// Lower than `frame`. Null for the outermost, or where a deep stack was cut.
        caller: Option<u32>,
        file: Name,
        function: Name,
        line: u32,
        /// True for the standard library and installed packages.
        is_library: bool,
    }
}

table! {
    /// The threads that call MPI, at random moments.
    StackSample in "stack_samples" {
        process: u32,
        thread: u32,
        at_ns: i64,
        /// The time that the sample stands for.
        weight_ns: u64,
        /// The MPI call that the thread was in, if any.
        function: Option<Name>,
        /// The site of that call, or else of the thread's last one.
        site: Option<u32>,
        /// The innermost Python frame.
        frame: Option<u32>,
        /// `runnable`, or blocked: on a `file`, in a `page_fault`, or otherwise `asleep`. It is not read inside MPI,
        /// nor for a main thread that hardly slept in the interval before.
        state: Option<ThreadState>,
        /// Whether Python's garbage collector was at work, on any thread.
        collecting: Option<bool>,
    }
}

table! {
    /// Each function's first call, and later ones chosen at random, with where they come from. Polls are left out.
    CallSample in "call_samples" {
        process: u32,
        thread: u32,
        at_ns: i64,
        /// The thread's calls of the function since its last sample, this one included.
        calls: u64,
        function: Name,
        site: Option<u32>,
        /// The site in the program, where `site` lies in MPI's Fortran or C++ binding.
        site_past_binding: Option<u32>,
        /// The site of the thread's call before.
        previous_site: Option<u32>,
        /// The innermost Python frame.
        frame: Option<u32>,
        /// The process that a point-to-point call names.
        peer: Option<u32>,
        tag: Option<i32>,
        /// The number of elements that the call names, if it names one.
        count: Option<u64>,
        /// How long a fixed piece of work took the thread just then. It rises when the processor itself is slower.
        probe_ns: u64,
    }
}
