//! How each process and the job ended, and what is missing from the recording.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perfmpi_analysis::units::plural;
use perfmpi_dataset::ranges::name_ranks;
use perfmpi_dataset::{Draft, Ending, JobState, Manifest, Name, OtherWorld, Presence, tables};
use perfmpi_discovery::Recording;
use perfmpi_discovery::liveness::unix_now_ns;
use perfmpi_discovery::tasks::{is_of_task, is_of_watcher};
use perfmpi_format::readings::Losses;
use perfmpi_format::records::{Death, EndedBy};

use crate::counters::Counted;
use crate::detail::Detailed;
use crate::job::{Job, Process};

/// A process on another host counts as running while its file is younger than this. It is longer than a client of NFS
/// holds the writes of a recorder that does not push them.
const MAX_SILENCE_NS: i64 = 60_000_000_000;

/// A silence of this length may be only a clock that is wrong.
const DOUBTFUL_SILENCE_NS: std::ops::Range<i64> = 10_000_000_000..3_600_000_000_000;

/// Pair counters this much older than the rest are worth a warning.
const STALE_PAIRS_NS: i64 = 2_000_000_000;

const MAX_NAMED_FILES: usize = 5;

struct Outcome<'a> {
    process: &'a Process,
    counted: &'a Counted,
    damaged_bytes: u64,
    running: bool,
    presence: Option<Presence>,
    /// The wall-clock time of its last data.
    last_unix_ns: i64,
    /// How old that was when its file was read.
    silent_ns: i64,
}

/// A command is stopped also if only the process that speaks for it is.
fn presence_of(process: &Process) -> Option<Presence> {
    let of_command = process.liveness_file.sighting?.presence?;
    let of_annotator = process.file.sighting.and_then(|sighting| sighting.presence);
    let is_stopped = of_command == Presence::Running && of_annotator == Some(Presence::Stopped);
    Some(if is_stopped { Presence::Stopped } else { of_command })
}

impl<'a> Outcome<'a> {
    fn new(process: &'a Process, counted: &'a Counted, damaged_bytes: u64) -> Self {
        let (identity, file) = (&process.identity, &process.liveness_file);
        let (unix_ns, at_ns) =
            counted.wall_clock.unwrap_or((identity.start_unix_ns, process.clock.at(identity.start_ns)));
        let mut last_unix_ns = (unix_ns as i64).saturating_add(process.end_ns().saturating_sub(at_ns));
        let read_unix_ns = file.sighting.map_or_else(unix_now_ns, |sighting| sighting.unix_ns);
        let presence = presence_of(process);
        let has_ended = process.ending.is_some() || process.death.is_some();
        let is_in_doubt = !has_ended
            && presence.is_none()
            && DOUBTFUL_SILENCE_NS.contains(&read_unix_ns.saturating_sub(last_unix_ns));
        if is_in_doubt && file.sighting.is_some_and(|sighting| sighting.is_growing(&file.path)) {
            last_unix_ns = read_unix_ns;
        }
        let silent_ns = read_unix_ns.saturating_sub(last_unix_ns).max(0);
        let running = !has_ended && presence.map_or(silent_ns < MAX_SILENCE_NS, |presence| presence != Presence::Gone);
        Self { process, counted, damaged_bytes, running, presence, last_unix_ns, silent_ns }
    }

    /// What its watcher saw, unless the process ended its recording itself or its command exited.
    fn death(&self) -> Option<Death> {
        let own = self.process.death.filter(|_| self.process.ending.is_none() || self.signal_of_command().is_some());
        own.or(self.death_of_program().filter(|_| self.signal_of_program().is_some()))
    }

    /// Of the annotating program inside a command, such as a script. It counts once the command has ended too.
    fn death_of_program(&self) -> Option<Death> {
        self.process.annotator_death.filter(|_| !self.running)?.of_main_program(self.counted.has_steps)
    }

