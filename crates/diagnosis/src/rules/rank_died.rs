//! A rank ended before the others: it crashed, was killed, aborted or exited.
//!
//! Use `perfmpi run` to get this finding. With a plain `LD_PRELOAD`, it is often only [`killed`](killed.md). `where`
//! can be a second old. For a Python exception, the line is in the traceback.
//!
//! ## What to do
//!
//! Read that rank's last output. In training, a rank also ends early if it has fewer batches than the others. Look in the host's log (`dmesg`) for the out-of-memory killer, above all if the report also
//! has [`memory_growth`](memory_growth.md).
//!
//! ## How it is detected
//!
//! Under `perfmpi run`, a process beside each rank records how and when the rank ended. So the first rank to die is named, also after SIGKILL,
//! and also in a command without MPI. In a job that uses Gloo or NCCL, a rank has died too if it exits with an error, as after an exception.
//! But if a collective of Gloo's had failed on it, the finding names the rank that had ended before, or is a `hang`.
//! If the launcher stops that other rank before its end is written, the finding only says that a collective had failed.
//! When all ranks raise an exception, the launcher often stops some before they exit. The summary names those too,
//! and those that wrote no data after the error.
//!
//! With a bare `LD_PRELOAD`, the rank is named if it called `MPI_Abort`, exited without `MPI_Finalize`, or stopped writing while others
//! waited for it or went on for 2.5 s. Most launchers kill the other ranks sooner than that. The finding is then `killed`.
//!
//! `where` is the rank's last sample, which can be a second old.

use perfmpi_analysis::axis;
use perfmpi_analysis::final_state::{FinalState, LastSeen};
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{Ending, tables};
use perfmpi_units::signal_name;

use super::hang;
use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::evidence::{blocked, failed_collective, location};
use crate::finding::{Finding, Severity};
use crate::phrases::{capitalised, moment};
use crate::rule::Rule;
use crate::run::{Run, is_among};

pub static CAUSE: Cause =
    Cause { is_ending: true, ..Cause::new("rank_died", EvidencePlot::new("wait", Measure::Mean)) };

pub const RULES: &[Rule] = &[Rule::Ending(find)];

/// A rank that is left waiting this long, and for so many steps, has outlived its partner.
const ABANDONED_S: f64 = 0.1;
const ABANDONED_STEPS: f64 = 4.0;

/// A launcher that kills the other ranks one by one takes at least this long to begin.
const CLEAN_UP_NS: i64 = 50_000_000;

/// Ranks that abort or exit within this time of the first did not do so because of it.
const QUIT_TOGETHER_NS: i64 = 100_000_000;

const FAILED_COLLECTIVE: &str =
    "A collective had failed on that rank, so the cause may be another rank or the network.";

const SIGTERM: i32 = 15;

/// SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV. Nobody sends these: the program has crashed.
const FAULT_SIGNALS: [i32; 5] = [4, 6, 7, 8, 11];

fn process<'a>(run: &'a Run, rank: Rank) -> &'a tables::Process {
    &run.job.members[rank].process
}

fn has_quit(process: &tables::Process) -> bool {
    matches!(process.ending, Ending::Abort | Ending::Exit)
}

/// The data of a rank that calls `_exit` ends earlier than the rank.
fn quit_ns(process: &tables::Process) -> i64 {
    process.died_ns.unwrap_or(process.end_ns)
}

fn has_crashed(process: &tables::Process) -> bool {
    process.signal.is_some_and(|signal| FAULT_SIGNALS.contains(&signal))
}

