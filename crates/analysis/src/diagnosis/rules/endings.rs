//! Jobs that hang, lose a rank, or never were one job.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::ranges::name_ranks;
use perfmpi_dataset::tables::{CallSample, Process};
use perfmpi_dataset::{CallClass, Ending, Name, ThreadState};

use crate::axis::seconds as in_seconds;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::code;
use crate::diagnosis::last_seen::{LastSeen, Standstill};
use crate::diagnosis::run::{Run, capitalised};
use crate::report::{Cause, Finding, Severity};
use crate::units::{plural, seconds, signal_name};

/// A standstill is a hang once it has lasted this long, twice the longest step or pause before it, and either so many
/// steps or the last time.
const SHORTEST_HANG_S: f64 = 2.0;
const HANG_STEPS: f64 = 10.0;
const ENOUGH_FOR_STEPS_S: f64 = 10.0;

/// Ranks that are killed together stop writing within this time of each other.
const TOGETHER_NS: i64 = 2_500_000_000;

/// A rank that is left waiting this long, and for so many steps, has outlived its partner.
const ABANDONED_S: f64 = 0.1;
const ABANDONED_STEPS: f64 = 4.0;

/// A launcher that kills the other ranks one by one takes at least this long to begin.
const CLEAN_UP_NS: i64 = 50_000_000;

/// SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
const FAULT_SIGNALS: [i32; 5] = [4, 6, 7, 8, 11];

const MOST_GROUPS: usize = 5;

pub fn find(run: &Run, standstill: &Standstill) -> Result<Option<Finding>> {
    let hang = run.scope.uses_mpi().then(|| hang(run, standstill)).flatten();
    let death = rank_died(run, standstill)?;
    // A rank that dies leaves the others hanging, and a job that hangs is killed.
    let has_hung_before =
        |hang: &Finding, death: &Finding| hang.onset_s.map(|at_s| at_s + in_seconds(TOGETHER_NS)) < death.onset_s;
    Ok(match (hang, death) {
        (Some(hang), Some(death)) if has_hung_before(&hang, &death) => Some(hang),
        (hang, death) => death.or(hang),
    })
}

fn step_s(run: &Run) -> f64 {
    run.progress.steps.median_s.unwrap_or(0.0)
}

fn hang(run: &Run, standstill: &Standstill) -> Option<Finding> {
    let ranks = &standstill.ranks;
    let stopped_ns =
        |rank: &LastSeen| rank.blocked.map_or(rank.active_ns, |call| call.since_ns.max(rank.active_ns - TOGETHER_NS));
    let pause_s = 2.0 * in_seconds(ranks.iter().map(|rank| rank.longest_pause_ns).max().unwrap_or(0));
    let steps_s = (HANG_STEPS * step_s(run)).min(ENOUGH_FOR_STEPS_S).max(2.0 * step_s(run));
    let patience_s = SHORTEST_HANG_S.max(steps_s).max(pause_s);
    let waited_s = |rank: &LastSeen| rank.blocked.map_or(0.0, |_| in_seconds(rank.end_ns - stopped_ns(rank)));
    // The others get stuck within a step or two of the first.
    let has_hung = ranks.iter().any(|rank| waited_s(rank) >= patience_s);
    let least_s = (patience_s - 2.0 * step_s(run)).max(patience_s / 2.0);
    let is_stuck = |rank: &LastSeen| has_hung && waited_s(rank) >= least_s;
    let stuck = run.rows_where(|row| is_stuck(&ranks[row]));
    let end_ns = ranks.iter().map(|rank| rank.end_ns).max().unwrap_or(0);
    // An idle worker waits as long as it likes while the rest of the job goes on.
    let goes_on = ranks.iter().any(|rank| {
        in_seconds(end_ns - rank.active_ns) < SHORTEST_HANG_S / 2.0 && rank.blocked.is_none_or(|_| !is_stuck(rank))
    });
    let in_collective = stuck.iter().any(|&row| ranks[row].blocked.is_some_and(|call| call.collective.is_some()));
    if stuck.is_empty()
        || goes_on && !(in_collective && in_seconds(end_ns - stopped_ns(&ranks[stuck[0]])) > 10.0 * patience_s)
    {
        return None;
    }
    let groups = groups(standstill, &stuck);
    let (rows, summary, advice) = culprits(run, standstill, &groups);
    let mut claim = Claim::new(Cause::Hang, &rows, summary, advice);
    for &row in rows.iter().filter(|&&row| !ranks[row].is_finalizing).take(1).chain(&stuck[..1]) {
        claim.place = claim.place.or(standstill.place(row).map(|(place, _)| place));
    }
    let since_ns = stuck.iter().map(|&row| stopped_ns(&ranks[row])).max().unwrap_or(0);
    let headline = format!(
        "The job has hung since {}, for {}.",
        seconds(in_seconds(since_ns.max(0))),
        seconds(in_seconds(end_ns - since_ns))
    );
    let is_running = |row: usize| run.scope.members[row].process.ending == Ending::Running;
    if rows.iter().any(|&row| ranks[row].blocked.is_none() && !ranks[row].is_finalizing && is_running(row)) {
        claim.advice += " A first, long checkpoint looks the same until it ends.";
    }
    let finding = claim.with(who_is_where(run, standstill, &rows, &groups)).finding(run, Severity::Critical, headline);
    Some(dated(run, finding, since_ns))
}

