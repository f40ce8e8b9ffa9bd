//! The arguments of `perfmpi top`.

use std::path::PathBuf;
use std::process::ExitCode;

use perfmpi_discovery::{Fallback, Wanted};
use perfmpi_files::interrupt;
use perfmpi_render::output;

#[derive(clap::Args)]
pub struct Options {
    /// The recording's folders [default: $PERFMPI_DIR, or perfmpi-out]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Print the present state as plain text, and exit. This is also what happens without a terminal.
    #[arg(long)]
    once: bool,
    /// Follow this job: a Slurm id such as 18, 18.1 or 13_0, or part of perfmpi's id [default: the Slurm job that this runs in, or else the newest]
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

pub fn top(Options { mut folders, once, job }: Options) -> ExitCode {
    interrupt::watch();
    if folders.is_empty() {
        folders.push(perfmpi_discovery::default_input());
    }
    let wanted = Wanted { typed: job, fallback: Fallback::Nothing };
    let result = perfmpi_top::follow(folders, wanted, once);
    interrupt::yield_to_interrupt();
    output::exit_code("perfmpi", result)
}