    /// `None` if the command has passed it on.
    fn signal_of_program(&self) -> Option<i32> {
        let EndedBy::Signal { signal } = self.death_of_program()?.how else { return None };
        self.signal_of_command().is_none().then_some(signal)
    }

    /// A rank that calls `_exit` writes no ending. If its group was signalled, it has only obeyed that.
    fn has_exited_at_once(&self) -> bool {
        let is_exit = |death: Death| death.is_alone && matches!(death.how, EndedBy::Command { status: Some(_) });
        self.uses_mpi() && self.process.ending.is_none() && self.process.death.is_some_and(is_exit)
    }

    /// A shell exits with 128 and the number of the signal that ended its last command.
    fn signal_of_command(&self) -> Option<i32> {
        self.signal().or(self.status().map(|status| status - 128).filter(|signal| (1..32).contains(signal)))
    }

    fn fatal_signal(&self) -> Option<i32> {
        match self.death().map(|death| death.how) {
            Some(EndedBy::Signal { signal }) => Some(signal),
            _ => self.signal_of_command(),
        }
    }

    fn ended_by(&self) -> Option<EndedBy> {
        self.process.ending.map(|ending| ending.how).or(self.has_exited_at_once().then_some(EndedBy::Exit))
    }

    fn status(&self) -> Option<i32> {
        if let EndedBy::Command { status } = self.ended_by()? { status } else { None }
    }

    fn signal(&self) -> Option<i32> {
        if let EndedBy::Signal { signal } = self.ended_by()? { Some(signal) } else { None }
    }

    /// A notebook's kernel may outlive its recording, and a further process with annotations has no watcher.
    fn has_unknown_status(&self) -> bool {
        let identity = &self.process.identity;
        let is_command = is_of_watcher(identity) && identity.fact(perfmpi_format::facts::NOTEBOOK).is_none();
        let endings = [self.ended_by(), self.death_of_program().map(|death| death.how)];
        is_command && endings.contains(&Some(EndedBy::Command { status: None }))
    }

    fn uses_mpi(&self) -> bool {
        !is_of_task(&self.process.identity)
    }

    fn is_silent(&self) -> bool {
        self.ended_by().is_none() && !self.running
    }
}

/// Writes the table of processes, and returns the manifest.
pub fn conclude<'a>(
    recording: &Recording,
    job: &'a Job,
    counted: &'a [Counted],
    detailed: &Detailed,
    draft: &Draft,
) -> Result<Manifest> {
    let outcome = |(at, process): (usize, &'a Process)| {
        // Stretches that are no frame at all were met by both of the first two passes.
        let damaged_bytes = process.damage.bytes.max(counted[at].damaged_bytes) + detailed.damaged_bytes[at];
        Outcome::new(process, &counted[at], damaged_bytes)
    };
    let outcomes: Vec<Outcome> = job.processes.iter().enumerate().map(outcome).collect();
    draft.write(0, outcomes.iter().map(|outcome| row(job, outcome)))?;

    let (main, others) = outcomes.split_at(outcomes.partition_point(|outcome| outcome.process.world.id == 0));
    let first = main[0].process;
    let (state, ranks_missing, mut warnings) = judge(job, main);
    warnings.extend(recording.skipped.iter().take(MAX_NAMED_FILES).map(|why| format!("Skipped: {why}.")));
    if let Some(more @ 1..) = recording.skipped.len().checked_sub(MAX_NAMED_FILES) {
        warnings.push(format!("Skipped: {more} more unreadable files."));
    }
    if detailed.doubtful_messages > 0 {
        warnings.push(format!(
            "{} messages were left unmatched, because their two ends disagree in size or order.",
            detailed.doubtful_messages
        ));
    }
    warnings.extend(other_worlds(main, others));

    let other_world = |outcomes| {
        let (state, _, warnings) = judge(job, outcomes);
        OtherWorld { state, warnings }
    };
    let (start_ns, start_unix_ns) = (first.identity.start_ns, first.identity.start_unix_ns);
    Ok(Manifest {
        perfmpi_dataset: perfmpi_dataset::VERSION,
        job: recording.job.clone(),
        state,
        ranks: first.world.size,
        ranks_missing,
        start_unix_ns: Some(start_unix_ns as i64 - first.clock.at(start_ns)),
        last_data_unix_ns: outcomes.iter().map(|outcome| outcome.last_unix_ns).max(),
        facts: first.identity.facts.iter().cloned().collect::<BTreeMap<_, _>>(),
        warnings,
        calls_left_out: Some(job.detail_left_out.is_some()),
        other_worlds: others.chunk_by(|a, b| a.process.world == b.process.world).map(other_world).collect(),
        import: None,
    })
}

