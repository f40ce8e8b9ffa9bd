//! The ranks are late because they read or write files.
//!
//! ## How it is detected
//!
//! Either stack samples find the thread blocked in a system call on a file for 40 % of its extra time, or its bytes read and
//! written have tripled and are enough to fill that time. The second case covers files in the page cache, where a rank is busy
//! in the kernel, and waits that are too brief for a sample to see. Pipes and sockets are no files: waiting on them is [`off_cpu`](off_cpu.md).
//!
//! Checkpoints at regular intervals are [routine](../diagnosis.md#when). Time in MPI-IO counts as time in MPI.
//!
//! ## What to do
//!
//! Write less often, from a background thread, or to a node-local disk. Do not flush or sync in every step. Read many small
//! files as one large one.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::steps::Window;
use perfmpi_units::{seconds, size};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::contrast::Contrast;
use crate::evidence::lateness;
use crate::rule::{Resource, Rule};
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    condition: "Reading and writing have cost time",
    is_normal_in_notebooks: true,
    ..Cause::new("io", EvidencePlot::new("io", Measure::Mean))
};

pub const RULES: &[Rule] = &[Rule::LateRanks(find), Rule::FromTheStart(Resource::Code, on_all_ranks)];

/// Of the time, where no rank is later than the others.
const MIN_BLOCKED: f64 = 0.15;

/// Bytes a second. A program that moves fewer is busy with something else, unless it is in the kernel or asleep.
const MIN_RATE: f64 = 2e7;
const MIN_RATE_IN_KERNEL: f64 = MIN_RATE / 100.0;

const MIN_GROWTH: f64 = 3.0;

const ADVICE: &str =
    "Read and write less often, in the background, or on a node-local disk; do not flush or sync in every step.";

fn find(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    let claim = blocked_on_files(contrast, excess_s).or_else(|| copying(contrast, excess_s))?;
    Some(claim.with(contrast.evidence("CPU time in the kernel", Usage::SystemCpu, seconds)))
}

fn blocked_on_files(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    (contrast.extra(Usage::OnFile) >= lateness::MIN_SHARE * excess_s).then(|| {
        let summary =
            format!("{} on files for {}.", contrast.subject(["waits", "wait"]), contrast.compare_time(Usage::OnFile));
        let bytes = contrast.evidence("Read and written", Usage::IoBytes, size);
        Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE).with(bytes)
    })
}

/// Files in the page cache keep a rank busy in the kernel, and brief waits are over before a sample sees them.
fn copying(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    let min_s = lateness::MIN_SHARE * excess_s;
    let has_grown = contrast.is_read(Usage::IoBytes)
        && contrast.now(Usage::IoBytes) >= MIN_GROWTH * contrast.typical(Usage::IoBytes);
    let is_in_kernel = contrast.extra(Usage::SystemCpu).max(0.0) + contrast.extra(Usage::Asleep) >= min_s;
    let min_rate = if is_in_kernel { MIN_RATE_IN_KERNEL } else { MIN_RATE };
    let fills_the_time = contrast.extra(Usage::IoBytes) >= min_rate * excess_s;
    let is_idle = contrast.extra(Usage::SeenAsleep) >= min_s;
    (has_grown && fills_the_time && !is_idle).then(|| {
        let subject = contrast.subject(["reads and writes", "read and write"]);
        let summary = format!("{subject} {}.", contrast.compare(Usage::IoBytes, size));
        let blocked = contrast.evidence("Time blocked", Usage::Asleep, seconds);
        Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE).with(blocked.filter(|_| contrast.is_read(Usage::RunDelay)))
    })
}

fn on_all_ranks(run: &Run, window: &Window) -> Option<Condition> {
    lateness::on_all_ranks(run, window, Usage::OnFile, MIN_BLOCKED, find)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    fn causes_with(amount: Usage, per_second: f64) -> Vec<String> {
        let mut run = TestRun::with_late_rank();
        run.usage(1, amount, AFTER, per_second);
        run.causes()
    }

    #[test]
    fn a_late_rank_that_is_blocked_on_files_or_moves_many_bytes_does_io() {
        assert_eq!(causes_with(Usage::OnFile, 0.5), ["io on [1]"]);
        assert_eq!(causes_with(Usage::IoBytes, 1e8), ["io on [1]"]);
    }

    #[test]
    fn a_line_in_a_log_does_not_explain_the_time() {
        assert_eq!(causes_with(Usage::IoBytes, 500.0), ["compute on [1]"]);
    }
}