fn find(run: &Run, state: &FinalState) -> Option<Finding> {
    let mut dead = first_to_fail(run).unwrap_or_else(|| seen_to_die(run));
    if dead.is_empty() && run.job.uses_mpi {
        dead = first_to_quit(run).unwrap_or_else(|| first_to_go_silent(run, state));
    }
    let (victims, others): (Vec<Rank>, Vec<Rank>) =
        dead.iter().partition(|&&rank| failed_collective::is_victim(run, state, rank));
    if !others.is_empty() {
        dead = others;
    } else if let Some(&victim) = victims.first()
        && let Some(finding) = left_early(run, state, victim).or_else(|| hang::until_timeout(run, state, victim))
    {
        return Some(finding);
    }
    let first = *dead.iter().min_by_key(|&&rank| state.ranks[rank].end_ns)?;
    let may_have_raised = process(run, first).signal.is_none_or(|signal| signal == failed_collective::SIGABRT);
    let (doubtful, mut left_waiting): (Vec<Rank>, Vec<Rank>) = run
        .ranks()
        .filter(|&rank| !is_among(rank, &dead))
        .partition(|&rank| may_have_raised && may_have_raised_too(run, state, rank, first));
    left_waiting.retain(|&rank| state.ranks[rank].blocked.is_some());
    let aborts = |call: &tables::CallSample| f64::from(call.function.0 == "MPI_Abort");
    let aborted_at = location::most_called(run, &dead, (i64::MIN, i64::MAX), None, aborts);
    let mut claim = claim(run, &dead, process(run, first))
        .at(aborted_at.or_else(|| Some(state.place(first)?.0)))
        .with(state.ranks[first].has_failed_collective().then(|| FAILED_COLLECTIVE.into()))
        .with(blocked::who_is_where(run, state, &dead, &blocked::groups(state, &left_waiting)));
    if !doubtful.is_empty() {
        claim.summary +=
            &format!(" {} stopped, and may have had the same error.", run.subject(&doubtful, ["was", "were"]));
    }
    let at_ns = time_of_death(run, state, first, &left_waiting);
    let what = if run.are_all(&dead) { "failed" } else { "lost a rank" };
    let headline = format!("The job {what} at {}.", moment(at_ns));
    Some(blocked::lost_since(run, claim.finding(run, Severity::Critical, headline), at_ns))
}

/// Python takes a second to shut down. A rank that is stopped meanwhile has no status that tells an exception from a normal end.
fn may_have_raised_too(run: &Run, state: &FinalState, rank: Rank, first: Rank) -> bool {
    let seen = &state.ranks[rank];
    if process(run, rank).status == Some(0) || seen.has_failed_collective() {
        return false;
    }
    match seen.left_python_ns {
        // Later, it may only have obeyed the launcher's SIGTERM.
        Some(left_ns) => left_ns < quit_ns(process(run, first)) && seen.blocked.is_none(),
        // The signal takes the rank's last second of data with it, which may be all since the error.
        None => seen.in_python_ns < state.ranks[first].left_python_ns,
    }
}

fn left_early(run: &Run, state: &FinalState, victim: Rank) -> Option<Finding> {
    let left_ns =
        |rank| failed_collective::left_ns(run, state, rank).filter(|&at_ns| at_ns < process(run, victim).end_ns);
    let mut gone = failed_collective::absent(state, victim);
    gone.retain(|&rank| left_ns(rank).is_some());
    let (at_ns, first) = gone.iter().filter_map(|&rank| Some((left_ns(rank)?, rank))).min()?;
    let summary = format!("{} ended early, so the others' next collective failed.", capitalised(&run.name(&gone)));
    let advice =
        "Look for an exception in that rank's output. If there is none, it may have had fewer batches than the others.";
    let claim = Claim::new(&CAUSE, &gone, summary, advice)
        .at(state.place(first).map(|(place, _)| place))
        .with(blocked::who_is_where(run, state, &gone, &[]));
    let headline = format!("The job lost a rank at {}.", moment(at_ns));
    Some(blocked::lost_since(run, claim.finding(run, Severity::Critical, headline), at_ns))
}

/// Without MPI: those that exited with an error before any rank was signalled. The others then fail on the lost connection.
fn first_to_fail(run: &Run) -> Option<Vec<Rank>> {
    let has_failed = |process: &tables::Process| process.signal.is_none() && process.status.is_some_and(|it| it != 0);
    let ended_ns = |rank| quit_ns(process(run, rank));
    let mut failed = run.ranks_where(|rank| has_failed(process(run, rank)));
    let first_ns = failed.iter().map(|&rank| ended_ns(rank)).min()?;
    let was_signalled_before = |rank| process(run, rank).signal.is_some() && ended_ns(rank) < first_ns;
    failed.retain(|&rank| ended_ns(rank) <= first_ns + QUIT_TOGETHER_NS);
    (!run.job.uses_mpi && !run.ranks().any(was_signalled_before)).then_some(failed)
}

