//! Records a task from outside: a command of `perfmpi run`, or a notebook's kernel. None of this runs inside the job.

mod advice;
mod levels;
pub mod notebook;
mod process_exit;
mod rank;
mod recording;
mod sampling;
mod tree;
mod watch;

pub use watch::run;
