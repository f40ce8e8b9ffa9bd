//! The metrics of a process, or of all its descendants together.

/// Hands the list to the macro `$consumer`, after its own arguments.
#[macro_export]
macro_rules! process_metrics {
    ($consumer:ident! { $($arguments:tt)* }) => { $consumer! { $($arguments)* metrics [
        /// Includes the recorder's own threads.
        change cpu_user_us: Microseconds => cpu_user_ns {
            meaning: "CPU time in the program's own code.",
        }
        change cpu_system_us: Microseconds => cpu_system_ns {
            meaning: "CPU time in the kernel.",
        }
        change run_delay_us: Microseconds => run_delay_ns {
            meaning: "Time in which the main thread was runnable but had no core.",
            chart: Chart::new("run_delay", "No core").not_exported(),
        }
        /// With many threads it comes in lumps.
        change other_threads_run_delay_us: Microseconds => other_threads_run_delay_ns {
            meaning: "Time that the other threads were runnable but had no core, summed.",
        }
        change voluntary_switches: Count => voluntary_switches {
            meaning: "How often a thread gave up its core to wait.",
        }
        change involuntary_switches: Count => involuntary_switches {
            meaning: "How often a thread had its core taken away.",
        }
        change minor_faults: Count => minor_faults {
            meaning: "Page faults that needed no read from a disk.",
        }
        change major_faults: Count => major_faults {
            meaning: "Faults that had to read a page from a disk or from swap.",
            chart: Chart::new("faults", "Page faults").only_by_key(),
        }
        change read_bytes: Bytes => read_bytes {
            meaning: "Read through `read` and its relatives, whether from a file, a pipe or a socket.",
        }
        change written_bytes: Bytes => written_bytes {
            meaning: "Written through `write` and its relatives.",
        }
        change disk_read_bytes: Bytes => disk_read_bytes {
            meaning: "Read from a block device.",
        }
        change disk_written_bytes: Bytes => disk_written_bytes {
            meaning: "Written to a block device.",
        }
        level threads: Count => threads {
            meaning: "The rank's threads, without perfmpi's own.",
            chart: Chart::new("threads", "Threads").only_by_key(),
        }
        /// For descendants, pages that they share count once for each.
        level resident_kib: Kibibytes => resident_bytes {
            meaning: "The memory that a rank has resident.",
            chart: Chart::new("memory", "Memory").exported_as("Resident memory"),
        }
        level peak_resident_kib: Kibibytes => peak_resident_bytes {
            meaning: "The most that has been resident so far.",
        }
        level swapped_kib: Kibibytes => swapped_bytes {
            meaning: "The rank's memory that is swapped out.",
            chart: Chart::new("swapped", "Swap").only_by_key(),
        }
        /// For a command without MPI, with itself.
        level processes: Count => processes {
            meaning: "How many descendants there are.",
        }
    // The dataset has the column `affinity` here.
    ] [
        /// What this and its run delay leave of the interval, it slept.
        change main_thread_cpu_us: Microseconds => main_thread_cpu_ns {
            meaning: "The main thread's part of the CPU time.",
        }
        /// Null if there is none, or the main thread did not lack a core.
        level cgroup_quota_millicores: Millicores => cgroup_quota_cores {
            meaning: "The tightest quota on the process's cgroup.",
        }
        /// From 0 to 1, and read together with that quota.
        level cgroup_throttled_percent: Percent => cgroup_throttled {
            meaning: "The share of its cgroup's periods in which the CPU quota ran out.",
            chart: Chart::new("throttled", "Throttled").only_by_key(),
        }
        /// The main thread is that one's.
        change lead_cpu_us: Microseconds => lead_cpu_ns {
            meaning: "For a command without MPI: the CPU time of its outermost process that does any work.",
        }
        /// Pauses of under a second are not seen.
        change suspended_us: Microseconds => suspended_ns {
            meaning: "Time in which the whole process was paused from outside, as by SIGSTOP.",
            chart: Chart::new("suspended", "Suspended").rare().not_exported(),
        }
        /// Null before Linux 4.5, like the next.
        level anonymous_kib: Kibibytes => anonymous_bytes {
            meaning: "The part of the resident memory that is private and backed by no file: heaps and stacks.",
        }
        level shared_kib: Kibibytes => shared_bytes {
            meaning: "The part of the resident memory that is shared memory, or mapped from a `tmpfs`.",
        }
        /// Null if there is none, or the process has not grown by 1 MiB since it was last read.
        level cgroup_memory_limit_kib: Kibibytes => cgroup_memory_limit_bytes {
            meaning: "The limit on memory of the process's cgroup, or of the one above it that has least left.",
        }
        /// Read together with that limit, like the next.
        level cgroup_memory_available_kib: Kibibytes => cgroup_memory_available_bytes {
            meaning: "What is left of that limit, with the page cache that can be dropped.",
        }
        level cgroup_memory_id: Count => cgroup_memory_id {
            meaning: "The inode of that cgroup. Processes of a host that have the same one share the limit.",
        }
    ] } };
}
