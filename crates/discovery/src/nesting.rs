//! A command under `perfmpi run` may launch jobs of its own. This tells which of them the user is after.

use crate::recording::Recording;

/// A launched job that lasts less than a tenth of the command is only a check, such as `mpirun hostname`.
const BRIEF_DIVISOR: u64 = 10;

fn is_brief(inner: &Recording, outer: &Recording) -> bool {
    inner.nesting.recorders <= 1 && {
        let limit_ns = outer.nesting.length_ns.get_or_init(|| outer.files[0].length_ns(u64::MAX)) / BRIEF_DIVISOR;
        inner.files.iter().all(|file| file.length_ns(limit_ns) < limit_ns)
    }
}

/// Sets aside each brief job within a command, and each command around a job that is not brief.
pub fn set_aside(jobs: &mut [Recording]) {
    for inner in 0..jobs.len() {
        let Some(outer) = jobs.iter().position(|job| Some(&job.job) == jobs[inner].nesting.within.as_ref()) else {
            continue;
        };
        if is_brief(&jobs[inner], &jobs[outer]) {
            jobs[inner].set_aside = Some(format!("it is a brief part of job {}", jobs[outer].job))
        } else {
            jobs[outer].set_aside = Some(format!("it is the command that launched job {}", jobs[inner].job))
        }
    }
}
