//! The folder in which the tasks of a merge meet. Each has a file there with its heartbeat, and posts its results there.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

const HEARTBEAT_EVERY: Duration = Duration::from_millis(250);
/// A task whose heartbeat stands still for this long has died.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(120);

const HEARTBEAT_PREFIX: &str = "task-";
const FAILURE: &str = "failure";

pub struct Rendezvous {
    pub folder: PathBuf,
    pub rank: u32,
    /// Dropping it stops the heartbeat.
    _heartbeat: Sender<()>,
}

#[derive(Debug)]
struct TimedOut {
    rank: u32,
}

impl std::fmt::Display for TimedOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "task {} has given no sign of life for {} s", self.rank, HEARTBEAT_TIMEOUT.as_secs())
    }
}

impl Rendezvous {
    pub fn enter(folder: PathBuf, rank: u32) -> Result<Self> {
        let heartbeat = start_heartbeat(heartbeat_file(&folder, rank))?;
        Ok(Self { folder, rank, _heartbeat: heartbeat })
    }

    /// Those that have entered, in order.
    pub fn ranks_present(&self) -> Result<Vec<u32>> {
        let names = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.file_name());
        let mut ranks: Vec<u32> =
            names.filter_map(|name| name.to_str()?.strip_prefix(HEARTBEAT_PREFIX)?.parse().ok()).collect();
        ranks.sort_unstable();
        Ok(ranks)
    }

    pub fn post(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let unfinished = self.folder.join(format!("unfinished-{}", self.rank));
        fs::write(&unfinished, postcard::to_stdvec(content)?)
            .and_then(|()| fs::rename(&unfinished, self.folder.join(name)))
            .with_context(|| format!("cannot write {unfinished:?}"))
    }

    /// Waits for what `rank` posts under `name`. Fails if that task dies, or any reports a failure.
    pub fn receive<T: DeserializeOwned>(&self, rank: u32, name: &str) -> Result<T> {
        let mut last_heartbeat = None;
        let mut last_change = Instant::now();
        poll(|| {
            // Opening the folder makes NFS forget that a file was missing.
            fs::read_dir(&self.folder).with_context(|| format!("cannot read {:?}", self.folder))?;
            if let Ok(bytes) = fs::read(self.folder.join(name)) {
                return Ok(Some(postcard::from_bytes(&bytes)?));
            }
            if let Ok(bytes) = fs::read(self.folder.join(FAILURE)) {
                bail!(postcard::from_bytes::<String>(&bytes)?);
            }
            let heartbeat = read_heartbeat(&self.folder, rank);
            if heartbeat != last_heartbeat {
                last_heartbeat = heartbeat;
                last_change = Instant::now();
            }
            ensure!(last_change.elapsed() < HEARTBEAT_TIMEOUT, TimedOut { rank });
            Ok(None)
        })
    }

    /// Leaves an error to the first task, so that it is told once. It comes back if that one cannot tell it.
    pub fn report_failure(&self, error: anyhow::Error) -> Result<()> {
        if error.is::<TimedOut>() {
            return Err(error);
        }
        if !self.folder.exists() || self.folder.join(FAILURE).exists() {
            return Ok(());
        }
        self.post(FAILURE, &format!("task {}: {error:#}", self.rank)).or(Err(error))
    }
}

fn heartbeat_file(folder: &Path, rank: u32) -> PathBuf {
    folder.join(format!("{HEARTBEAT_PREFIX}{rank}"))
}

/// It changes while that task lives.
pub fn read_heartbeat(folder: &Path, rank: u32) -> Option<Vec<u8>> {
    fs::read(heartbeat_file(folder, rank)).ok()
}

fn start_heartbeat(path: PathBuf) -> Result<Sender<()>> {
    File::create_new(&path)?;
    let (keep_alive, stop) = channel();
    std::thread::spawn(move || {
        let mut count = 0u64;
        while stop.recv_timeout(HEARTBEAT_EVERY) == Err(RecvTimeoutError::Timeout) {
            // Opened each time, since NFS shows others only what has been closed.
            if let Ok(mut file) = File::options().write(true).open(&path) {
                let _ = file.write_all(&count.to_le_bytes());
            }
            count += 1;
        }
    });
    Ok(keep_alive)
}

/// Asks, with growing pauses, until there is an answer.
pub fn poll<T>(mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(answer) = ask()? {
            return Ok(answer);
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(HEARTBEAT_EVERY);
    }
}
