//! The ranks were paused from outside, and have gone on since. Usual reasons are `scontrol suspend`, preemption, Ctrl-Z and a debugger.
//!
//! This is always a note, because the program is not at fault.
//!
//! ## What to do
//!
//! Nothing, if the pause was meant. Otherwise ask the scheduler why it suspended the job, or use a partition without preemption.
//!
//! ## How it is detected
//!
//! perfmpi's own thread sleeps between two samples. If it wakes a second or more too late, the whole process was not running.
//! A command without MPI is also seen to be stopped. The finding has that time, less any in which the rank lacked a core.
//!
//! The finding is always a note, since the program is not at fault. A job that is still stopped is `stalled`.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::states::State;
use perfmpi_units::seconds;

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::Claim;
use crate::rule::{Gain, Rule};
use crate::run::max;

pub static CAUSE: Cause = Cause::new("suspended", EvidencePlot::new("suspended", Measure::Mean));

pub const RULES: &[Rule] = &[Rule::Gain(&[State::Stopped], find)];

const ADVICE: &str =
    "Nothing in the program needs to change. If the pause was not meant, ask the scheduler for its reason.";

fn find(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let (run, ranks) = (contrast.run, &contrast.ranks);
    let longest_s = max(ranks.iter().map(|&rank| run.sum(rank, Usage::Suspended, &run.steady)));
    let summary =
        format!("{} suspended from outside, for {} in all.", run.subject(ranks, ["was", "were"]), seconds(longest_s));
    Some(Claim { is_note: true, ..Claim::new(&CAUSE, ranks, summary, ADVICE) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Severity;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn a_long_pause_from_outside_is_a_note_and_not_the_programs_sleep() {
        let mut run = TestRun::new(2);
        run.progress.by_bin[15..30].fill(0.01);
        for rank in 0..2 {
            run.outside(rank, 15..30, 1.0).usage(rank, Usage::Asleep, 15..30, 1.0);
            run.usage(rank, Usage::Suspended, 15..30, 0.95);
        }
        let [finding] = &run.findings()[..] else { panic!("not one finding") };
        assert_eq!((finding.cause, finding.severity), (&CAUSE, Severity::Note));
    }

    #[test]
    fn waking_late_for_lack_of_a_core_is_no_suspension() {
        let mut run = TestRun::slowed(2);
        run.usage(1, Usage::Cpu, AFTER, 0.5).usage(1, Usage::RunDelay, AFTER, 0.5);
        run.usage(1, Usage::Suspended, AFTER, 0.3);
        assert_eq!(run.causes(), ["cpu_contention on [1]"]);
    }
}
