//! Gives each surveyed process its place in the job: a world, a number, a clock and the job's ids.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use perfmpi_dataset::{Draft, Name};
use perfmpi_format::reader::Frame;
use perfmpi_format::records::{self, Ending};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::clocks::{self, Clock};
use crate::file::{Damage, RecordingFile};
use crate::ids::{Ids, JobIds, World};
use crate::survey::Survey;

pub struct Process {
    pub id: u32,
    pub world: World,
    pub host: Name,
    pub clock: Arc<Clock>,
    pub ids: Ids,
    pub file: RecordingFile,
    pub identity: records::Process,
    pub ending: Option<Ending>,
    pub detail_frames: Vec<Frame>,
    pub damage: Damage,
    /// When `MPI_Init` returned.
    pub start_ns: Option<i64>,
    /// When the call that ended the recording began, or else the end of the last interval.
    pub end_ns: i64,
}

impl Process {
    pub fn rank(&self) -> u32 {
        self.id - self.world.first
    }
}

pub struct Job {
    /// In order of their ids, with holes where ranks are missing.
    pub processes: Vec<Process>,
    pub members_in_world: Vec<u32>,
    pub by_pid: FxHashMap<(Name, u32), u32>,
}

impl Job {
    /// Also writes the tables of definitions.
    pub fn assemble(surveys: Vec<Survey>, draft: &Draft) -> Result<Self> {
        let placed = sort_into_worlds(surveys);
        let clocks = align_clocks(&placed)?;
        let mut job_ids = JobIds::default();
        let process = |(world, survey): (World, Survey)| {
            let (host, clock) = (Name::new(&survey.identity.host), Arc::clone(&clocks[&survey.identity.clock_id]));
            Process {
                id: world.first + survey.place().0,
                world,
                host,
                ids: job_ids.adopt(survey.definitions, world, host),
                start_ns: survey.world.map(|world| clock.at(world.init.end_ns)),
                end_ns: clock.at(survey.ending.map_or(survey.last_ns, |ending| ending.span.start_ns())),
                clock,
                file: survey.file,
                identity: survey.identity,
                ending: survey.ending,
                detail_frames: survey.detail_frames,
                damage: survey.damage,
            }
        };
        let processes: Vec<Process> = placed.into_iter().map(process).collect();
        job_ids.write(draft)?;
        let by_pid = processes.iter().map(|process| ((process.host, process.identity.pid), process.id)).collect();
        Ok(Self { processes, members_in_world: job_ids.members_in_world, by_pid })
    }

    pub fn find(&self, id: u32) -> Option<usize> {
        self.processes.binary_search_by_key(&id, |process| process.id).ok()
    }
}

/// Two processes that claim one rank are in different worlds, whatever the launcher said.
fn sort_into_worlds(mut surveys: Vec<Survey>) -> Vec<(World, Survey)> {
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
    }
    placed
}

/// A clock for each clock id. Time 0 is the first return from `MPI_Init`.
fn align_clocks(placed: &[(World, Survey)]) -> Result<BTreeMap<String, Arc<Clock>>> {
    let reference = &placed[0].1;
    let mut others: BTreeMap<&String, &Survey> =
        placed.iter().rev().map(|(_, survey)| (&survey.identity.clock_id, survey)).collect();
    others.remove(&reference.identity.clock_id);
    let known = if others.is_empty() { clocks::Landmarks::new() } else { clocks::landmarks(reference)? };
    let align = |(id, other): (&String, &Survey)| Ok((id.clone(), Clock::between(reference, &known, other)?));
    let mut clocks: BTreeMap<String, Clock> = others.into_par_iter().map(align).collect::<Result<_>>()?;
    clocks.insert(reference.identity.clock_id.clone(), Clock::reference());

    let earliest = |time: fn(&Survey) -> Option<u64>| {
        placed.iter().filter_map(|(_, survey)| Some(clocks[&survey.identity.clock_id].at(time(survey)?))).min()
    };
    let zero = earliest(|survey| Some(survey.world?.init.end_ns)).or(earliest(|survey| Some(survey.identity.start_ns)));
    clocks.values_mut().for_each(|clock| clock.start_at(zero.unwrap_or_default()));
    Ok(clocks.into_iter().map(|(id, clock)| (id, Arc::new(clock))).collect())
}
