//! Whether a rank that holds the job up is getting on with something, such as a checkpoint.

use std::collections::BTreeMap;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::final_state::FinalState;
use perfmpi_analysis::ids::Rank;
use perfmpi_dataset::{CallClass, Name, ThreadState, tables};
use perfmpi_units::{amount, size};

use crate::claim::Claim;
use crate::phrases::capitalised;
use crate::rules::io;
use crate::run::Run;

/// Work that holds the job up is given this long. Checkpoints and evaluations take minutes.
pub const PATIENCE_S: f64 = 3600.0;

/// Far more than a log or the recorder writes, and less than a checkpoint gets from the slowest file system.
const MIN_BYTES_PER_S: f64 = 1e5;

/// The recorder may read its process's memory map at any time, and a watcher counts that as the program's.
const RECORDERS_READ_BYTES: f64 = 5e5;

/// Far more than a host's daemons send, and less than an upload gets.
const MIN_SENT_PER_S: f64 = 1e6;

/// A loop that sleeps and looks again uses less.
const MIN_CORES: f64 = 0.1;

#[derive(Clone, Copy)]
pub enum Work {
    /// In bytes a second, like the next.
    Writing(f64),
    Reading(f64),
    /// In a call that shows no bytes until it returns, as `fsync` and those of MPI-IO.
    OnFile,
    /// Its host does, in bytes a second. Nothing counts what one process sends to a socket.
    Sending(f64),
    /// On so many cores.
    Computing(f64),
}

#[derive(Clone, Copy, Default)]
struct Sums {
    /// Without the time in which it was denied a core.
    able_s: f64,
    sampled_s: f64,
    cpu_s: f64,
    main_thread_cpu_s: f64,
    read_bytes: f64,
    written_bytes: f64,
    stacks_on_files: u64,
    other_stacks: u64,
}

impl Sums {
    fn add_usage(&mut self, sample: &tables::ProcessSample) {
        let time_s = |time_ns: Option<u64>| time_ns.map_or(0.0, seconds);
        if !sample.children {
            let length_s = seconds(sample.end_ns - sample.start_ns);
            self.sampled_s += length_s;
            self.able_s += length_s - time_s(sample.run_delay_ns);
            self.main_thread_cpu_s += time_s(sample.main_thread_cpu_ns);
        }
        self.cpu_s += time_s(sample.cpu_user_ns) + time_s(sample.cpu_system_ns);
        // Mapped files show only in the disk's count, and files in memory only in the other.
        self.read_bytes += sample.read_bytes.max(sample.disk_read_bytes).unwrap_or(0) as f64;
        self.written_bytes += sample.written_bytes.max(sample.disk_written_bytes).unwrap_or(0) as f64;
    }

    fn add_stack(&mut self, sample: &tables::StackSample) {
        match sample.state {
            Some(ThreadState::File | ThreadState::PageFault) => self.stacks_on_files += 1,
            _ => self.other_stacks += 1,
        }
    }

    /// A thread that waits in MPI may spin, so then only the main thread's CPU time counts.
    fn work(&self, has_thread_in_mpi: bool) -> Option<Work> {
        let cpu_s = if has_thread_in_mpi { self.main_thread_cpu_s } else { self.cpu_s };
        let programs_read_bytes = self.read_bytes - RECORDERS_READ_BYTES;
        if programs_read_bytes.max(self.written_bytes) > MIN_BYTES_PER_S * self.sampled_s {
            let is_writing = self.written_bytes >= programs_read_bytes;
            let per_s = |bytes: f64| bytes / self.sampled_s;
            Some(if is_writing {
                Work::Writing(per_s(self.written_bytes))
            } else {
                Work::Reading(per_s(self.read_bytes))
            })
        } else if self.stacks_on_files > self.other_stacks {
            Some(Work::OnFile)
        } else {
            (cpu_s > MIN_CORES * self.able_s).then(|| Work::Computing(cpu_s / self.sampled_s))
        }
    }
}

