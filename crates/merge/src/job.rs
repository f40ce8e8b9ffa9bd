//! Gives each surveyed process its place in the job: a world, a number, a clock and the job's ids.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use perfmpi_dataset::{Draft, Name};
use perfmpi_discovery::file::{Damage, RecordingFile};
use perfmpi_discovery::tasks::is_of_task;
use perfmpi_format::records::{self, Death, Ending};
use rustc_hash::FxHashMap;

use crate::clocks::{Alignment, Clock};
use crate::crew::Crew;
use crate::detail::choice::{self, DetailChoice};
use crate::detail::index::DetailIndex;
use crate::gpus::{GpuTable, GpuView};
use crate::ids::{Ids, JobIds, World};
use crate::notebook::{self, Cells};
use crate::survey::Survey;
use crate::tasks::AnnotatorDeath;

/// In all worlds together.
const MOST_PROCESSES: u32 = 16 * perfmpi_format::MAX_RANKS;

/// A further file of samples.
pub struct Watcher {
    pub file: RecordingFile,
    pub gpus: GpuView,
    /// Whether it says what its process uses, in place of that one's own file.
    pub is_own: bool,
}

pub struct Process {
    pub id: u32,
    pub world: World,
    pub host: Name,
    pub clock: Arc<Clock>,
    pub ids: Ids,
    pub file: RecordingFile,
    pub gpus: GpuView,
    pub watchers: Vec<Watcher>,
    pub identity: records::Process,
    pub ending: Option<Ending>,
    pub death: Option<Death>,
    pub annotator_death: Option<AnnotatorDeath>,
    pub liveness_file: RecordingFile,
    pub cells: Cells,
    pub detail: DetailIndex,
    pub damage: Damage,
    pub notes: BTreeSet<String>,
    pub joined_local_ns: Option<u64>,
    last_local_ns: u64,
}

impl Process {
    pub fn rank(&self) -> u32 {
        self.id - self.world.first
    }

    /// When `MPI_Init` returned.
    pub fn start_ns(&self) -> Option<i64> {
        self.joined_local_ns.map(|joined_ns| self.clock.at(joined_ns))
    }

    /// When the call that ended the recording began, or else the end of the last interval.
    pub fn end_ns(&self) -> i64 {
        self.clock.at(self.ending.map_or(self.last_local_ns, |ending| ending.span.start_ns()))
    }
}

pub struct Job {
    /// In order of their ids, with holes where ranks are missing.
    pub processes: Vec<Process>,
    pub members_in_world: Vec<u32>,
    pub gpus: GpuTable,
    pub by_pid: FxHashMap<(Name, u32), u32>,
    /// A warning, if only some of the single calls are merged.
    pub detail_left_out: Option<String>,
}

impl Job {
    /// Also writes the tables of definitions.
    pub fn assemble(surveys: Vec<Survey>, detail: DetailChoice, draft: &Draft, crew: &Crew) -> Result<Self> {
        let placed = sort_into_worlds(surveys)?;
        let (alignment, clocks) = Alignment::guess(&placed.iter().map(|(_, survey)| survey).collect::<Vec<_>>(), crew)?;
        let (mut job_ids, mut gpus) = (JobIds::default(), GpuTable::default());
        let process = |((world, mut survey), clock): ((World, Survey), Arc<Clock>)| {
            survey.definitions.python.rename_files(&survey.cells.file_names());
            let host = Name::new(&survey.identity.host);
            let mut view_of = |survey: &Survey| gpus.adopt(host, &survey.definitions.gpus, survey.last_ns);
            let watcher = |(watcher, is_own): &(Survey, bool)| Watcher {
                file: watcher.file.clone(),
                gpus: view_of(watcher),
                is_own: *is_own,
            };
            Process {
                watchers: survey.watchers.iter().map(watcher).collect(),
                gpus: view_of(&survey),
                id: world.first + survey.place().0,
                world,
                host,
                ids: job_ids.adopt(survey.definitions, world),
                joined_local_ns: survey.world.map(|world| world.init.end_ns),
                last_local_ns: survey.last_ns,
                clock,
                file: survey.file,
                identity: survey.identity,
                ending: survey.ending,
                death: survey.death,
                annotator_death: survey.annotator_death,
                liveness_file: survey.liveness_file,
                cells: survey.cells,
                detail: survey.detail,
                damage: survey.damage,
                notes: survey.notes,
            }
        };
        let mut processes: Vec<Process> = placed.into_iter().zip(clocks).map(process).collect();
        let zero_ns = processes.iter().filter_map(Process::start_ns).min().unwrap_or(0);
        choice::check(detail, &processes, zero_ns)?;
        let detail_left_out = choice::apply(detail, &mut processes, zero_ns);
        alignment.settle(&mut processes, crew)?;
        if crew.leads() {
            job_ids.write(draft)?;
            draft.write(0, gpus.rows())?;
            notebook::write_cells(&processes, draft)?;
        }
        // What a process that was set apart does on a GPU is its rank's doing.
        let ranks = processes.iter().filter(|process| process.world.id == 0 || !is_of_task(&process.identity));
        let by_pid = ranks.map(|process| ((process.host, process.identity.pid), process.id)).collect();
        Ok(Self { processes, members_in_world: job_ids.members_in_world, gpus, by_pid, detail_left_out })
    }

    pub fn find(&self, id: u32) -> Option<usize> {
        self.processes.binary_search_by_key(&id, |process| process.id).ok()
    }
}

/// Two processes that claim one rank are in different worlds, whatever the launcher said.
fn sort_into_worlds(mut surveys: Vec<Survey>) -> Result<Vec<(World, Survey)>> {
    surveys.sort_by_key(|survey| survey.identity.start_unix_ns);
    let mut claims: FxHashMap<(String, (u32, u32)), u32> = FxHashMap::default();
    let mut worlds: BTreeMap<(String, u32, u32), Vec<Survey>> = BTreeMap::new();
    for survey in surveys {
        let earlier_claims = claims.entry((survey.identity.world.clone(), survey.place())).or_default();
        worlds.entry((survey.identity.world.clone(), survey.place().1, *earlier_claims)).or_default().push(survey);
        *earlier_claims += 1;
    }
    let mut worlds: Vec<Vec<Survey>> = worlds.into_values().collect();
    let is_spawned = |survey: &Survey| survey.world.is_some_and(|world| world.spawned);
    worlds.sort_by_key(|members| (members.iter().any(is_spawned), members[0].identity.start_unix_ns));

    let (mut placed, mut first) = (Vec::new(), 0);
    for (id, mut members) in (0..).zip(worlds) {
        let world = World { id, first, size: members[0].place().1 };
        members.sort_by_key(Survey::place);
        placed.extend(members.into_iter().map(|survey| (world, survey)));
        first += world.size;
        ensure!(
            first <= MOST_PROCESSES,
            "the job's worlds have more than the {MOST_PROCESSES} ranks that can be merged"
        );
    }
    Ok(placed)
}
