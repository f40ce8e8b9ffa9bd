//! `perfmpi attach`: records the ranks of a job that is already running, without stopping them.

mod mpi_time;
mod rank;
mod ranks;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use perfmpi_launch::settings::Settings;
use perfmpi_launch::{job, job_id, warnings};
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::status::has_failed;
use perfmpi_stacks::Random;

use self::rank::AttachedRank;
use self::ranks::Target;

const SECOND_NS: u64 = 1_000_000_000;

/// The ranks' stacks are read one after another: at most this often, and with this long for each.
const MIN_PERIOD_NS: u64 = 20_000_000;
const PERIOD_PER_RANK_NS: u64 = 2_000_000;

/// A long recording is sampled less and less often: the period is this part of its age, up to a limit.
const AGE_IN_PERIODS: u64 = 3000;
const MAX_PERIOD_NS: u64 = SECOND_NS / 2;

/// The ranks that were found, which may all be read.
pub struct Job(Vec<Target>);

/// The signals with which a user ends the recording early.
struct Interruption(libc::sigset_t);

impl Interruption {
    /// The recording's own threads block every signal.
    fn catch() -> Self {
        // SAFETY: zeroes are a valid signal set and action, and the pointers are to live locals.
        unsafe {
            let (mut signals, mut action): (libc::sigset_t, libc::sigaction) = std::mem::zeroed();
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                // One that is ignored, as under nohup, stays so.
                if libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction != libc::SIG_IGN {
                    libc::sigaddset(&mut signals, signal);
                }
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
            Self(signals)
        }
    }

    fn comes_before(&self, due_ns: u64) -> bool {
        let left = Duration::from_nanos(due_ns.saturating_sub(now_ns()));
        let timeout = libc::timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() };
        // SAFETY: the pointers are to live values, or null.
        unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &timeout) > 0 }
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live value.
        unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &self.0, std::ptr::null_mut()) };
    }
}

impl Job {
    /// A launcher's id stands for its ranks on this host.
    pub fn find(pids: &[u32]) -> io::Result<Self> {
        ranks::find(pids).map(Self).map_err(io::Error::other)
    }

    pub fn ranks(&self) -> Vec<u32> {
        self.0.iter().map(|target| target.rank).collect()
    }

    /// Makes the folder of this recording, in the folder of all recordings.
    pub fn make_folder(&self, parent: Option<&Path>) -> io::Result<PathBuf> {
        let id = job_id::chosen_id().unwrap_or_else(|| job_id::id_of_process(std::process::id()) + "-attach");
        let folder = std::path::absolute(parent.map_or_else(job::folder, Path::to_owned))?.join(id);
        std::fs::create_dir_all(&folder).map_err(|error| {
            io::Error::other(format!("cannot write to {folder:?}: {error}; -o chooses another folder"))
        })?;
        Ok(folder)
    }

    /// Returns after `length`, or once the user interrupts it or a rank has ended.
    pub fn record(&self, folder: &Path, length: Duration) -> io::Result<()> {
        warnings::report_failures();
        job::adopt(folder);
        let interruption = Interruption::catch();
        let settings = Settings::from_environment();
        let mut ranks =
            self.0.iter().map(|target| AttachedRank::start(target, &settings)).collect::<io::Result<Vec<_>>>()?;

        let least_ns = MIN_PERIOD_NS.max(PERIOD_PER_RANK_NS * ranks.len() as u64);
        let start_ns = now_ns();
        let end_ns = start_ns + length.as_nanos() as u64;
        let mut random = Random::default();
        let mut period_ns = least_ns;
        let mut due_ns = start_ns;
        let mut tick_ns = start_ns + SECOND_NS;
        while due_ns < end_ns && !interruption.comes_before(due_ns) && !has_failed() {
            ranks.iter_mut().for_each(|rank| rank.sample_stacks(period_ns));
            if now_ns() >= tick_ns {
                // The others then only wait to be killed.
                if ranks.iter().any(AttachedRank::has_ended) {
                    break;
                }
                ranks.iter_mut().try_for_each(|rank| rank.tick(SECOND_NS))?;
                tick_ns = now_ns() + SECOND_NS;
            }
            period_ns = ((now_ns() - start_ns) / AGE_IN_PERIODS).min(MAX_PERIOD_NS).max(least_ns);
            due_ns = random.next_moment_ns(due_ns, period_ns);
        }
        ranks.iter_mut().try_for_each(AttachedRank::finish)?;
        if has_failed() { Err(io::Error::other("the recording is incomplete")) } else { Ok(()) }
    }
}