/// The state, the missing ranks and the warnings of one world.
fn judge(job: &Job, outcomes: &[Outcome]) -> (JobState, Vec<u32>, Vec<String>) {
    let (world, state) = (outcomes[0].process.world, state(outcomes));
    let missing: Vec<u32> = (0..world.size).filter(|rank| job.find(world.first + rank).is_none()).collect();
    let mut warnings = endings(outcomes, state);
    if !missing.is_empty() {
        let ranks = name_ranks(&missing);
        warnings.push(format!("Missing: no readable file for {ranks}. Gather any node-local folders, and check that every host has the library."));
    }
    warnings.extend(damage(outcomes).chain(losses(outcomes)).chain(notes(outcomes)).chain(job.detail_left_out.clone()));
    (state, missing, warnings)
}

fn row(job: &Job, outcome: &Outcome) -> tables::Process {
    let process = outcome.process;
    let views = process.watchers.iter().filter(|watcher| watcher.is_own).map(|watcher| &watcher.gpus);
    tables::Process {
        process: process.id,
        world: Some(process.world.id),
        rank: Some(process.rank()),
        host: process.host,
        pid: Some(process.identity.pid),
        command: Name::new(&process.identity.command.join(" ")),
        start_ns: process.start_ns(),
        end_ns: outcome.counted.finalizing_since_ns.unwrap_or(process.end_ns()),
        ending: match outcome.ended_by() {
            Some(EndedBy::Finalize) => Ending::Finalize,
            Some(EndedBy::Abort { .. }) => Ending::Abort,
            Some(EndedBy::Exit | EndedBy::Command { .. }) => Ending::Exit,
            Some(EndedBy::Signal { .. }) => Ending::Signal,
            None if outcome.running => Ending::Running,
            None => Ending::Unknown,
        },
        clock_error_ns: process.clock.error_ns,
        world_size: Some(process.world.size),
        status: outcome.status().or(outcome.signal()),
        signal: outcome.fatal_signal(),
        died_ns: outcome.death().map(|death| process.clock.at(death.at_ns)),
        died_alone: outcome.death().filter(|_| !outcome.has_exited_at_once()).map(|death| death.is_alone),
        found: outcome.presence.filter(|_| outcome.ended_by().is_none()),
        silent_ns: outcome.running.then_some(outcome.silent_ns),
        gpus_given: job.gpus.offered_to(&process.identity, views.chain([&process.gpus])),
    }
}

/// No rank gets through `MPI_Finalize` before all have called it, so one that did speaks for those whose files are cut.
fn state(outcomes: &[Outcome]) -> JobState {
    let ended_badly = outcomes.iter().any(|outcome| match outcome.ended_by() {
        Some(_) if outcome.fatal_signal().is_some() => true,
        Some(how) => !matches!(how, EndedBy::Finalize | EndedBy::Command { .. }),
        None => !outcome.uses_mpi() || outcome.fatal_signal().is_some(),
    });
    if outcomes.iter().any(|outcome| outcome.running) {
        JobState::Running
    } else if !ended_badly && outcomes.iter().any(Outcome::has_unknown_status) {
        JobState::Unknown
    } else if !ended_badly && outcomes.iter().any(|outcome| outcome.ended_by().is_some()) {
        JobState::Finished
    } else {
        JobState::Killed
    }
}

