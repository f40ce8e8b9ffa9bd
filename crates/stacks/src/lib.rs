//! Reads the Python and native stacks of running threads, in this process or another. It sends no signal, and stops
//! no thread.
//!
//! It only reads, and gives the stacks ids. The recorder and the watcher decide when, and write the samples.

pub mod access;
pub mod helpers;
pub mod modules;
pub mod native;
mod process;
pub mod python;
mod random;
mod reader;
mod thread_state;

pub use self::random::Random;
pub use self::reader::{Look, Native, PATIENCE_MS, PythonThread, Request, StackReader};
pub use self::thread_state::{Status, Thread};