fn dated(run: &Run, finding: Finding, since_ns: i64) -> Finding {
    let lost = Some(in_seconds(run.scope.axis.span.1 - since_ns) / run.duration_s()).filter(|lost| lost.is_finite());
    Finding {
        onset_s: Some(in_seconds(since_ns.max(0))),
        lost_fraction: lost.map(|lost| lost.clamp(0.0, 1.0)),
        ..finding
    }
}

/// Rows that are in the same collective, or in the same function with the same peer and tag. The largest comes first.
fn groups(standstill: &Standstill, rows: &[usize]) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (row, call) in rows.iter().filter_map(|&row| Some((row, standstill.ranks[row].blocked?))) {
        groups.entry((call.function, call.collective, call.peer, call.tag)).or_default().push(row);
    }
    let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), group[0]));
    groups
}

fn function_of(standstill: &Standstill, row: usize) -> Name {
    standstill.ranks[row].blocked.map_or(Name("MPI"), |call| call.function)
}

fn culprits(run: &Run, standstill: &Standstill, groups: &[Vec<usize>]) -> (Vec<usize>, String, &'static str) {
    let (ranks, largest) = (&standstill.ranks, &groups[0]);
    let awaited: Vec<Vec<usize>> = groups.iter().map(|group| standstill.awaited(group[0])).collect();
    let is_stuck = |row: usize| groups.iter().any(|group| group.binary_search(&row).is_ok());
    let is_awaited = |row: usize| awaited.iter().any(|rows| rows.contains(&row));
    let named = run.rows_where(|row| !is_stuck(row) && is_awaited(row));
    let absent = if named.is_empty() && awaited.iter().any(Vec::is_empty) {
        run.rows_where(|row| !is_stuck(row))
    } else {
        named
    };
    let waiting = format!("{} in {}", run.name(largest), function_of(standstill, largest[0]));
    if !absent.is_empty() {
        return match absent.iter().all(|&row| ranks[row].is_finalizing || run.scope.members[row].has_left()) {
            true => (
                absent.clone(),
                format!("{} gone on to MPI_Finalize, leaving {waiting}.", run.subject(&absent, ["has", "have"])),
                "Look in that rank's output for an exception or an early return. With `python -m mpi4py script.py`, an exception ends the whole job.",
            ),
            false => (
                absent.clone(),
                format!("{} never arrived, leaving {waiting}.", capital_name(run, &absent)),
                "Find what holds that rank there: an endless loop, a lock, a loader or a file system.",
            ),
        };
    }
    let ranks_missing = run.scope.ranks_missing();
    if awaited.iter().all(Vec::is_empty) && !ranks_missing.is_empty() {
        let missing = name_ranks(&ranks_missing);
        return (
            Vec::new(),
            format!("No recording exists of {missing}, which may have left {waiting}."),
            "Check that those ranks started, and are alive.",
        );
    }
    // Leave out those who only wait behind the circle.
    let mut circle: Vec<usize> = (0..groups.len()).collect();
    let is_needed = |circle: &[usize], group: usize| {
        circle
            .iter()
            .any(|&other| awaited[other].is_empty() || awaited[other].iter().any(|row| groups[group].contains(row)))
    };
    while let Some(at) = circle.iter().position(|&group| !is_needed(&circle, group)).filter(|_| circle.len() > 1) {
        circle.remove(at);
    }
    let (first, rest) = (&groups[circle[0]], &circle[1..]);
    let rows_of = |circle: &[usize]| run.rows_where(|row| circle.iter().any(|&group| groups[group].contains(&row)));
    let is_collective = |row: usize| ranks[row].blocked.is_some_and(|call| call.collective.is_some());
    if is_collective(first[0]) && rest.first().is_some_and(|&next| groups[next].len() < first.len()) {
        let (odd, usual) = (rows_of(rest), function_of(standstill, first[0]));
        let summary = format!(
            "{} in {}, but {} in {usual}.",
            run.subject(&odd, ["is", "are"]),
            function_of(standstill, odd[0]),
            run.name(first)
        );
        return (
            odd,
            summary,
            "Every member must make the same collectives in the same order. Look for a branch that only some ranks take.",
        );
    }
    let mut rows = rows_of(&circle);
    rows.retain(|row| circle.iter().any(|&group| awaited[group].is_empty() || awaited[group].contains(row)));
    let mut functions: Vec<&str> = circle.iter().map(|&group| function_of(standstill, groups[group][0]).0).collect();
    functions.sort_unstable();
    functions.dedup();
    let summary = format!("{} for each other, in {}.", run.subject(&rows, ["waits", "wait"]), functions.join(" and "));
    (
        rows,
        summary,
        "Check that every receive has a send with its tag, and that ranks agree on the order of calls. Use MPI_Sendrecv or nonblocking calls for exchanges.",
    )
}

