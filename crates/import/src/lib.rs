//! Other tools' traces. Each importer says what it finds to a `sink`, which writes what a recording would give.

mod find;
mod functions;
mod names;
mod nsight;
mod paraver;
mod pytorch;
mod sink;
mod spans;
mod trace;

pub use self::find::set_apart;
pub use self::trace::Trace;
