//! `perfmpi`: runs a command with the library preloaded, without the user having to know where that is.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const LIBRARY: &str = "libperfmpi.so";

/// Records MPI jobs. perfmerge and perfreport read the recordings.
#[derive(Parser)]
#[command(name = "perfmpi", version)]
enum Options {
    /// Run a command, such as `mpirun -n 4 ./app`, and record the MPI processes in it
    Run {
        /// Where the recording goes [default: $PERFMPI_DIR, or perfmpi-out]
        #[arg(short = 'o', long = "output", value_name = "DIR")]
        folder: Option<PathBuf>,
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let Options::Run { folder, command } = Options::parse();
    let mut process = Command::new(&command[0]);
    process.args(&command[1..]);
    if let Err(error) = preload(&mut process, folder) {
        eprintln!("perfmpi: {error:#}");
        return ExitCode::FAILURE;
    }
    // The command takes this process's place, so it gets the signals and gives the exit status itself.
    let error = process.exec();
    eprintln!("perfmpi: cannot run {:?}: {error}", command[0]);
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

fn preload(process: &mut Command, folder: Option<PathBuf>) -> Result<()> {
    let program = std::env::current_exe()?;
    let candidates = [program.with_file_name(LIBRARY), program.with_file_name("../lib").join(LIBRARY)];
    let library = candidates.iter().find_map(|path| path.canonicalize().ok());
    let mut list = library
        .with_context(|| format!("{LIBRARY} is neither beside {program:?} nor in ../lib; run `make install`"))?
        .into_os_string();
    ensure!(
        !list.as_bytes().iter().any(|byte| b" :".contains(byte)),
        "LD_PRELOAD cannot name {list:?}; install perfmpi in a path without spaces or colons"
    );
    if let Some(earlier) = std::env::var_os("LD_PRELOAD").filter(|earlier| !earlier.is_empty()) {
        list.extend([":".into(), earlier]);
    }
    process.env("LD_PRELOAD", list);
    if let Some(folder) = folder {
        process.env("PERFMPI_DIR", std::path::absolute(folder)?);
    }
    Ok(())
}
