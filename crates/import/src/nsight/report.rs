//! Has `nsys` export a report, which nothing else can read.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// The file itself if it is an export, and else one at `export`.
pub fn exported(file: &Path, export: PathBuf) -> Result<PathBuf> {
    if !file.extension().is_some_and(|it| it.eq_ignore_ascii_case("nsys-rep") || it.eq_ignore_ascii_case("qdrep")) {
        return Ok(file.to_owned());
    }
    let mut nsys = Command::new("nsys");
    nsys.args(["export", "--type", "sqlite", "--output"])
        .arg(&export)
        .arg(std::path::absolute(file)?)
        .stdin(Stdio::null());
    // SAFETY: the two calls only write to a local and to the new process's signal mask.
    unsafe {
        // It would inherit the mask of `interrupt::watch`, and outlive an interruption.
        nsys.pre_exec(|| {
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            Ok(())
        });
    }
    let output = match nsys.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let typed = shlex::try_quote(&file.to_string_lossy())?.into_owned();
            bail!(
                "only nsys reads {file:?}, and it is not on the PATH; where it is, run `nsys export --type sqlite {typed}`, and name the .sqlite file"
            )
        }
        output => output.context("cannot run nsys")?,
    };
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let last_words = said.split(['\n', '\r']).rfind(|line| !line.trim().is_empty()).unwrap_or("it said nothing");
    ensure!(output.status.success() && export.is_file(), "nsys could not export {file:?}: {last_words}");
    Ok(export)
}
