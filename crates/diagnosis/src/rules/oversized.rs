//! The job asked Slurm for far more than it used. It waits longer in the queue, and others cannot use what it holds.
//!
//! Far less means under a quarter of the cores, memory or time, or half of the GPUs. A job is judged when it has
//! finished, or after an hour. It can be a warning only if the whole job was recorded, as under [a site's
//! prolog](../slurm.md#record-every-job).
//!
//! ## What to do
//!
//! Ask for less. If the program should have used more, check the number of tasks on the `srun` line, and of threads in each.
//!
//! ## How it is detected
//!
//! | Resource | Far less means |
//! |---|---|
//! | Cores | Under a quarter were busy on average. Each rank counts as one core or more. |
//! | GPUs | Half or more stayed idle. |
//! | Memory | The peak was under a quarter, and 8 GB or more were never used. |
//! | Time | The job finished in under a quarter of its limit, with an hour or more left. |
//!
//! A job is judged once it has finished, or has run for an hour. One that hangs or has lost a rank is not judged.
//!
//! Idle GPUs give a warning, and so do idle cores in a job that uses no GPU. For that, the whole job must be recorded, as
//! a site's prolog does. Otherwise it is a note, since other steps may have used the rest.
//! `perfreport` looks at one step. `perfmpi list`, `perfmpi monitor` and the job's last line add the steps up.

use std::collections::BTreeMap;

use perfmpi_analysis::allocation::{Allocation, Coverage};
use perfmpi_dataset::JobState;
use perfmpi_units::{bytes, plural, seconds};

use crate::cause::{Cause, EvidencePlot, Measure};
use crate::finding::{Finding, Severity};
use crate::rule::Rule;

pub static CAUSE: Cause = Cause::new("oversized", EvidencePlot::new("cpu", Measure::Mean));

/// It is about a Slurm job with all its steps, and so is not asked by the driver.
pub const RULES: &[Rule] = &[];

const FAR_LESS: f64 = 0.25;
const MIN_SPARE_BYTES: u64 = 8_000_000_000;
const MIN_SPARE_S: f64 = 3600.0;

/// Start-up takes most of a shorter job.
const MIN_FINISHED_S: f64 = 10.0;
/// A running job may still be preparing its data.
const MIN_RUNNING_S: f64 = 3600.0;

