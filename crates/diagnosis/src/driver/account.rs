//! Shares out the seconds that each step has gained among the causes.
//!
//! A rule is offered only seconds that were measured in its states. The ranks' own time comes first, since waiting for a
//! late rank is no cause. What that leaves, all ranks spend in MPI. What no rule takes is unexplained.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::states::State;

use super::entries::{self, Entry, MATERIAL};
use super::{late_ranks, leaks};
use crate::claim::{Claim, Leak};
use crate::contrast::Contrast;
use crate::evidence::cores::MIN_CORES;
use crate::evidence::{library_threads, slowest_call};
use crate::rules::{cpu_contention, io, memory_pressure, moving_straggler, unexplained};
use crate::run::{COMPARABLE, is_among, max};

/// Beside causes that were found, a rest is reported from this share on. The errors of their seconds add up in it.
const NOTABLE_REST: f64 = 0.35;

/// `all` compares all ranks with their past. The entries come largest first, and add up to `gain_s` at most.
///
/// One of `leaks` that turns out to be a cause is marked.
pub fn of_change(all: &Contrast, gain_s: f64, leaks: &mut [Leak]) -> Vec<Entry> {
    let mut account = Account { all, gain_s, entries: Vec::new() };
    account.add_denied_time(State::Stopped);
    let is_contended = account.add_denied_time(State::WithoutCore);
    account.entries.extend(late_ranks::explain(all, gain_s, is_contended));
    if let Some(replayed_s) = moving_straggler::replayed_gain_s(all) {
        account.add_turns(Some(replayed_s));
    }
    account.add_time_in_mpi(leaks);
    // With too few cores, every wait ends with another for a core, which stretches whatever has been found.
    let is_stretched = account.lacks_cores() && account.rest_s() < COMPARABLE * gain_s;
    account.add_turns(None);
    account.join_kernels_help();
    account.close(is_stretched)
}

struct Account<'a> {
    all: &'a Contrast<'a>,
    gain_s: f64,
    entries: Vec<Entry>,
}

