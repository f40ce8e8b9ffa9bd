//! A rank that is killed can say nothing, so its watcher adds the death to its file.
//!
//! Launchers then kill the other ranks within a millisecond, by process group. The watcher is in its rank's group, so
//! one that is left to write has seen a rank die alone.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use perfmpi_format::frame::{FrameWriter, Kind};
use perfmpi_format::records::{Death, Record};

use super::Task;
use super::leaving::Watched;
use super::line::{self, Message, Received};

/// The rank's side. It is watched until this is dropped.
pub struct Witness(&'static Task);

impl Witness {
    /// `None` in a process that has no watcher.
    pub fn ask(file: &Path) -> Option<Self> {
        let task = Task::current()?;
        let mut stream = line::tell(task, Message::Recording)?;
        stream.write_all(std::path::absolute(file).ok()?.as_os_str().as_bytes()).ok()?;
        Some(Self(task))
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        line::tell(self.0, Message::Recorded);
    }
}

/// The watcher's side.
pub struct WatchedRank {
    pub process: Watched,
    file: PathBuf,
}

impl WatchedRank {
    pub fn new(Received { sender, stream, .. }: Received) -> Option<Self> {
        let mut path = Vec::new();
        stream.take(libc::PATH_MAX as u64).read_to_end(&mut path).ok()?;
        Some(Self { process: Watched::new(sender), file: OsString::from_vec(path).into() })
    }

    pub fn record(&self, death: Death) -> io::Result<()> {
        let mut frame = Vec::new();
        FrameWriter::new()?.records(
            Kind::Definitions,
            (death.at_ns, death.at_ns),
            &[Record::Death(death)],
            &mut frame,
        )?;
        File::options().append(true).open(&self.file)?.write_all(&frame)
    }
}
