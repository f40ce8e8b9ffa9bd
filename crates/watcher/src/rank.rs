//! A rank that is killed can say nothing, so its watcher adds the death to its file.
//!
//! Launchers then kill the other ranks within a millisecond, by process group. The watcher is in its rank's group, so
//! one that is left to write has seen a rank die alone.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use perfmpi_format::frame::{FrameWriter, Kind};
use perfmpi_format::records::{Death, Record};
use perfmpi_launch::task::control::Received;

use crate::process_exit::WatchedProcess;

pub struct WatchedRank {
    pub process: WatchedProcess,
    file: PathBuf,
}

impl WatchedRank {
    pub fn new(Received { sender, stream, .. }: Received) -> Option<Self> {
        let mut path = Vec::new();
        stream.take(libc::PATH_MAX as u64).read_to_end(&mut path).ok()?;
        Some(Self { process: WatchedProcess::new(sender), file: OsString::from_vec(path).into() })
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