impl Account<'_> {
    fn rest_s(&self) -> f64 {
        self.gain_s - self.entries.iter().map(|entry| entry.seconds).sum::<f64>()
    }

    fn least_s(&self) -> f64 {
        MATERIAL * self.gain_s
    }

    /// The main threads do, or the library's threads do for long enough to be behind the rest.
    fn lacks_cores(&self) -> bool {
        let (run, now) = (self.all.run, self.all.now);
        let delay = library_threads::run_delay(run, &self.all.ranks, now);
        let rest_s = self.rest_s();
        let is_behind_rest = rest_s > 0.0 && delay >= MIN_CORES && delay * now.step_s() >= COMPARABLE * rest_s;
        run.is_oversubscribed(now) || is_behind_rest
    }

    /// Time in which a rank may not run holds the others up inside MPI as much as outside. Returns whether it was named.
    fn add_denied_time(&mut self, state: State) -> bool {
        let gain_of = |rank| {
            let one = self.all.of(vec![rank]);
            one.states_now()[state] - one.typical_states()[state]
        };
        let gains: Vec<f64> = self.all.run.ranks().map(gain_of).collect();
        let contrast = self.all.of(self.all.run.foremost(|rank| gains[rank]));
        let mean_s = contrast.ranks.iter().map(|&rank| gains[rank]).sum::<f64>() / contrast.ranks.len() as f64;
        let found = entries::ask(&contrast, state, mean_s, self.least_s());
        let is_named = !found.is_empty();
        self.entries.extend(found);
        is_named
    }

    fn add_time_in_mpi(&mut self, leaks: &mut [Leak]) {
        let measured_s = max(self.all.run.ranks().map(|rank| self.all.of(vec![rank]).extra(Calls::Mpi)));
        let offered_s = self.rest_s().min(measured_s);
        if offered_s < self.least_s() {
            return;
        }
        let mut found = entries::ask(self.all, State::Transferring, offered_s, self.least_s());
        leaks::take_cause(self.all, offered_s, &mut found, leaks);
        let with_call = |entry: Entry| Entry { claim: slowest_call::added_to(self.all, entry.claim), ..entry };
        self.entries.extend(found.into_iter().map(with_call));
    }

    /// Ranks that are late one after another hold a step up for longer than any of them is late. A replay measures that.
    /// Without one, it is no more than what they are late by together.
    fn add_turns(&mut self, replayed_s: Option<f64>) {
        let rest_s = self.rest_s();
        let shared = self.entries.iter_mut().filter(|entry| entry.in_turns_s > entry.seconds);
        let shared = shared.max_by(|a, b| a.in_turns_s.total_cmp(&b.in_turns_s));
        let by_sum_s = shared.as_ref().map_or(0.0, |entry| entry.in_turns_s - entry.seconds);
        let turns_s = replayed_s.unwrap_or(by_sum_s).min(rest_s).max(0.0);
        let is_material = turns_s >= MATERIAL * self.gain_s;
        match shared {
            Some(entry) if is_material || replayed_s.is_none() => {
                let contrast = self.all.of(entry.claim.ranks.clone());
                if is_material
                    && entry.claim.cause.may_be_intended
                    && moving_straggler::take_turns(&contrast, entry.seconds)
                {
                    entry.claim = moving_straggler::in_place_of(&contrast, &entry.claim);
                }
                entry.seconds += turns_s;
            }
            None if is_material => self.entries.push(Entry::new(moving_straggler::of_uneven_work(self.all), turns_s)),
            _ => {}
        }
    }

    /// The kernel's threads do a rank's I/O and paging, and take some of its core for that.
    fn join_kernels_help(&mut self) {
        let Some(at) = self.entries.iter().position(|entry| *entry.claim.cause == cpu_contention::CAUSE) else {
            return;
        };
        let contention = self.entries.remove(at);
        let is_its_cause = |entry: &&mut Entry| {
            [&io::CAUSE, &memory_pressure::CAUSE].contains(&entry.claim.cause)
                && entry.claim.ranks.iter().any(|&rank| is_among(rank, &contention.claim.ranks))
                && entry.seconds >= COMPARABLE * contention.seconds
        };
        match self.entries.iter_mut().find(is_its_cause) {
            Some(entry) => {
                entry.seconds += contention.seconds;
                entry.claim.evidence.push(format!("With that: {}", contention.claim.summary));
            }
            None => self.entries.insert(at, contention),
        }
    }

    fn close(mut self, is_stretched: bool) -> Vec<Entry> {
        for entry in std::mem::take(&mut self.entries) {
            let is_same =
                |other: &&mut Entry| other.claim.cause == entry.claim.cause && other.claim.ranks == entry.claim.ranks;
            match self.entries.iter_mut().find(is_same) {
                Some(other) => other.seconds += entry.seconds,
                None => self.entries.push(entry),
            }
        }
        let least_s = self.least_s();
        self.entries.retain(|entry| entry.seconds >= least_s);
        let rest_s = self.rest_s();
        let is_crowded = self.all.run.is_oversubscribed(self.all.now);
        if self.entries.is_empty() || (rest_s >= NOTABLE_REST * self.gain_s && !is_stretched) {
            let has_causes = !self.entries.is_empty();
            let claim = Claim { is_note: has_causes && is_crowded, ..unexplained::claim(self.all, rest_s, has_causes) };
            self.entries.push(Entry::new(slowest_call::added_to(self.all, claim), rest_s));
        }
        // Ranks that are late at the same time share what the step has gained.
        let claimed_s = self.gain_s - self.rest_s();
        let scale = if claimed_s > self.gain_s || is_stretched { self.gain_s / claimed_s } else { 1.0 };
        self.entries.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        for entry in &mut self.entries {
            entry.claim.measures.insert("gained_s", entry.seconds);
            entry.seconds *= scale;
        }
        self.entries
    }
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::history::Usage;

    use crate::testing::{AFTER, ALWAYS, TestRun};

    /// The cause, ranks and milliseconds a step of each finding with an onset. Each step of these runs gains 100 ms.
    fn account(run: TestRun) -> Vec<String> {
        let findings = run.findings().into_iter().filter(|finding| finding.measures.contains_key("gained_s"));
        findings
            .map(|it| format!("{} on {:?}: {:.0}", it.cause.name, it.ranks, it.measures["gained_s"] * 1e3))
            .collect()
    }

    #[test]
    fn two_faults_give_two_findings() {
        let mut run = TestRun::slowed(4);
        run.outside(0, AFTER, 0.55).outside(2, AFTER, 0.75).usage(2, Usage::Asleep, AFTER, 0.5);
        assert_eq!(account(run), ["off_cpu on [2]: 100", "compute on [0]: 60"]);
    }

    #[test]
    fn ranks_that_are_late_at_once_share_the_cost() {
        let mut run = TestRun::with_late_rank();
        run.outside(2, AFTER, 0.75).usage(2, Usage::Asleep, AFTER, 0.5);
        let lost: Vec<f64> = run.findings().iter().filter_map(|finding| finding.lost_fraction).collect();
        assert!(lost.len() == 2 && lost.iter().all(|lost| (lost - 0.125).abs() < 1e-9), "{lost:?}");
    }

    #[test]
    fn what_is_left_over_is_unexplained() {
        let mut run = TestRun::slowed(4);
        run.outside(1, AFTER, 0.45);
        assert_eq!(account(run), ["unexplained on []: 60", "compute on [1]: 40"]);
    }

    #[test]
    fn library_threads_without_a_core_stretch_the_cause_that_was_found() {
        let with_run_delay = |share| {
            let mut run = TestRun::slowed(2);
            run.outside(1, AFTER, 0.55);
            for rank in 0..2 {
                run.usage(rank, Usage::LibraryCpu, ALWAYS, 0.5).usage(rank, Usage::ThreadsRunDelay, ALWAYS, share);
            }
            account(run)
        };
        assert_eq!(with_run_delay(0.01), ["compute on [1]: 60", "unexplained on []: 40"]);
        assert_eq!(with_run_delay(0.15), ["compute on [1]: 60"]);
    }

    #[test]
    fn a_leak_that_the_slowdown_does_not_follow_is_not_its_cause() {
        let mut run = TestRun::slowed(2);
        run.level(0, Usage::Requests, |second| 1000.0 * second).level(1, Usage::Datatypes, |second| 100.0 * second);
        assert_eq!(run.causes(), ["unexplained on []", "request_leak on [0]", "handle_leak on [1]"]);
    }

    #[test]
    fn a_leak_of_handles_does_not_hide_a_larger_one_of_memory() {
        let causes = |bytes_in_each: f64| {
            let mut run = TestRun::new(2);
            run.level(0, Usage::Datatypes, |second| 100.0 * second);
            run.level(0, Usage::Anonymous, |second| 100.0 * bytes_in_each * second);
            run.causes()
        };
        assert_eq!(causes(2e4), ["handle_leak on [0]"]);
        assert_eq!(causes(2e6), ["handle_leak on [0]", "memory_growth on [0]"]);
    }

    #[test]
    fn time_that_was_not_sampled_is_not_called_work() {
        let mut run = TestRun::with_late_rank();
        run.usage(1, Usage::Sampled, AFTER, 0.0);
        assert_eq!(account(run), ["unexplained on []: 100"]);
    }
}