struct Excess {
    /// Such as `2.0 of 32 cores`.
    phrase: String,
    measures: [(&'static str, f64); 2],
    is_costly: bool,
}

/// Adds the finding in its place among a report's others.
pub fn add_to(findings: &mut Vec<Finding>, allocation: &Allocation, state: JobState) {
    let Some(finding) = judge(allocation, state).filter(|_| !findings.iter().any(has_stopped_the_job)) else { return };
    let after_worse = findings.iter().rposition(|other| other.severity >= finding.severity).map_or(0, |at| at + 1);
    findings.insert(after_worse, finding);
}

/// What such a job used says little of what it needs.
pub fn has_stopped_the_job(finding: &Finding) -> bool {
    finding.cause.is_ending && *finding.cause != super::killed::CAUSE
}

/// For a job that is known not to have stopped.
pub fn judge(allocation: &Allocation, state: JobState) -> Option<Finding> {
    let min_s = if state == JobState::Finished { MIN_FINISHED_S } else { MIN_RUNNING_S };
    if allocation.used.time_s < min_s || allocation.covers.is_launcher() {
        return None;
    }
    let is_whole = allocation.covers == Coverage::WholeJob;
    let of_time = time(allocation).filter(|_| is_whole && state == JobState::Finished);
    let excesses: Vec<Excess> =
        [gpus(allocation), cores(allocation), memory(allocation), of_time].into_iter().flatten().collect();
    let phrases: Vec<&str> = excesses.iter().map(|excess| excess.phrase.as_str()).collect();
    let used = match phrases.split_last()? {
        (only, []) => only.to_string(),
        (last, others) => format!("{} and {last}", others.join(", ")),
    };
    let is_costly = is_whole && excesses.iter().any(|excess| excess.is_costly);
    Some(Finding {
        cause: &CAUSE,
        severity: if is_costly { Severity::Warning } else { Severity::Note },
        ranks: Vec::new(),
        onset_s: None,
        end_s: None,
        lost_fraction: None,
        r#where: None,
        headline: format!(
            "The {} used far less than was asked for.",
            if is_whole { "job" } else { "recorded command" }
        ),
        summary: format!("It used {used}."),
        evidence: Vec::new(),
        advice: if is_whole { ADVICE.into() } else { format!("This is fine if other steps use the rest. {ADVICE}") },
        measures: excesses.iter().flat_map(|excess| excess.measures).collect::<BTreeMap<_, _>>(),
        layer: None,
    })
}

const ADVICE: &str = "A smaller job starts sooner. If the program should use more, check its tasks and threads.";

fn cores(Allocation { asked, used, .. }: &Allocation) -> Option<Excess> {
    let (asked_cores, busy) = (asked.cores?, used.cores()?);
    (used.cores_needed()? < FAR_LESS * asked_cores as f64).then(|| Excess {
        phrase: format!("{busy:.1} of {}", plural(asked_cores as usize, "core")),
        measures: [("asked_cores", asked_cores as f64), ("used_cores", busy)],
        // Sites hand out cores with each GPU.
        is_costly: asked.gpus.is_none() && used.gpus_busy.is_none_or(|gpus| gpus == 0),
    })
}

fn gpus(Allocation { asked, used, .. }: &Allocation) -> Option<Excess> {
    let (asked_gpus, busy) = (asked.gpus?, used.gpus_busy?);
    (2 * busy <= asked_gpus).then(|| Excess {
        phrase: format!("{busy} of {}", plural(asked_gpus as usize, "GPU")),
        measures: [("asked_gpus", asked_gpus as f64), ("used_gpus", busy as f64)],
        is_costly: true,
    })
}

fn memory(Allocation { asked, used, .. }: &Allocation) -> Option<Excess> {
    let (asked_bytes, peak) = (asked.memory_bytes?, used.memory_bytes?);
    ((peak as f64) < FAR_LESS * asked_bytes as f64 && asked_bytes - peak >= MIN_SPARE_BYTES).then(|| Excess {
        phrase: format!("{} of {} of memory", bytes(peak), bytes(asked_bytes)),
        measures: [("asked_memory_bytes", asked_bytes as f64), ("used_memory_bytes", peak as f64)],
        is_costly: false,
    })
}

fn time(Allocation { asked, used, .. }: &Allocation) -> Option<Excess> {
    let limit_s = asked.time_s? as f64;
    (used.time_s < FAR_LESS * limit_s && limit_s - used.time_s >= MIN_SPARE_S).then(|| Excess {
        phrase: format!("{} of a limit of {}", seconds(used.time_s), seconds(limit_s)),
        measures: [("asked_time_s", limit_s), ("used_time_s", used.time_s)],
        is_costly: false,
    })
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::allocation::{Request, Usage};

    use super::*;

    /// Two busy ranks for 100 s.
    fn job(asked: Request) -> Allocation {
        let memory_bytes = Some(1_000_000_000);
        let used = Usage { time_s: 100.0, rank_s: 200.0, cpu_s: Some(200.0), memory_bytes, ..Usage::default() };
        Allocation { asked, used, covers: Coverage::WholeJob, ..Allocation::default() }
    }

    fn with_cores(cores: u64) -> Allocation {
        job(Request { cores: Some(cores), ..Request::default() })
    }

    fn verdict(allocation: &Allocation) -> Option<(Severity, String)> {
        judge(allocation, JobState::Finished).map(|finding| (finding.severity, finding.summary))
    }

    #[test]
    fn idle_cores_are_a_warning_only_if_the_whole_job_was_seen() {
        assert_eq!(verdict(&with_cores(32)), Some((Severity::Warning, "It used 2.0 of 32 cores.".into())));
        assert_eq!(verdict(&Allocation { covers: Coverage::Step, ..with_cores(32) }).unwrap().0, Severity::Note);
        assert_eq!(verdict(&Allocation { covers: Coverage::Launcher, ..with_cores(32) }), None);
        assert_eq!(verdict(&with_cores(8)), None);
    }

    #[test]
    fn ranks_that_sleep_still_need_their_cores() {
        let mut waiting = with_cores(2);
        waiting.used.cpu_s = Some(1.0);
        assert_eq!(verdict(&waiting), None);
    }

    #[test]
    fn a_young_job_is_not_judged() {
        assert!(judge(&with_cores(32), JobState::Running).is_none());
        assert!(judge(&with_cores(32), JobState::Killed).is_none());
    }

    #[test]
    fn gpus_count_only_if_they_were_sampled() {
        let mut job = job(Request { cores: Some(32), gpus: Some(4), ..Request::default() });
        assert_eq!(verdict(&job), Some((Severity::Note, "It used 2.0 of 32 cores.".into())));
        job.used.gpus_busy = Some(4);
        assert_eq!(verdict(&job).unwrap().0, Severity::Note);
        job.used.gpus_busy = Some(1);
        assert_eq!(verdict(&job), Some((Severity::Warning, "It used 1 of 4 GPUs and 2.0 of 32 cores.".into())));
    }

    #[test]
    fn spare_memory_and_time_are_a_note_if_they_are_large() {
        let asking = |gb: u64, time_s| {
            job(Request { memory_bytes: Some(gb * 1_000_000_000), time_s: Some(time_s), ..Request::default() })
        };
        let (severity, summary) = verdict(&asking(64, 7200)).unwrap();
        assert_eq!(severity, Severity::Note);
        assert!(summary.contains("of memory and 100 s of a limit of 2h"), "{summary}");
        assert_eq!(verdict(&asking(8, 1800)), None);
    }
}
