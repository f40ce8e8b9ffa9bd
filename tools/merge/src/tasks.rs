//! Puts together the files of commands that use no MPI.
//!
//! Such a rank has the file of its watcher, and one of each of its processes that made annotations.

use std::time::{Duration, Instant};

use perfmpi_format::facts;
use perfmpi_format::records::{EndedBy, Ending, Process, Span, World, process_signature};
use rustc_hash::FxHashMap;

use crate::survey::Survey;

/// For a watcher's last write.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn is_of_task(process: &Process) -> bool {
    process.fact(facts::TASK).is_some()
}

pub fn is_of_watcher(process: &Process) -> bool {
    process.fact(facts::WATCHER).is_some()
}

fn is_beside(a: &Process, b: &Process) -> bool {
    (&a.host, &a.clock_id) == (&b.host, &b.clock_id)
}

fn task_of(process: &Process) -> (String, Option<String>) {
    (process.host.clone(), process.fact(facts::TASK).map(str::to_owned))
}

/// For the files of one id, in order of their start: which run each is of. A rank that comes again begins the next.
pub fn runs(processes: &[&Process]) -> Vec<usize> {
    let (mut run, mut ranks, mut of_tasks) = (0, FxHashMap::default(), FxHashMap::default());
    if processes.iter().all(|process| is_of_task(process)) {
        for watcher in processes.iter().filter(|process| is_of_watcher(process)) {
            if ranks.insert(watcher.launched_as, run) == Some(run) {
                run += 1;
                ranks.insert(watcher.launched_as, run);
            }
            of_tasks.insert(task_of(watcher), run);
        }
    }
    processes.iter().map(|process| of_tasks.get(&task_of(process)).copied().unwrap_or(run)).collect()
}

/// A watcher learns of some endings only when the shell does, which may already have started the merge.
/// Returns whether any was waited for.
pub fn wait_for_watchers<'a>(processes: impl Iterator<Item = &'a Process>) -> bool {
    let is_finishing = |process: &Process| {
        let lives = |pid, signature: &str| process_signature(pid).is_some_and(|now| now == signature);
        let watcher = process.fact(facts::WATCHER).and_then(|fact| fact.split_once(' '));
        watcher.is_some_and(|(pid, signature)| pid.parse().is_ok_and(|pid| lives(pid, signature)))
            && !lives(process.pid, &process.signature)
    };
    let (finishing, began): (Vec<_>, _) = (processes.filter(|process| is_finishing(process)).collect(), Instant::now());
    while finishing.iter().any(|process| is_finishing(process)) && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(10));
    }
    !finishing.is_empty()
}

/// Leaves one survey for each rank, and one for each further process with annotations, in a world of its own.
pub fn arrange(surveys: Vec<Survey>) -> Vec<Survey> {
    let (of_tasks, mut ranks): (Vec<_>, Vec<_>) = surveys.into_iter().partition(|it| is_of_task(&it.identity));
    let (watchers, mut annotators): (Vec<_>, Vec<_>) = of_tasks.into_iter().partition(|it| is_of_watcher(&it.identity));
    annotators.sort_by_key(|survey| survey.last_ns.saturating_sub(survey.identity.start_ns));
    let mut by_task: FxHashMap<_, Vec<Survey>> = FxHashMap::default();
    for mut survey in annotators {
        survey.ending = survey.ending.map(|ending| Ending { how: EndedBy::Command { status: None }, ..ending });
        by_task.entry(task_of(&survey.identity)).or_default().push(survey);
    }
    if ranks.is_empty() {
        for watcher in watchers {
            let longest = by_task.remove(&task_of(&watcher.identity)).unwrap_or_default();
            ranks.extend(with_annotations(watcher, longest));
        }
        by_task.into_values().for_each(|mut unwatched| {
            ranks.extend(unwatched.pop().into_iter().chain(unwatched.into_iter().map(set_apart)));
        });
    } else {
        // These tasks have not started MPI, but one of them may be sampling the node.
        for watcher in watchers {
            let neighbour = ranks.iter_mut().find(|rank| is_beside(&rank.identity, &watcher.identity));
            neighbour.into_iter().zip([watcher]).for_each(|(rank, watcher)| rank.add_watcher(watcher, false));
        }
        ranks.extend(by_task.into_values().flatten().map(set_apart));
    }
    ranks
}

/// The last of `annotators` speaks for the rank.
fn with_annotations(watcher: Survey, mut annotators: Vec<Survey>) -> Vec<Survey> {
    let Some(mut rank) = annotators.pop() else { return vec![watcher] };
    (rank.identity, rank.world, rank.ending) = (watcher.identity.clone(), watcher.world, watcher.ending);
    rank.last_ns = watcher.last_ns;
    rank.damage.truncated |= watcher.damage.truncated;
    rank.notes.extend(watcher.notes.iter().cloned());
    rank.add_watcher(watcher, true);
    annotators.into_iter().map(set_apart).chain([rank]).collect()
}

fn set_apart(mut survey: Survey) -> Survey {
    let Process { host, pid, start_ns, .. } = &survey.identity;
    survey.identity.world = format!("{host} {pid} {start_ns}");
    let init = Span::between(survey.identity.start_ns, survey.identity.start_ns);
    survey.world = Some(World { rank: 0, size: 1, spawned: true, init });
    survey
}
