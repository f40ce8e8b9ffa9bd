//! Results go to stdout or a file, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use perfmpi_report::explore::Explorer;

use crate::Format;
use crate::escape::printable;

const DEFAULT_WIDTH: usize = 80;

pub fn write(explorer: &Explorer, format: Format, file: Option<&Path>) -> Result<()> {
    deliver(&format.render(explorer, width(file))?, file)
}

/// The number of columns for text that goes to this file, or to stdout.
pub fn width(file: Option<&Path>) -> usize {
    if file.is_none() && io::stdout().is_terminal() { textwrap::termwidth().clamp(60, 100) } else { DEFAULT_WIDTH }
}

pub fn deliver(content: &[u8], file: Option<&Path>) -> Result<()> {
    match file {
        Some(file) => perfmpi_files::replace(file, content).with_context(|| format!("cannot write {file:?}")),
        None => print(content),
    }
}

pub fn print(content: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    match io::stdout().write_all(content.as_ref()).and_then(|()| io::stdout().flush()) {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the report"),
    }
}

pub fn note(program: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{program}: {}", printable(message));
}

pub fn exit_code(program: &str, result: Result<()>) -> ExitCode {
    result.map_or_else(
        |error| {
            note(program, &format!("{error:#}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