/// Those that their watchers saw die on their own, and not by the launcher's clean-up after another.
fn seen_to_die(run: &Run) -> Vec<Rank> {
    let died_ns = |rank| process(run, rank).died_ns.unwrap_or(i64::MAX);
    let mut dead = run.ranks_where(|rank| process(run, rank).died_alone == Some(true));
    let Some(first_ns) = dead.iter().map(|&rank| died_ns(rank)).min() else { return Vec::new() };
    let ended_the_job_before = |rank| {
        let process = process(run, rank);
        let was_signalled_with_job = process.died_alone == Some(false) && died_ns(rank) < first_ns;
        was_signalled_with_job || (run.job.uses_mpi && has_quit(process) && quit_ns(process) < first_ns)
    };
    if run.ranks().any(ended_the_job_before) {
        return Vec::new();
    }
    let wave_end_ns = end_of_first_wave(dead.iter().map(|&rank| died_ns(rank)).collect());
    // Launchers clean up with SIGKILL, or by process group. So SIGTERM for each rank is the scheduler's, however slowly it comes.
    let is_cancelled = run.are_all(&dead)
        && dead
            .iter()
            .all(|&rank| process(run, rank).signal == Some(SIGTERM) && died_ns(rank) - first_ns < blocked::TOGETHER_NS);
    dead.retain(|&rank| !is_cancelled && died_ns(rank) <= wave_end_ns);
    if dead.iter().any(|&rank| has_crashed(process(run, rank))) || run.are_all(&dead) {
        dead.retain(|&rank| has_crashed(process(run, rank)));
    }
    dead
}

/// On a busy node, the deaths from one signal to the whole job are spread out, but follow each other closely.
fn end_of_first_wave(mut times_ns: Vec<i64>) -> i64 {
    times_ns.sort_unstable();
    let gap = times_ns.windows(2).find(|pair| pair[1] - pair[0] >= CLEAN_UP_NS);
    gap.map_or(i64::MAX, |pair| pair[0])
}

/// `None` if no rank aborted or exited.
fn first_to_quit(run: &Run) -> Option<Vec<Rank>> {
    let mut quit = run.ranks_where(|rank| has_quit(process(run, rank)));
    let first_ns = quit.iter().map(|&rank| quit_ns(process(run, rank))).min()?;
    // A program that never calls MPI_Finalize ends like this on every rank.
    if run.ranks().all(|rank| process(run, rank).ending == Ending::Exit) {
        return Some(Vec::new());
    }
    quit.retain(|&rank| quit_ns(process(run, rank)) <= first_ns + QUIT_TOGETHER_NS);
    Some(quit)
}

fn first_to_go_silent(run: &Run, state: &FinalState) -> Vec<Rank> {
    let timeout_s = ABANDONED_S.max(ABANDONED_STEPS * blocked::median_step_s(run));
    let waited_s = |seen: &LastSeen| seen.blocked.map_or(0.0, |call| axis::seconds(seen.end_ns - call.since_ns));
    let abandoned = run.ranks_where(|rank| waited_s(&state.ranks[rank]) >= timeout_s);
    let abandoned_ns = first_blocked_ns(state, &abandoned).map(|since_ns| since_ns + (timeout_s * 1e9) as i64);
    let last_ns = state.ranks.iter().map(|seen| seen.end_ns).max().unwrap_or(0);
    let is_anyone_running = run.ranks().any(|rank| process(run, rank).ending == Ending::Running);
    let stopped_first = |rank: Rank| {
        let end_ns = state.ranks[rank].end_ns;
        let never_saw_it = abandoned_ns.is_some_and(|at_ns| end_ns < at_ns) && !is_among(rank, &abandoned);
        is_anyone_running || end_ns + blocked::TOGETHER_NS < last_ns || never_saw_it
    };
    let mut dead = run.ranks_where(|rank| process(run, rank).ending == Ending::Unknown && stopped_first(rank));

    // Some may have been killed for the first one's death before they wrote again. Those are not waited for.
    let awaited: Vec<Rank> =
        blocked::groups(state, &abandoned).iter().flat_map(|group| state.awaited(group[0])).collect();
    if dead.iter().any(|rank| awaited.contains(rank)) {
        dead.retain(|rank| awaited.contains(rank));
    }
    dead
}

fn first_blocked_ns(state: &FinalState, ranks: &[Rank]) -> Option<i64> {
    ranks.iter().filter_map(|&rank| Some(state.ranks[rank].blocked?.since_ns)).min()
}