fn capital_name(run: &Run, rows: &[usize]) -> String {
    capitalised(&run.name(rows))
}

fn who_is_where(run: &Run, standstill: &Standstill, culprits: &[usize], groups: &[Vec<usize>]) -> Vec<String> {
    let at = |row| {
        let say = |(place, is_past)| format!(" {} {place}", if is_past { "after the call at" } else { "at" });
        standstill.place(row).map(say).unwrap_or_default()
    };
    let mut sentences = Vec::new();
    for &row in culprits.iter().filter(|row| !groups.iter().any(|group| group.contains(row))).take(MOST_GROUPS) {
        let (rank, name) = (&standstill.ranks[row], capital_name(run, &[row]));
        let doing = match standstill.state(row) {
            Some(ThreadState::Asleep) => "asleep ",
            Some(ThreadState::File) => "blocked on a file ",
            Some(ThreadState::PageFault) => "in a page fault ",
            _ => "",
        };
        sentences.push(match rank.is_finalizing {
            true => format!(
                "{name} has been in MPI_Finalize since {}.",
                seconds(in_seconds(run.scope.members[row].life.1.max(0)))
            ),
            false => {
                let inside = rank.blocked.map_or(format!("{doing}outside MPI"), |call| format!("in {}", call.function));
                format!(
                    "{name} last wrote at {}, when it was {inside}{}.",
                    seconds(in_seconds(rank.end_ns.max(0))),
                    at(row)
                )
            }
        });
    }
    for group in groups.iter().take(MOST_GROUPS) {
        let Some(call) = standstill.ranks[group[0]].blocked else { continue };
        let awaited = Some(standstill.awaited(group[0])).filter(|rows| !rows.is_empty());
        let whom = awaited.map(|rows| format!(", waiting for {}", run.name(&rows))).unwrap_or_default();
        let tag = call.tag.map(|tag| format!(", over a message with the tag {tag}")).unwrap_or_default();
        let (subject, since) = (run.subject(group, ["has", "have"]), seconds(in_seconds(call.since_ns.max(0))));
        sentences.push(format!("{subject} been in {}{} since {since}{whom}{tag}.", call.function, at(group[0])));
    }
    sentences.extend(
        groups
            .len()
            .checked_sub(MOST_GROUPS + 1)
            .map(|more| format!("There are {} of waiting ranks.", plural(more + 1, "more group"))),
    );
    sentences
}

