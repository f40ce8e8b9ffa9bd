//! The ranks wait for their next batch of data. `where` is the line that makes the batch, also if that runs in a
//! worker.
//!
//! If the loader waits for files, the cause is [`io`](io.md).
//!
//! ## What to do
//!
//! Give the loader more workers (`num_workers`), and a core for each. Keep them between epochs (`persistent_workers`).
//! Decode and tokenise before training. If one rank is named, check its data, its disk and its node.
//!
//! ## How it is detected
//!
//! The time inside PyTorch's `DataLoader` is measured, with workers or without. For any other loader, stack samples show the main thread
//! waiting on a queue, or in TensorFlow, while another thread or process makes the batch. The finding has the seconds that
//! late ranks have gained there. If they pass on files, the cause is `io`.
//!
//! From the start, a `DataLoader` that takes a quarter of each step is a note, and half of it a warning.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_units::percent;

use crate::cause::{Cause, EvidencePlot};
use crate::claim::{Claim, Condition};
use crate::contrast::{Contrast, Typical};
use crate::evidence::location;
use crate::rule::{Gain, Rule};
use crate::run::{COMPARABLE, Run};

pub static CAUSE: Cause = Cause {
    condition: "The data loader has cost time",
    may_be_intended: true,
    ..Cause::new("data_loader", EvidencePlot::OWN_TIME)
};

const BLOCKED: &[State] = &[State::Asleep, State::WaitingForHelper];

pub const RULES: &[Rule] =
    &[Rule::Gain(&[State::Working, State::Asleep, State::WaitingForHelper], of_gain), Rule::FromTheStart(of_level)];

/// Every loader takes some of the step.
const MIN_SHARE_OF_STEP: f64 = 0.25;

const ADVICE: &str = "Give the loader more workers, and a core for each, or less to do. If only some ranks wait, look at their \
                      shards, disks and nodes.";

fn of_gain(&Gain { contrast, state, seconds }: &Gain) -> Option<Claim> {
    if matches!(contrast.typical, Typical::Nothing) {
        return None;
    }
    // The loader's time lies in several states, and what this rank has gained elsewhere is not the loader's.
    let states = [State::Working, State::Asleep, State::WaitingForHelper, State::Io, State::CollectingGarbage];
    let gained = contrast.states_now().plus(&contrast.typical_states(), -1.0);
    let all_gains_s: f64 = states.iter().map(|&state| gained[state].max(0.0)).sum();
    let measured_s = contrast.extra(Usage::Loading);
    let is_blocked = BLOCKED.contains(&state);
    if measured_s >= COMPARABLE * if is_blocked { seconds } else { all_gains_s } {
        return Some(claim(contrast, contrast.compare_time(Usage::Loading)).explaining(measured_s));
    }
    let is_fed_slowly = is_blocked && location::extra_wait_for_loaders_s(contrast) >= COMPARABLE * seconds;
    is_fed_slowly.then(|| claim(contrast, contrast.compare_states(BLOCKED)))
}

fn claim(contrast: &Contrast, time: String) -> Claim {
    let summary = format!("{} for the data loader for {time}.", contrast.subject(["waits", "wait"]));
    Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE)
}

fn of_level(run: &Run, window: &Window) -> Option<Condition> {
    let share_of = |rank| run.per_second(rank, Usage::Loading, window);
    // A rank with a quick loader would wait for the others' anyway.
    let ranks = run.foremost(share_of);
    let share = run.mean_per_second(&ranks, Usage::Loading, window).min(1.0);
    if share < MIN_SHARE_OF_STEP || !run.progress.is_known() {
        return None;
    }
    let contrast = Contrast::alone(run, ranks, window);
    let states = contrast.states_now();
    let blocked_s: f64 = BLOCKED.iter().map(|&state| states[state]).sum();
    let state = if blocked_s >= COMPARABLE * contrast.now(Usage::Loading) { State::Asleep } else { State::Working };
    let claim = claim(&contrast, contrast.compare_time(Usage::Loading));
    let claim =
        Claim { is_note: share < COMPARABLE, ..claim }.with([format!("That is {} of each step.", percent(share))]);
    Some(Condition { claim: location::located_in_loader(&contrast, state, claim), saving: Some(share) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity;
    use crate::testing::{AFTER, ALWAYS, TestRun};

    #[test]
    fn a_late_rank_waits_for_its_loader_only_if_the_time_passes_there() {
        let causes = |loading| {
            let mut run = TestRun::with_late_rank();
            run.usage(1, Usage::Asleep, AFTER, 0.5).usage(1, Usage::Cpu, AFTER, 0.5);
            run.usage(1, Usage::Loading, AFTER, loading);
            run.causes()
        };
        assert_eq!(causes(0.5), ["data_loader on [1]"]);
        assert_eq!(causes(0.05), ["off_cpu on [1]"]);
    }

    #[test]
    fn a_loader_that_is_slow_from_the_start_is_judged_by_its_share() {
        let severity = |share| {
            let mut run = TestRun::new(2);
            run.usage(0, Usage::Loading, ALWAYS, share).usage(1, Usage::Loading, ALWAYS, share);
            run.findings().first().map(|finding| finding.severity)
        };
        assert_eq!([0.1, 0.3, 0.6].map(severity), [None, Some(Severity::Note), Some(Severity::Warning)]);
    }
}