/// A rank that nobody saw die lived from its last write until the others began to wait.
fn time_of_death(run: &Run, state: &FinalState, rank: Rank, left_waiting: &[Rank]) -> i64 {
    let process = process(run, rank);
    let last_ns = state.ranks[rank].end_ns;
    let left_ns = first_blocked_ns(state, left_waiting).filter(|_| process.ending == Ending::Unknown);
    let died_ns = state.ranks[rank].python_ended_ns().or(process.died_ns);
    died_ns.unwrap_or(left_ns.map_or(last_ns, |left_ns| left_ns.clamp(last_ns, last_ns + blocked::TOGETHER_NS)))
}

fn claim(run: &Run, dead: &[Rank], first: &tables::Process) -> Claim {
    let name = capitalised(&run.name(dead));
    let host = first.host;
    let (summary, advice) = match (first.signal, first.ending, first.status) {
        (Some(signal), ..) => (
            format!("{} ended by {}, on {host}.", run.subject(dead, ["was", "were"]), signal_name(signal)),
            if signal == failed_collective::SIGABRT && !run.job.uses_mpi {
                "Read that rank's last output. PyTorch may abort like this after an exception, which other ranks may have too."
            } else if has_crashed(first) {
                "That is a crash. Read that rank's last output, or its core file."
            } else {
                "Look for the out-of-memory killer in the host's log (dmesg), and for whoever else may have sent it."
            },
        ),
        (None, Ending::Abort, _) => (format!("{name} called MPI_Abort."), "Read that rank's last output."),
        (None, Ending::Exit, Some(status)) => {
            (format!("{name} exited with status {status}."), "Look for an exception in that rank's output.")
        }
        (None, Ending::Exit, None) => (
            format!("{name} exited without MPI_Finalize."),
            "Read that rank's last output, and look for a call of exit.",
        ),
        (None, ..) => (
            format!("{name} stopped writing first, on {host}, and did not record its end."),
            "Look for a crash in that rank's output, and for the out-of-memory killer in the host's log (dmesg).",
        ),
    };
    Claim::new(&CAUSE, dead, summary, advice)
}

#[cfg(test)]
mod tests {
    use perfmpi_dataset::JobState;

    use crate::testing::{SECOND, TestRun};

    /// Each rank dies alone, by this signal and at this millisecond.
    fn causes(deaths: &[(i32, i64)]) -> Vec<String> {
        let mut run = TestRun::unfinished(deaths.len() as u32, JobState::Killed);
        for (rank, &(signal, at_ms)) in (0..).zip(deaths) {
            let process = run.process(rank);
            process.signal = Some(signal);
            process.died_ns = Some(40 * SECOND + at_ms * 1_000_000);
            process.died_alone = Some(true);
        }
        run.causes()
    }

    /// Rank 1 leaves Python at 37 s, and exits with an error at 39 s. Then the launcher stops rank 0.
    fn is_doubtful(last_in_python_s: i64, next_sample_s: Option<i64>) -> bool {
        let mut run = TestRun::unfinished(2, JobState::Killed);
        run.job.uses_mpi = false;
        run.in_python(0, last_in_python_s, next_sample_s).process(0).signal = Some(15);
        let failed = run.in_python(1, 36, Some(37)).process(1);
        failed.status = Some(1);
        failed.end_ns = 39 * SECOND;
        run.findings()[0].summary.contains("Rank 0 was stopped, and may have had the same error.")
    }

    #[test]
    fn a_rank_may_have_had_the_same_error_unless_it_was_seen_to_go_on() {
        assert!(is_doubtful(36, Some(37)));
        assert!(is_doubtful(36, None));
        assert!(!is_doubtful(38, None));
        assert!(!is_doubtful(39, Some(40)));
    }

    #[test]
    fn the_rank_that_dies_before_the_clean_up_is_named() {
        assert_eq!(causes(&[(9, 300), (9, 0), (9, 301)]), ["rank_died on [1]"]);
    }

    #[test]
    fn no_rank_is_blamed_for_a_cancellation_on_a_busy_node() {
        assert_eq!(causes(&[(9, 62), (9, 45), (9, 60), (9, 0)]), ["killed on []"]);
        assert_eq!(causes(&[(15, 0), (15, 400), (15, 900)]), ["killed on []"]);
        assert_eq!(causes(&[(15, 0), (9, 400), (9, 401)]), ["rank_died on [0]"]);
    }

    #[test]
    fn of_ranks_that_die_together_only_one_that_crashed_is_named() {
        assert_eq!(causes(&[(9, 0), (9, 1), (11, 2)]), ["rank_died on [2]"]);
        assert_eq!(causes(&[(9, 0), (9, 1), (9, 2)]), ["killed on []"]);
    }
}