/// By rank, for a job that has stood still from `since_ns` to `end_ns`. Only the later half of that time counts, so
/// that work which has ended is forgotten, and a pause in it is not taken for its end.
pub fn of_ranks(run: &Run, state: &FinalState, since_ns: i64, end_ns: i64) -> Vec<Option<Work>> {
    let from_ns = since_ns.midpoint(end_ns);
    let mut sums = vec![Sums::default(); state.ranks.len()];
    run.scan(|sample: &tables::ProcessSample| {
        if let Some(rank) = run.job.rank(sample.process).filter(|_| sample.end_ns > from_ns) {
            sums[rank].add_usage(sample);
        }
    });
    run.scan(|sample: &tables::LibrarySample| {
        if let Some(rank) = run.job.rank(sample.process).filter(|_| sample.end_ns > from_ns) {
            sums[rank].cpu_s -= seconds(sample.cpu_ns);
        }
    });
    run.scan(|sample: &tables::StackSample| {
        if let Some(rank) = run.job.rank(sample.process).filter(|_| sample.at_ns > from_ns && sample.thread == 0) {
            sums[rank].add_stack(sample);
        }
    });
    let sent = sent_per_second(run, from_ns);
    let work = |rank: Rank| {
        let seen = &state.ranks[rank];
        let is_in_mpi_io = seen.blocked.is_some_and(|call| run.job.function(call.function).class == CallClass::File);
        if is_in_mpi_io && state.awaited(rank).is_empty() {
            return Some(Work::OnFile);
        }
        let can_work = !seen.is_finalizing && !seen.is_main_thread_blocked && sums[rank].sampled_s > 0.0;
        let of_host = sent.get(&run.job.members[rank].process.host).copied();
        let sending = of_host.filter(|&rate| rate >= MIN_SENT_PER_S && seen.blocked.is_none()).map(Work::Sending);
        sums[rank].work(seen.blocked.is_some()).or(sending).filter(|_| can_work)
    };
    run.ranks().map(work).collect()
}

/// By host.
fn sent_per_second(run: &Run, from_ns: i64) -> BTreeMap<Name, f64> {
    let mut sums: BTreeMap<Name, (f64, f64)> = BTreeMap::new();
    run.scan(|sample: &tables::NodeSample| {
        if let Some(sent) = sample.network_sent_bytes.filter(|_| sample.end_ns > from_ns) {
            let (bytes, length_s) = sums.entry(sample.host).or_default();
            *bytes += sent as f64;
            *length_s += seconds(sample.end_ns - sample.start_ns);
        }
    });
    sums.into_iter().map(|(host, (bytes, length_s))| (host, bytes / length_s)).collect()
}

impl Work {
    pub fn is_on_files(self) -> bool {
        !matches!(self, Self::Computing(_) | Self::Sending(_))
    }

    /// Such as `Rank 0 is writing a file`.
    pub fn clause(self, run: &Run, ranks: &[Rank]) -> String {
        let doing = match self {
            Self::Writing(_) => "writing a file",
            Self::Reading(_) => "reading a file",
            Self::OnFile => "busy with a file",
            Self::Sending(_) => "perhaps in an upload",
            Self::Computing(_) => "computing",
        };
        format!("{} {doing}", run.subject(ranks, ["is", "are"]))
    }

    pub fn evidence(self, run: &Run, rank: Rank) -> Option<String> {
        let name = capitalised(&run.name(&[rank]));
        match self {
            Self::Writing(rate) => Some(format!("{name} writes {} a second.", size(rate))),
            Self::Reading(rate) => Some(format!("{name} reads {} a second.", size(rate))),
            Self::OnFile => None,
            Self::Sending(rate) => Some(format!("{name}'s host sends {} a second.", size(rate))),
            Self::Computing(cores) => {
                Some(format!("{name} uses {} cores, with its threads and children.", amount(cores)))
            }
        }
    }
}

/// Of `ranks`, those that are on files, or else those that compute, with the first one's work.
pub fn busiest(work: &[Option<Work>], ranks: &[Rank]) -> Option<(Vec<Rank>, Work)> {
    [true, false].into_iter().find_map(|on_files| {
        let is_such = |&rank: &Rank| work[rank].is_some_and(|work| work.is_on_files() == on_files);
        let such: Vec<Rank> = ranks.iter().copied().filter(is_such).collect();
        let first = work[*such.first()?]?;
        Some((such, first))
    })
}

pub fn on_files_claim(ranks: &[Rank], summary: String) -> Claim {
    let advice = "Let it finish: a checkpoint or an input file looks like this. To lose less, read and write in the \
                  background, or on a faster disk.";
    Claim::new(&io::CAUSE, ranks, summary, advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_read_of_the_memory_map_is_no_work_even_in_a_brief_stop() {
        let work = |read_bytes| Sums { read_bytes, sampled_s: 1.3, able_s: 1.3, ..Sums::default() }.work(false);
        assert!(work(180e3).is_none());
        assert!(matches!(work(2e6), Some(Work::Reading(_))));
    }
}
