//! Tells apart the runs that got one id: after a requeue or a restart, or one after another in a step.

use perfmpi_format::facts;
use perfmpi_format::records::{Process, World};
use rustc_hash::FxHashMap;

use crate::file::RecordingFile;
use crate::tasks::{is_of_task, is_of_watcher, task_of};

/// A file, and what its beginning says.
pub struct Identified {
    pub file: RecordingFile,
    pub process: Process,
    /// Missing while `MPI_Init` has not returned.
    pub world: Option<World>,
}

/// What no two ranks of one run have in common. The launcher's rank tells apart ranks that each found themselves alone.
type RankKey = (u32, Option<u32>);

impl Identified {
    fn restarts(&self) -> u64 {
        self.process.fact(facts::RESTARTS).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// `None` for a spawned process, and for one that may turn out to be.
    fn rank_key(&self) -> Option<RankKey> {
        let launched_rank = self.process.launched_as.map(|(rank, _)| rank);
        self.world.filter(|world| !world.spawned).map(|world| (world.rank, launched_rank))
    }

    fn size(&self) -> Option<u32> {
        self.world.map(|world| world.size).filter(|_| self.process.fact(facts::SIZE_UNKNOWN).is_none())
    }

    fn was_writing_at(&self, unix_ns: u64) -> bool {
        let age_ns = unix_ns.saturating_sub(self.process.start_unix_ns);
        self.file.length_ns(age_ns) > age_ns
    }
}

/// The ranks that the latest run has so far.
struct LatestRun<'a> {
    first: &'a Identified,
    by_rank_key: FxHashMap<RankKey, &'a Identified>,
    launched_ranks: FxHashMap<(&'a str, u32), &'a Identified>,
}

impl<'a> LatestRun<'a> {
    fn new(first: &'a Identified) -> Self {
        Self { first, by_rank_key: FxHashMap::default(), launched_ranks: FxHashMap::default() }
    }

    fn add(&mut self, rank: &'a Identified) {
        self.by_rank_key.extend(rank.rank_key().map(|rank_key| (rank_key, rank)));
        self.launched_ranks.extend(launched_rank(rank).map(|key| (key, rank)));
    }

    /// Whether this rank belongs to the next run.
    fn ends_before(&self, rank: &Identified) -> bool {
        let has_stopped = |earlier: &Identified| !earlier.was_writing_at(rank.process.start_unix_ns);
        let Some(rank_key) = rank.rank_key() else {
            let earlier = launched_rank(rank).and_then(|key| self.launched_ranks.get(&key));
            return rank.world.is_none() && earlier.is_some_and(|earlier| has_stopped(earlier));
        };
        let is_resized = self.first.size().zip(rank.size()).is_some_and(|(before, now)| before != now);
        if is_resized {
            // Otherwise it is a rank's child, which has started MPI on its own.
            return is_of_task(&rank.process) || has_stopped(self.first);
        }
        let never_started = |earlier: &&Identified| earlier.world.is_none() && has_stopped(earlier);
        self.by_rank_key.contains_key(&rank_key)
            || launched_rank(rank).and_then(|key| self.launched_ranks.get(&key)).is_some_and(never_started)
    }
}

fn launched_rank(rank: &Identified) -> Option<(&str, u32)> {
    Some((&rank.process.world, rank.process.launched_as?.0))
}

/// For the files of one id: its runs, oldest first.
pub fn split(mut files: Vec<Identified>) -> Vec<Vec<Identified>> {
    files.sort_by_key(|it| (it.restarts(), it.process.start_unix_ns));
    let numbers = numbers(&files);
    let mut runs: Vec<Vec<Identified>> = Vec::new();
    for (number, file) in numbers.into_iter().zip(files) {
        runs.resize_with(runs.len().max(number + 1), Vec::new);
        runs[number].push(file);
    }
    runs
}

fn numbers(files: &[Identified]) -> Vec<usize> {
    let mut numbers = Vec::new();
    for attempt in files.chunk_by(|a, b| a.restarts() == b.restarts()) {
        let first = numbers.iter().max().map_or(0, |last| last + 1);
        numbers.extend(numbers_in_attempt(attempt).into_iter().map(|number| first + number));
    }
    numbers
}

fn numbers_in_attempt(files: &[Identified]) -> Vec<usize> {
    // Beside MPI's ranks, a watcher's file only holds samples of its node.
    let uses_mpi = files.iter().any(|it| !is_of_task(&it.process));
    let is_rank = |it: &Identified| if uses_mpi { !is_of_task(&it.process) } else { is_of_watcher(&it.process) };
    let mut number = 0;
    let mut run = None::<LatestRun>;
    let mut of_tasks = FxHashMap::default();
    let mut numbers = Vec::new();
    for file in files {
        if is_rank(file) {
            if run.take_if(|run| run.ends_before(file)).is_some() {
                number += 1;
            }
            run.get_or_insert_with(|| LatestRun::new(file)).add(file);
            of_tasks.insert(task_of(&file.process), number);
        }
        numbers.push(number);
    }
    // A process with annotations is in the run of its task's watcher.
    let of_own_task = |file: &Identified| of_tasks.get(&task_of(&file.process)).filter(|_| !uses_mpi).copied();
    files.iter().zip(numbers).map(|(file, number)| of_own_task(file).unwrap_or(number)).collect()
}
