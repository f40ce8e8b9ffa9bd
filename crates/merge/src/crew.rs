//! Shares a merge out over the tasks of `srun` or `mpirun`. They need no MPI: they meet in the first one's draft, and
//! exchange files there. All run the same steps, each on its own units of the work.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use perfmpi_dataset::Draft;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long tasks wait for each other to start. Then each goes on with those that have come.
const GATHERING: Duration = Duration::from_secs(15);
/// A task that gives no sign of life for this long has died.
const SILENCE: Duration = Duration::from_secs(120);
const BEAT: Duration = Duration::from_millis(250);

/// Every task reads every other's results, so more would only slow the rest.
const MOST_TASKS: u32 = 256;

const PLAN: &str = "plan";
const FAILURE: &str = "failure";

/// This process's place among those that were launched together.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub rank: u32,
    pub size: u32,
}

impl Task {
    /// `None` if it is alone.
    pub fn launched() -> Option<Self> {
        let (rank, size) = perfmpi_launch::launchers::rank_and_size()?;
        (size > 1 && rank < size).then_some(Self { rank, size })
    }

    fn meeting_in(self, draft: &Path) -> PathBuf {
        draft.join(format!("crew-of-{}", self.size))
    }
}

#[derive(Default)]
pub struct Crew(Option<Meeting>);

struct Meeting {
    folder: PathBuf,
    rank: u32,
    members: Vec<u32>,
    rounds: AtomicUsize,
    _heart: Sender<()>,
}

/// What a task that is not the first finds.
pub enum Found {
    /// With the first task's draft.
    Seat(Crew, Draft),
    NotNeeded,
    Nobody,
}

fn seat(folder: &Path, rank: u32) -> PathBuf {
    folder.join(format!("task-{rank}"))
}

/// Changes the task's file until the result is dropped.
fn start_beating(seat: PathBuf) -> Result<Sender<()>> {
    File::create_new(&seat)?;
    let (heart, stop) = channel();
    std::thread::spawn(move || {
        for beat in (0u64..).take_while(|_| stop.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout)) {
            // Opened each time, since NFS shows others only what has been closed.
            let _ = File::options()
                .write(true)
                .open(&seat)
                .and_then(|mut file| std::io::Write::write_all(&mut file, &beat.to_le_bytes()));
        }
    });
    Ok(heart)
}

/// Asks ever more seldom until there is an answer.
fn poll<T>(mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(answer) = ask()? {
            return Ok(answer);
        }
        std::thread::sleep(pause);
        pause = (2 * pause).min(BEAT);
    }
}

impl Crew {
    /// For the first task. Returns also how many did not come.
    pub fn gather(task: Task, draft: &Draft) -> Result<(Self, u32)> {
        let (folder, wanted, began) = (task.meeting_in(draft.scratch()), task.size.min(MOST_TASKS), Instant::now());
        fs::create_dir(&folder)?;
        let _heart = start_beating(seat(&folder, 0))?;
        let members = poll(|| {
            let names = fs::read_dir(&folder)?.flatten().map(|entry| entry.file_name());
            let mut come: Vec<u32> =
                names.filter_map(|name| name.to_str()?.strip_prefix("task-")?.parse().ok()).collect();
            come.sort_unstable();
            Ok((come.len() == wanted as usize || began.elapsed() > GATHERING).then_some(come))
        })?;
        let (missing, meeting) =
            (wanted - members.len() as u32, Meeting { folder, rank: 0, members, rounds: 0.into(), _heart });
        meeting.post(PLAN, &meeting.members)?;
        Ok((Self(Some(meeting).filter(|meeting| meeting.members.len() > 1)), missing))
    }

