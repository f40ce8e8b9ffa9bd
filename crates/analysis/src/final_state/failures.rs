//! A collective of Gloo's fails if a rank leaves, or after a timeout. The wait for it is then the last that a rank did.

use anyhow::Result;
use perfmpi_dataset::{Execution, Name, tables};

use super::{Blocked, FinalState, LastSeen};
use crate::ids::Rank;
use crate::job::Job;
use crate::scope::Scope;

#[derive(Clone, Default)]
pub(super) struct Collectives {
    /// One that fails counts among its function's calls, but not among its communicator's.
    failed: i64,
    /// When the interval began in which the last one succeeded, and its communicator.
    last: Option<(i64, u32)>,
}

fn can_fail(job: &Job, function: Name) -> bool {
    job.is_collective(function) && job.execution(function) == Execution::Background
}

impl Collectives {
    pub(super) fn count_calls(&mut self, job: &Job, counter: &tables::Counter) {
        if can_fail(job, counter.function) {
            self.failed += counter.calls as i64;
        }
    }

    pub(super) fn count_successes(&mut self, job: &Job, counter: &tables::CollectiveCounter) {
        if can_fail(job, counter.function) {
            self.failed -= counter.calls as i64;
            self.last = self.last.max(Some((counter.start_ns, counter.communicator)));
        }
    }
}

impl LastSeen {
    pub fn has_failed_collective(&self) -> bool {
        self.collectives.failed > 0
    }

    fn never_finished(&self, call: &tables::OpenCall) -> bool {
        let Some((communicator, sequence)) = call.communicator.zip(call.sequence) else { return false };
        let has_gone_on = self.collectives.last.is_some_and(|(at_ns, _)| at_ns > call.at_ns);
        self.finished.get(&communicator).is_none_or(|&finished| finished < sequence) && !has_gone_on
    }
}

impl FinalState<'_> {
    /// The ranks that took part in this one's last collective.
    pub fn last_partners(&self, rank: Rank) -> Vec<Rank> {
        let Some((_, communicator)) = self.ranks[rank].collectives.last else { return Vec::new() };
        self.job
            .ranks()
            .filter(|&other| other != rank && self.ranks[other].finished.contains_key(&communicator))
            .collect()
    }

    /// Shows ranks that have ended with an error as still blocked in the collective that failed.
    pub(super) fn restore_failed_waits(&mut self, scope: &Scope) -> Result<()> {
        let has_given_up = |rank: Rank| {
            let seen = &self.ranks[rank];
            let has_failed = scope.members[rank].process.status.is_some_and(|status| status != 0);
            has_failed && seen.has_failed_collective() && seen.blocked.is_none()
        };
        let given_up: Vec<bool> = self.job.ranks().map(has_given_up).collect();
        if !given_up.contains(&true) {
            return Ok(());
        }
        let mut failed: Vec<Option<tables::OpenCall>> = vec![None; self.ranks.len()];
        let mut waits = failed.clone();
        scope.dataset.scan(|call: &tables::OpenCall| {
            let Some(rank) = scope.rank(call.process).filter(|&rank| given_up[rank]) else { return };
            if !can_fail(scope, call.function) {
                waits[rank] = Some(*call);
            } else if self.ranks[rank].never_finished(call) {
                failed[rank] = failed[rank].filter(|older| older.since_ns < call.since_ns).or(Some(*call));
            }
        })?;
        for ((seen, failed), wait) in self.ranks.iter_mut().zip(failed).zip(waits) {
            let Some((failed, wait)) = failed.zip(wait).filter(|(failed, wait)| wait.at_ns >= failed.since_ns) else {
                continue;
            };
            let tables::OpenCall { function, since_ns, site, .. } = wait;
            seen.blocked = Some(Blocked { function, since_ns, site, ..Blocked::default() });
            seen.note_background_call(&failed);
            seen.is_main_thread_blocked = true;
            seen.active_ns = since_ns;
            // The failed wait is no example of how long the program may pause.
            if seen.longest_pause_end_ns > since_ns {
                seen.longest_pause_ns = seen.earlier_longest_pause_ns;
            }
        }
        Ok(())
    }
}