/// The data of a rank that calls `_exit` ends earlier than the rank.
fn quit_ns(run: &Run, row: usize) -> i64 {
    let process = &run.scope.members[row].process;
    process.died_ns.unwrap_or(process.end_ns)
}

/// Those that were seen to die on their own, and not by the launcher's clean-up after another.
fn witnessed_rows(run: &Run) -> Vec<usize> {
    let process = |row: usize| &run.scope.members[row].process;
    let died_ns = |row: usize| process(row).died_ns.unwrap_or(i64::MAX);
    let alone = run.rows_where(|row| process(row).died_alone == Some(true));
    let Some(first_ns) = alone.iter().map(|&row| died_ns(row)).min() else { return Vec::new() };
    // Nobody sends these: the program has crashed.
    let has_crashed = |&row: &usize| process(row).signal.is_some_and(|signal| FAULT_SIGNALS.contains(&signal));
    let is_first = |&row: &usize| died_ns(row) - first_ns < CLEAN_UP_NS;
    let first: Vec<usize> = alone.iter().copied().filter(is_first).collect();
    let crashed: Vec<usize> = first.iter().copied().filter(has_crashed).collect();
    let was_job_signalled_before =
        run.rows().any(|row| process(row).died_alone == Some(false) && died_ns(row) < first_ns);
    let has_any_quit_before = run.rows().any(|row| {
        run.scope.uses_mpi()
            && matches!(process(row).ending, Ending::Abort | Ending::Exit)
            && quit_ns(run, row) < first_ns
    });
    match () {
        () if was_job_signalled_before || has_any_quit_before => Vec::new(),
        () if !crashed.is_empty() => crashed,
        () if first.len() == run.scope.members.len() => Vec::new(),
        () => first,
    }
}

/// Those that ended before the others, by their own files.
fn dead_rows(run: &Run, standstill: &Standstill) -> Vec<usize> {
    let (ranks, ending) = (&standstill.ranks, |row: usize| run.scope.members[row].process.ending);
    let quit = run.rows_where(|row| matches!(ending(row), Ending::Abort | Ending::Exit));
    if let Some(first_ns) = quit.iter().map(|&row| quit_ns(run, row)).min() {
        // A program that never calls MPI_Finalize ends like this on every rank.
        let is_usual = quit.len() == ranks.len() && quit.iter().all(|&row| ending(row) == Ending::Exit);
        return quit.into_iter().filter(|&row| !is_usual && quit_ns(run, row) <= first_ns + TOGETHER_NS / 25).collect();
    }
    let patience_s = ABANDONED_S.max(ABANDONED_STEPS * step_s(run));
    let waited_s = |rank: &LastSeen| rank.blocked.map_or(0.0, |call| in_seconds(rank.end_ns - call.since_ns));
    let is_abandoned = |row: usize| waited_s(&ranks[row]) >= patience_s;
    let last_ns = ranks.iter().map(|rank| rank.end_ns).max().unwrap_or(0);
    let first_left_ns =
        run.rows().filter(|&row| is_abandoned(row)).filter_map(|row| Some(ranks[row].blocked?.since_ns)).min();
    let is_anyone_running = run.rows().any(|row| ending(row) == Ending::Running);
    let stopped_first = |row: usize| {
        let never_saw_it = first_left_ns
            .is_some_and(|left_ns| ranks[row].end_ns < left_ns + (patience_s * 1e9) as i64 && !is_abandoned(row));
        is_anyone_running || ranks[row].end_ns + TOGETHER_NS < last_ns || never_saw_it
    };
    let mut dead = run.rows_where(|row| ending(row) == Ending::Unknown && stopped_first(row));
    // Some may have been killed for the first one's death before they wrote again. Those are not waited for.
    let awaited: Vec<usize> = groups(standstill, &run.rows_where(is_abandoned))
        .iter()
        .flat_map(|group| standstill.awaited(group[0]))
        .collect();
    if dead.iter().any(|row| awaited.contains(row)) {
        dead.retain(|row| awaited.contains(row));
    }
    dead
}