/// The ranks for which `test` holds, named; `None` if there are none.
fn ranks_where(outcomes: &[Outcome], test: impl Fn(&Outcome) -> bool) -> Option<String> {
    let ranks: Vec<u32> =
        outcomes.iter().filter(|outcome| test(outcome)).map(|outcome| outcome.process.rank()).collect();
    (!ranks.is_empty()).then(|| name_ranks(&ranks))
}

fn endings(outcomes: &[Outcome], state: JobState) -> Vec<String> {
    let mut warnings = Vec::new();
    if state == JobState::Running {
        warnings.push("The job is still running: this covers what it has written so far.".into());
    }
    warnings.extend(if outcomes[0].uses_mpi() {
        endings_of_ranks(outcomes, state)
    } else {
        endings_of_tasks(outcomes)
    });
    warnings
}

fn endings_of_tasks(outcomes: &[Outcome]) -> Vec<String> {
    let by_number = |number: &dyn Fn(&Outcome) -> Option<i32>, what: &str| -> Vec<String> {
        let numbers: BTreeSet<i32> = outcomes.iter().filter_map(number).filter(|&number| number != 0).collect();
        let sentence = |found| {
            Some(format!("On {}, the command {what} {found}.", ranks_where(outcomes, |it| number(it) == Some(found))?))
        };
        numbers.into_iter().filter_map(sentence).collect()
    };
    let silent = ranks_where(outcomes, |outcome| outcome.is_silent()).map(|ranks| {
        format!("Killed, or cut off from the disk: {ranks} stopped writing. Up to two seconds before that are missing.")
    });
    let unexplained = ranks_where(outcomes, |outcome| outcome.has_unknown_status()).map(|ranks| {
        format!("On {ranks}, the command has ended, but its parent took away whether it exited or was killed.")
    });
    let failed = by_number(&|outcome| outcome.status(), "exited with status");
    failed
        .into_iter()
        .chain(by_number(&|outcome| outcome.signal(), "was ended by signal"))
        .chain(by_number(&|outcome| outcome.signal_of_program(), "ran a program that was ended by signal"))
        .chain(silent)
        .chain(unexplained)
        .collect()
}

fn endings_of_ranks(outcomes: &[Outcome], state: JobState) -> Vec<String> {
    let mut warnings = Vec::new();
    let abort_code =
        |outcome: &Outcome| if let Some(EndedBy::Abort { code }) = outcome.ended_by() { Some(code) } else { None };
    if let Some((ranks, code)) =
        ranks_where(outcomes, |it| abort_code(it).is_some()).zip(outcomes.iter().find_map(abort_code))
    {
        warnings.push(format!("The job was aborted: {ranks} called MPI_Abort with code {code}."));
    }
    let exited = ranks_where(outcomes, |outcome| outcome.ended_by() == Some(EndedBy::Exit));
    warnings.extend(exited.map(|ranks| format!("MPI_Finalize was never called: {ranks} exited without it.")));
    let at_once = ranks_where(outcomes, |outcome| outcome.has_exited_at_once());
    warnings.extend(
        at_once.map(|ranks| format!("Up to two seconds before the exit of {ranks} are missing, as after any _exit.")),
    );
    warnings.extend(ranks_where(outcomes, |outcome| outcome.is_silent()).map(|ranks| match state {
        JobState::Finished => format!("Truncated: the recording of {ranks} stops before the job did, so its totals are too low."),
        _ => format!("Killed, or cut off from the disk: {ranks} stopped writing before the end of MPI_Finalize. Up to two seconds before that are missing."),
    }));
    let in_init = ranks_where(outcomes, |outcome| outcome.process.start_ns().is_none());
    warnings.extend(in_init.map(|ranks| format!("The recording of {ranks} ends inside MPI_Init.")));
    let lag_ns = |outcome: &Outcome| {
        outcome.process.start_ns().map_or(0, |_| outcome.process.end_ns() - outcome.counted.traffic_until_ns)
    };
    if let Some(lag_ns) = outcomes.iter().map(lag_ns).max().filter(|&lag_ns| lag_ns > STALE_PAIRS_NS) {
        warnings.push(format!(
            "The counters of pairs and message sizes stop up to {:.0} s before the others.",
            lag_ns as f64 / 1e9
        ));
    }
    warnings
}

