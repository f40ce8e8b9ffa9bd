//! The first pass: each file's definitions, and where its detail lies.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use perfmpi_format::MAX_RANKS;
use perfmpi_format::frame::Kind;
use perfmpi_format::records::{Ending, Process, Record, World};
use rayon::prelude::*;

use crate::detail::index::DetailIndex;
use crate::file::{Damage, RecordingFile};
use crate::ids::Definitions;
use crate::tasks::is_of_task;

const MAX_NOTES: usize = 8;

pub struct Survey {
    pub file: RecordingFile,
    pub identity: Process,
    pub world: Option<World>,
    pub ending: Option<Ending>,
    pub definitions: Definitions,
    pub detail: DetailIndex,
    pub damage: Damage,
    pub notes: BTreeSet<String>,
    /// The end of the last interval that it holds.
    pub last_ns: u64,
    /// Their files hold samples only. Each comes with whether it is this rank's own, and so says what the rank uses.
    pub watchers: Vec<(Survey, bool)>,
}

impl Survey {
    pub fn add_watcher(&mut self, watcher: Self, is_own: bool) {
        self.watchers.push((watcher, is_own));
    }

    /// Rank and world size. Without word from MPI or the launcher, the process is taken to be alone.
    pub fn place(&self) -> (u32, u32) {
        let claimed = self.world.map(|world| (world.rank, world.size)).or(self.identity.launched_as);
        claimed.filter(|&(rank, size)| rank < size).unwrap_or((0, 1))
    }
}

pub fn survey_all(files: &[RecordingFile], progress: &ProgressBar) -> Result<Vec<Survey>> {
    files.par_iter().map(|file| survey(file).inspect(|_| progress.inc(file.len))).collect()
}

fn survey(file: &RecordingFile) -> Result<Survey> {
    let (mut identity, mut world, mut ending, mut last_ns) = (None, None::<World>, None, 0);
    let (mut definitions, mut detail, mut notes) = (Definitions::default(), DetailIndex::default(), BTreeSet::new());
    let damage = file.visit(&[Kind::Definitions], |frame, records| {
        match frame.header.kind() {
            Some(Kind::Detail) => detail.add(frame, world.map_or(1, |world| world.size)),
            Some(Kind::Counters) => last_ns = frame.header.end_ns.max(last_ns),
            _ => {}
        }
        for record in records {
            match record {
                Record::Process(process) => {
                    // One that was recording its annotations describes itself anew when it starts MPI.
                    world = world.filter(|_| identity.as_ref().is_none_or(|it| is_of_task(it) == is_of_task(&process)));
                    identity = Some(*process);
                }
                Record::World(found) => world = Some(found),
                Record::Ending(found) => ending = Some(found),
                Record::Note(note) if notes.len() < MAX_NOTES => drop(notes.insert(note)),
                record => definitions.add(record),
            }
        }
        Ok(true)
    })?;
    let identity = identity.with_context(|| format!("{:?} changed while it was being read", file.path))?;
    let last_ns = last_ns.max(identity.start_ns);
    let (file, watchers) = (file.clone(), Vec::new());
    let survey = Survey { file, identity, world, ending, definitions, detail, damage, notes, last_ns, watchers };
    let ranks = survey.place().1;
    ensure!(
        ranks <= MAX_RANKS,
        "{:?} is of a job of {ranks} ranks, more than the {MAX_RANKS} that can be merged",
        survey.file.path
    );
    Ok(survey)
}
