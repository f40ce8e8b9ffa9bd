//! The ranks' pages do not fit in memory, and are fetched back from swap or from mapped files.
//!
//! ## How it is detected
//!
//! The late ranks have at least one more major page fault for each 10 ms of their extra time, and spend a quarter of that time
//! blocked or in the kernel. The evidence gives the host's available memory, swapping and pressure, as far as its kernel reports them.
//!
//! ## What to do
//!
//! Ask for more memory, run fewer ranks on a node, or hold less. If the host has memory to spare, the job's cgroup is the
//! limit, or a mapped file is being read for the first time.

use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::OfHost;
use perfmpi_analysis::steps::Window;
use perfmpi_units::{amount, percent, size};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::claim::{Claim, Condition};
use crate::contrast::Contrast;
use crate::evidence::lateness;
use crate::rule::{Resource, Rule};
use crate::run::Run;

pub static CAUSE: Cause = Cause {
    condition: "Memory has been short",
    ..Cause::new("memory_pressure", EvidencePlot::new("faults", Measure::Mean))
};

pub const RULES: &[Rule] = &[Rule::LateRanks(find), Rule::FromTheStart(Resource::Code, on_all_ranks)];

/// No device takes longer over a page fault.
const MAX_FAULT_S: f64 = 0.01;

/// Of the time, where no rank is later than the others.
const MIN_FAULTING: f64 = 0.1;

const ADVICE: &str = "Ask for more memory, run fewer ranks on a node, or hold less. If the node has room, the job's cgroup is the limit.";

fn find(contrast: &Contrast, excess_s: f64) -> Option<Claim> {
    let blocked_or_in_kernel_s = contrast.extra(Usage::Asleep) + contrast.extra(Usage::SystemCpu).max(0.0);
    let stalled_s = contrast.extra(Usage::InPageFault).max(blocked_or_in_kernel_s);
    let has_enough_faults = contrast.extra(Usage::MajorFaults) * MAX_FAULT_S >= excess_s;
    (has_enough_faults && stalled_s >= excess_s / 4.0).then(|| claim(contrast))
}

fn claim(contrast: &Contrast) -> Claim {
    let faults = contrast.compare(Usage::MajorFaults, amount);
    let summary =
        format!("{} pages back from disk: major faults number {faults}.", contrast.subject(["fetches", "fetch"]));
    let swapped_bytes = contrast.run.mean_per_second(&contrast.ranks, Usage::Swapped, &contrast.now);
    let swapped = (swapped_bytes > 0.0).then(|| format!("Swapped out: {} a rank.", size(swapped_bytes)));
    Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE).with(swapped).with(memory_of_host(contrast))
}

/// What the first of the ranks' hosts says of its memory. RHEL's kernels, for one, give no pressure by default.
fn memory_of_host(contrast: &Contrast) -> Option<String> {
    let machines = &contrast.run.history.machines;
    let (id, host) = machines.hosts_of(&contrast.ranks).next()?;
    let reading = |column| machines.of_host(id, column, contrast.now.bins);
    let clauses = [
        reading(OfHost::Available).map(|bytes| format!("has {} available", size(bytes))),
        reading(OfHost::SwappedIn).map(|pages| format!("swaps in {} pages a second", amount(pages))),
        reading(OfHost::MemoryStalled).map(|share| format!("is stalled on memory for {} of the time", percent(share))),
    ];
    let clauses: Vec<String> = clauses.into_iter().flatten().collect();
    let (last, others) = clauses.split_last()?;
    Some(match others {
        [] => format!("{} {last}.", host.name),
        _ => format!("{} {}, and {last}.", host.name, others.join(", ")),
    })
}

fn on_all_ranks(run: &Run, window: &Window) -> Option<Condition> {
    lateness::on_all_ranks(run, window, Usage::InPageFault, MIN_FAULTING, find)
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{AFTER, TestRun};

    #[test]
    fn a_blocked_rank_needs_enough_faults_to_explain_it() {
        let causes = |faults| {
            let mut run = TestRun::with_late_rank();
            run.usage(1, Usage::Asleep, AFTER, 0.5).usage(1, Usage::MajorFaults, AFTER, faults);
            run.causes()
        };
        assert_eq!(causes(2000.0), ["memory_pressure on [1]"]);
        assert_eq!(causes(2.0), ["off_cpu on [1]"]);
    }
}