    /// For the others. A draft that a killed merge has left in `out` does not beat.
    pub fn join(task: Task, out: &Path) -> Result<Found> {
        if task.rank >= MOST_TASKS {
            return Ok(Found::NotNeeded);
        }
        let (began, mut first_beats) = (Instant::now(), std::collections::HashMap::new());
        let found = poll(|| {
            let is_alive = |draft: &PathBuf| {
                let beat = fs::read(seat(&task.meeting_in(draft), 0)).ok();
                beat.is_some_and(|beat| *first_beats.entry(draft.clone()).or_insert_with(|| beat.clone()) != beat)
            };
            let alive = Draft::all_in(out).find(is_alive);
            Ok((alive.is_some() || began.elapsed() > GATHERING).then_some(alive))
        })?;
        let Some(draft) = found else { return Ok(Found::Nobody) };
        // A launcher kills the rest as soon as one task has ended, so whichever ends first must have cleared up.
        perfmpi_files::interrupt::remove_on_interrupt(&draft);
        let folder = task.meeting_in(&draft);
        let Ok(_heart) = start_beating(seat(&folder, task.rank)) else { return Ok(Found::NotNeeded) };
        let mut meeting = Meeting { folder, rank: task.rank, members: Vec::new(), rounds: 0.into(), _heart };
        match meeting.await_from::<Vec<u32>>(0, PLAN) {
            Ok(members) if members.contains(&task.rank) => meeting.members = members,
            Err(error) if meeting.folder.exists() => return Err(error),
            _ => return Ok(Found::NotNeeded),
        }
        Ok(Found::Seat(Self(Some(meeting)), Draft::of_another(draft)))
    }

    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(1, |meeting| meeting.members.len())
    }

    pub fn leads(&self) -> bool {
        self.0.as_ref().is_none_or(|meeting| meeting.rank == 0)
    }

    /// Where tasks can leave files for each other. `None` for one that is alone.
    pub fn folder(&self) -> Option<&Path> {
        self.0.as_ref().map(|meeting| &*meeting.folder)
    }

    /// Leaves a helper's error to the first task, so that it is told once. It comes back if that one cannot tell it.
    pub fn hand_over(&self, error: anyhow::Error) -> Result<()> {
        match &self.0 {
            Some(_) if error.is::<Silent>() => Err(error),
            Some(meeting) if !meeting.folder.exists() || meeting.folder.join(FAILURE).exists() => Ok(()),
            Some(meeting) => meeting.post(FAILURE, &format!("task {}: {error:#}", meeting.rank)).or(Err(error)),
            None => Err(error),
        }
    }

    /// Gives every task the results of all the units, in order.
    pub fn map<T>(&self, units: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned + Send,
    {
        self.map_then(units, work, |_, result| Ok(result))
    }

    /// The same, where a result is made smaller or into something that cannot be sent, as soon as it is there.
    pub fn map_then<T: Serialize + DeserializeOwned + Send, U: Send>(
        &self,
        units: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
        digest: impl Fn(usize, T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let Some(meeting) = &self.0 else {
            return (0..units).into_par_iter().map(|unit| digest(unit, work(unit)?)).collect();
        };
        let (round, mut all) = (meeting.rounds.fetch_add(1, Relaxed), Vec::new());
        let busy = &meeting.members[..units.min(meeting.members.len())];
        if let Some(place) = busy.iter().position(|&rank| rank == meeting.rank) {
            let own = (place..units).into_par_iter().step_by(busy.len()).map(|unit| Ok((unit, work(unit)?)));
            meeting.post(&format!("round-{round}-of-{}", meeting.rank), &own.collect::<Result<Vec<_>>>()?)?;
        }
        for &rank in busy {
            for (unit, result) in meeting.await_from::<Vec<(usize, T)>>(rank, &format!("round-{round}-of-{rank}"))? {
                all.push((unit, digest(unit, result)?));
            }
        }
        all.sort_by_key(|&(unit, _)| unit);
        Ok(all.into_iter().map(|(_, result)| result).collect())
    }

    /// Gives every task what the first one works out.
    pub fn by_first<T: Serialize + DeserializeOwned + Send>(&self, work: impl Fn() -> Result<T> + Sync) -> Result<T> {
        self.map(1, |_| work())?.pop().context("the first task sent nothing")
    }
}

#[derive(Debug)]
struct Silent(u32);

impl std::fmt::Display for Silent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "task {} has given no sign of life for {} s", self.0, SILENCE.as_secs())
    }
}

impl Meeting {
    fn post(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let unfinished = self.folder.join(format!("unfinished-{}", self.rank));
        fs::write(&unfinished, postcard::to_stdvec(content)?)
            .and_then(|()| fs::rename(&unfinished, self.folder.join(name)))
            .with_context(|| format!("cannot write {unfinished:?}"))
    }

    fn await_from<T: DeserializeOwned>(&self, rank: u32, name: &str) -> Result<T> {
        let mut last_beat = (Vec::new(), Instant::now());
        poll(|| {
            // Opening the folder makes NFS forget that a file was missing.
            fs::read_dir(&self.folder).with_context(|| format!("cannot read {:?}", self.folder))?;
            if let Ok(bytes) = fs::read(self.folder.join(name)) {
                return Ok(Some(postcard::from_bytes(&bytes)?));
            } else if let Ok(bytes) = fs::read(self.folder.join(FAILURE)) {
                bail!(postcard::from_bytes::<String>(&bytes)?);
            }
            let beat = fs::read(seat(&self.folder, rank)).unwrap_or_default();
            if beat != last_beat.0 {
                last_beat = (beat, Instant::now());
            }
            ensure!(last_beat.1.elapsed() < SILENCE, Silent(rank));
            Ok(None)
        })
    }
}