fn damage(outcomes: &[Outcome]) -> impl Iterator<Item = String> {
    // The last frame of a running job may just be on its way.
    let cut = ranks_where(outcomes, |outcome| outcome.process.damage.truncated && !outcome.running);
    let corrupt = ranks_where(outcomes, |outcome| outcome.damaged_bytes > 0);
    let cut =
        cut.map(|ranks| format!("Truncated: the file of {ranks} ends in the middle of a frame, which is left out."));
    cut.into_iter().chain(corrupt.map(|ranks| {
        format!("Corrupt: the file of {ranks} has damaged frames. They are left out, so totals may be too low.")
    }))
}

fn losses(outcomes: &[Outcome]) -> impl Iterator<Item = String> {
    type Field = fn(&Losses) -> Option<u64>;
    let kinds: [(Field, &str); 6] = [
        (
            |it| it.dropped_events,
            "single calls or parts of them came faster than they could be written. The counters still include them",
        ),
        (
            |it| it.forgotten_requests,
            "requests were forgotten, because too many were outstanding. What they received is not counted",
        ),
        (
            |it| it.requests_without_detail,
            "requests ended after too many others had begun. They are counted, but waiting for them may show as \
             transfer and the blame may be wrong; PERFMPI_DETAIL=all keeps more",
        ),
        (
            |it| it.unattributed_messages,
            "messages are in no pair: their peer is in another world, or their communicator was not tracked",
        ),
        (
            |it| it.dropped_annotations,
            "regions or values were dropped, past the limits of 1,024 names (16,384 in a notebook) and 64 levels",
        ),
        (
            |it| it.incomplete_stacks,
            "Python stacks lost frames, past the limits on depth and on distinct frames. Findings may lack lines or callers",
        ),
    ];
    kinds.into_iter().filter_map(|(field, what)| {
        let count = |outcome: &Outcome| field(&outcome.counted.losses).unwrap_or(0);
        let ranks = ranks_where(outcomes, |outcome| count(outcome) > 0)?;
        Some(format!("On {ranks}, {} {what}.", outcomes.iter().map(count).sum::<u64>()))
    })
}

fn notes(outcomes: &[Outcome]) -> impl Iterator<Item = String> {
    let notes: BTreeSet<&String> = outcomes.iter().flat_map(|outcome| &outcome.process.notes).collect();
    notes.into_iter().filter_map(|note| {
        Some(format!("Noted by {}: {note}", ranks_where(outcomes, |outcome| outcome.process.notes.contains(note))?))
    })
}

fn other_worlds(main: &[Outcome], others: &[Outcome]) -> Option<String> {
    let (worlds, processes) = (others.last()?.process.world.id, others.len());
    let launched = main[0].process.identity.launched_as.map_or(1, |(_, size)| size);
    let hint = match main[0].process.world.size == 1 && launched > 1 {
        _ if !others[0].uses_mpi() => " Each is a further process with annotations of its own.",
        true => " Each rank found itself alone: the launcher and the MPI library are probably from different MPIs.",
        false => "",
    };
    let unfinished = others.iter().filter(|outcome| outcome.is_silent() || outcome.damaged_bytes > 0).count();
    let partial = if unfinished > 0 {
        format!(" {unfinished} of them were killed or have damaged files.")
    } else {
        String::new()
    };
    let (es, worlds) = (if processes == 1 { "" } else { "es" }, plural(worlds as usize, "other world"));
    Some(format!(
        "The job has {processes} more process{es} in {worlds}.{partial} A report covers one; \
         `perfreport --world 1` shows the next.{hint}"
    ))
}
