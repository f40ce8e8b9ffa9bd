//! Shares a merge out over the tasks of `srun` or `mpirun`. They need no MPI: they meet in the first one's draft, and
//! exchange files there. All run the same steps, each on its own units of the work.

mod rendezvous;
mod task;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use perfmpi_dataset::Draft;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::rendezvous::{Rendezvous, poll, read_heartbeat};
pub use self::task::Task;

/// How long tasks wait for each other to start. Then each goes on with those that have come.
const START_TIMEOUT: Duration = Duration::from_secs(15);

/// Every task reads every other's results, so more would only slow the rest.
const MAX_TASKS: u32 = 256;

/// The first task posts the ranks that take part under this name.
const PLAN: &str = "plan";

/// The tasks that share a merge. The default is this process alone.
#[derive(Default)]
pub struct Workers {
    rendezvous: Option<Rendezvous>,
    /// Empty for a process that is alone.
    ranks: Vec<u32>,
    /// How many exchanges there have been, which names the files of the next.
    rounds: AtomicUsize,
}

/// What comes of a task's attempt to join the first.
pub enum Joined {
    /// With the first task's draft.
    Accepted(Workers, Draft),
    NotNeeded,
    NoFirstTask,
}

impl Workers {
    fn new(rendezvous: Rendezvous, ranks: Vec<u32>) -> Self {
        Self { rendezvous: Some(rendezvous), ranks, rounds: 0.into() }
    }

    /// For the first task. Returns also how many did not come.
    pub fn gather(task: Task, draft: &Draft) -> Result<(Self, u32)> {
        let began = Instant::now();
        let expected = task.size.min(MAX_TASKS);
        let folder = rendezvous_folder(draft.scratch(), task);
        std::fs::create_dir(&folder)?;
        let rendezvous = Rendezvous::enter(folder, 0)?;
        let ranks = poll(|| {
            let present = rendezvous.ranks_present()?;
            Ok((present.len() == expected as usize || began.elapsed() > START_TIMEOUT).then_some(present))
        })?;
        rendezvous.post(PLAN, &ranks)?;
        let missing = expected - ranks.len() as u32;
        let workers = if ranks.len() > 1 { Self::new(rendezvous, ranks) } else { Self::default() };
        Ok((workers, missing))
    }

    /// For the other tasks.
    pub fn join(task: Task, out: &Path) -> Result<Joined> {
        if task.rank >= MAX_TASKS {
            return Ok(Joined::NotNeeded);
        }
        let Some(draft) = find_live_draft(task, out)? else { return Ok(Joined::NoFirstTask) };
        // A launcher kills the rest as soon as one task has ended, so whichever ends first must have cleared up.
        perfmpi_files::interrupt::remove_on_interrupt(&draft);
        let Ok(rendezvous) = Rendezvous::enter(rendezvous_folder(&draft, task), task.rank) else {
            return Ok(Joined::NotNeeded);
        };
        match rendezvous.receive::<Vec<u32>>(0, PLAN) {
            Ok(ranks) if ranks.contains(&task.rank) => {
                Ok(Joined::Accepted(Self::new(rendezvous, ranks), Draft::of_another(draft)))
            }
            Err(error) if rendezvous.folder.exists() => Err(error),
            _ => Ok(Joined::NotNeeded),
        }
    }

    pub fn size(&self) -> usize {
        self.ranks.len().max(1)
    }

    pub fn is_first(&self) -> bool {
        self.rendezvous.as_ref().is_none_or(|rendezvous| rendezvous.rank == 0)
    }

    /// Where tasks can leave files for each other. `None` for one that is alone.
    pub fn folder(&self) -> Option<&Path> {
        self.rendezvous.as_ref().map(|rendezvous| &*rendezvous.folder)
    }

    /// Leaves a helper's error to the first task. It comes back if that one cannot tell it.
    pub fn report_failure(&self, error: anyhow::Error) -> Result<()> {
        match &self.rendezvous {
            Some(rendezvous) => rendezvous.report_failure(error),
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
        let Some(rendezvous) = &self.rendezvous else {
            return (0..units).into_par_iter().map(|unit| digest(unit, work(unit)?)).collect();
        };
        let round = self.rounds.fetch_add(1, Relaxed);
        let results_of = |rank: u32| format!("round-{round}-of-{rank}");
        let busy = &self.ranks[..units.min(self.ranks.len())];
        if let Some(first_unit) = busy.iter().position(|&rank| rank == rendezvous.rank) {
            let own_units = (first_unit..units).into_par_iter().step_by(busy.len());
            let results = own_units.map(|unit| Ok((unit, work(unit)?))).collect::<Result<Vec<_>>>()?;
            rendezvous.post(&results_of(rendezvous.rank), &results)?;
        }
        let mut all = Vec::new();
        for &rank in busy {
            for (unit, result) in rendezvous.receive::<Vec<(usize, T)>>(rank, &results_of(rank))? {
                all.push((unit, digest(unit, result)?));
            }
        }
        all.sort_by_key(|&(unit, _)| unit);
        Ok(all.into_iter().map(|(_, result)| result).collect())
    }

    /// Gives every task what the first one works out.
    pub fn broadcast<T: Serialize + DeserializeOwned + Send>(&self, work: impl Fn() -> Result<T> + Sync) -> Result<T> {
        self.map(1, |_| work())?.pop().context("the first task sent nothing")
    }
}

fn rendezvous_folder(draft: &Path, task: Task) -> PathBuf {
    draft.join(format!("rendezvous-of-{}", task.size))
}

/// The draft in `out` whose first task has a heartbeat. One that a killed merge has left has none.
fn find_live_draft(task: Task, out: &Path) -> Result<Option<PathBuf>> {
    let began = Instant::now();
    let mut first_seen = HashMap::new();
    let mut is_alive = |draft: &PathBuf| {
        let Some(heartbeat) = read_heartbeat(&rendezvous_folder(draft, task), 0) else { return false };
        *first_seen.entry(draft.clone()).or_insert_with(|| heartbeat.clone()) != heartbeat
    };
    poll(|| {
        let alive = Draft::all_in(out).find(&mut is_alive);
        Ok((alive.is_some() || began.elapsed() > START_TIMEOUT).then_some(alive))
    })
}
