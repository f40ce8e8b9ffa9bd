//! The kernel's totals of what one process has used.

use perfmpi_format::readings::Usage;
use perfmpi_format::records::Span;
use perfmpi_runtime::procfs::{self, nth_number, number};

/// A main thread that waits for a core for this share of a sample, in percent, lacks one.
const STARVED_PERCENT: u64 = 10;

/// Memory, threads, I/O and the main thread's times, from the files under `/proc/<process>`.
pub fn from_files(process: &str, status: &str) -> Usage {
    let io = procfs::read(format!("/proc/{process}/io")).unwrap_or_default();
    let (main_thread_cpu_us, run_delay_us) = running_and_waiting_us(&format!("/proc/{process}")).unzip();
    Usage {
        main_thread_cpu_us,
        run_delay_us,
        read_bytes: number(&io, "rchar"),
        written_bytes: number(&io, "wchar"),
        disk_read_bytes: number(&io, "read_bytes"),
        disk_written_bytes: number(&io, "write_bytes"),
        threads: number(status, "Threads"),
        resident_kib: number(status, "VmRSS"),
        peak_resident_kib: number(status, "VmHWM"),
        swapped_kib: number(status, "VmSwap"),
        anonymous_kib: number(status, "RssAnon"),
        shared_kib: number(status, "RssShmem"),
        ..Usage::default()
    }
}

/// `change` is what the process used during `span`.
pub fn lacks_core(change: &Usage, span: Span) -> bool {
    change.run_delay_us.is_some_and(|waiting_us| waiting_us * 100 >= span.length_ns / 1000 * STARVED_PERCENT)
}

pub(crate) fn running_and_waiting_us(task: &str) -> Option<(u64, u64)> {
    let times = procfs::read(format!("{task}/schedstat"))?;
    Some((nth_number(&times, 0)? / 1000, nth_number(&times, 1)? / 1000))
}

pub fn from_rusage(who: libc::c_int) -> Usage {
    // SAFETY: zeroes are a valid `rusage`, and the pointer is to a live local.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    let microseconds = |time: libc::timeval| Some(time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64);
    Usage {
        cpu_user_us: microseconds(usage.ru_utime),
        cpu_system_us: microseconds(usage.ru_stime),
        voluntary_switches: Some(usage.ru_nvcsw as u64),
        involuntary_switches: Some(usage.ru_nivcsw as u64),
        minor_faults: Some(usage.ru_minflt as u64),
        major_faults: Some(usage.ru_majflt as u64),
        ..Usage::default()
    }
}