fn rank_died(run: &Run, standstill: &Standstill) -> Result<Option<Finding>> {
    let mut rows = witnessed_rows(run);
    if rows.is_empty() && run.scope.uses_mpi() {
        rows = dead_rows(run, standstill);
    }
    let Some(&first) = rows.iter().min_by_key(|&&row| standstill.ranks[row].end_ns) else { return Ok(None) };
    let left = run.rows_where(|row| !rows.contains(&row) && standstill.ranks[row].blocked.is_some());
    let (last_ns, ending) = (standstill.ranks[first].end_ns, run.scope.members[first].process.ending);
    let left_ns = left.iter().filter_map(|&row| Some(standstill.ranks[row].blocked?.since_ns)).min();
    let at_ns = left_ns
        .filter(|_| ending == Ending::Unknown)
        .map_or(last_ns, |left_ns| left_ns.clamp(last_ns, last_ns + TOGETHER_NS));
    let (name, Process { host, signal, died_ns, .. }) = (capital_name(run, &rows), run.scope.members[first].process);
    let at_ns = died_ns.unwrap_or(at_ns);
    let (summary, advice) = match (ending, signal) {
        (_, Some(signal)) => (
            format!("{} ended by {}, on {host}.", run.subject(&rows, ["was", "were"]), signal_name(signal)),
            match FAULT_SIGNALS.contains(&signal) {
                true => "That is a crash. Read that rank's last output, or its core file.",
                false => {
                    "Look for the out-of-memory killer in the host's log (dmesg), and for whoever else may have sent it."
                }
            },
        ),
        (Ending::Abort, _) => (format!("{name} called MPI_Abort."), "Read that rank's last output."),
        (Ending::Exit, _) => (
            format!("{name} exited without MPI_Finalize."),
            "Read that rank's last output, and look for a call of exit.",
        ),
        _ => (
            format!("{name} stopped writing first, on {host}, with no call that ends MPI."),
            "Look for a crash in that rank's output, and for the out-of-memory killer in the host's log (dmesg).",
        ),
    };
    let mut claim = Claim::new(Cause::RankDied, &rows, summary, advice).with(who_is_where(
        run,
        standstill,
        &rows,
        &groups(standstill, &left),
    ));
    let aborts = |call: &CallSample| f64::from(call.function.0 == "MPI_Abort");
    let aborted_at = code::most_called(run, &rows, (i64::MIN, i64::MAX), None, aborts)?;
    claim.place = aborted_at.or(standstill.place(first).map(|(place, _)| place));
    let headline = format!("The job lost a rank at {}.", seconds(in_seconds(at_ns.max(0))));
    Ok(Some(dated(run, claim.finding(run, Severity::Critical, headline), at_ns)))
}

/// Programs that spawn also have worlds of one.
pub fn launcher_mismatch(run: &Run) -> Option<Finding> {
    let worlds = &run.scope.worlds;
    let spawns = run.history.functions.keys().any(|&function| run.scope.function(function).class == CallClass::Spawn);
    (run.scope.uses_mpi() && worlds.len() > 1 && worlds.iter().all(|world| world.size == 1) && !spawns && run.scope.world.id == 0).then(|| {
        let summary = format!("Each of the {} processes is rank 0 of a world of its own, and does the whole work alone.", worlds.len());
        let advice = "Start the job with the mpirun of the MPI that the program loads; `perfmpi doctor` shows both. Under Slurm, try srun --mpi=pmix.";
        let library = run.scope.dataset.manifest.facts.get("mpi").map(|mpi| format!("The processes have loaded {mpi}."));
        let claim = Claim::new(Cause::LauncherMismatch, &[0], summary, advice).with(library);
        let finding = claim.finding(run, Severity::Critical, "The launcher and the MPI library do not match.".into());
        Finding { lost_fraction: Some(1.0 - 1.0 / worlds.len() as f64), ..finding }
    })
}
