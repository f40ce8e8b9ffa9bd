//! Sets of sampled numbers, any of which may be missing.
//!
//! A set is stored as a bit mask of the fields present, then their values, so a field added at the end reads as
//! missing from older files. A `change` field is stored as its rise since the sample before; a `level` as it stands.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! readings {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $kind:ident $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: Option<u64>,)*
        }

        impl $name {
            /// Turns running totals into changes since `before`. Levels stay as they are.
            pub fn since(&self, before: &Self) -> Self {
                Self { $($field: readings!(@$kind self.$field, before.$field),)* }
            }

            /// Adds `other`, field by field. A field is missing only if both lack it.
            pub fn add(&mut self, other: &Self) {
                $(self.$field = other.$field.map(|value| value.saturating_add(self.$field.unwrap_or(0))).or(self.$field);)*
            }

            /// The running totals without the levels.
            pub fn totals(&self) -> Self {
                Self { $($field: readings!(@total $kind self.$field),)* }
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let fields = [$(self.$field),*];
                let mask: u64 = fields.iter().enumerate().map(|(bit, field)| u64::from(field.is_some()) << bit).sum();
                (mask, fields.into_iter().flatten().collect::<Vec<u64>>()).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let (mask, values) = <(u64, Vec<u64>)>::deserialize(deserializer)?;
                let mut values = values.into_iter();
                let mut fields = (0..64).map(|bit| if mask >> bit & 1 == 1 { values.next() } else { None });
                Ok(Self { $($field: fields.next().flatten(),)* })
            }
        }
    };
    (@change $now:expr, $before:expr) => { $now.zip($before).map(|(now, before)| now.saturating_sub(before)) };
    (@level $now:expr, $before:expr) => {{ let _ = $before; $now }};
    (@total change $value:expr) => { $value };
    (@total level $value:expr) => { None };
}

readings! {
    /// What a process uses, or all of its descendants together.
    Usage {
        change cpu_user_us,
        change cpu_system_us,
        /// Time that the main thread was runnable but had no core.
        change run_delay_us,
        /// The same, summed over the other threads. Read less often when there are many.
        change other_threads_run_delay_us,
        change voluntary_switches,
        change involuntary_switches,
        change minor_faults,
        change major_faults,
        /// Through `read` and its relatives, from any source.
        change read_bytes,
        change written_bytes,
        change disk_read_bytes,
        change disk_written_bytes,
        level threads,
        level resident_kib,
        level peak_resident_kib,
        level swapped_kib,
        /// For descendants, and for a task: how many there are.
        level processes,
        /// The main thread's part of the CPU time. With its run delay, that shows how long it slept.
        change main_thread_cpu_us,
        /// Of the process's own cgroup. These two are read only while the main thread lacks a core.
        level cgroup_quota_millicores,
        level cgroup_throttled_percent,
        /// For a task: the CPU time of the one process whose main thread stands for it.
        change lead_cpu_us,
    }
}

readings! {
    /// MPI objects that the program holds, and what became of its requests so far.
    Handles {
        level requests,
        level pending_receives,
        level requests_freed,
        level receives_cancelled,
        level communicators,
        level datatypes,
        level windows,
        level files,
    }
}

readings! {
    /// What the recorder could not keep, as running totals.
    Losses {
        /// Detail that was due to be kept, but came faster than it could be written.
        level dropped_events,
        /// Receives and persistent requests pushed out of the full request table.
        level forgotten_requests,
        /// Messages whose peer is outside the world, or on a communicator that is not tracked.
        level unattributed_messages,
        /// Regions and values past the limits on names and nesting.
        level dropped_annotations,
        /// Requests that ended after so many newer ones had begun that only their counts were kept.
        level requests_without_detail,
        /// Samples of Python stacks that lost frames, past the limits on depth and on distinct frames.
        level incomplete_stacks,
    }
}

readings! {
    /// A node as a whole.
    NodeUsage {
        change cpu_user_ms,
        change cpu_system_ms,
        change cpu_idle_ms,
        change cpu_iowait_ms,
        change cpu_steal_ms,
        level runnable_threads,
        level memory_total_kib,
        level memory_available_kib,
        level swap_total_kib,
        level swap_used_kib,
        change swapped_in_pages,
        change swapped_out_pages,
        change cpu_pressure_us,
        change memory_pressure_us,
        change io_pressure_us,
        change network_received_bytes,
        change network_sent_bytes,
        change cgroup_periods,
        change cgroup_throttled_periods,
        change cgroup_throttled_us,
        /// The cgroup's quota, in thousandths of a core. Missing when there is none.
        level cgroup_quota_millicores,
    }
}

readings! {
    /// One GPU.
    GpuUsage {
        level utilisation_percent,
        level memory_utilisation_percent,
        level memory_used_bytes,
        level memory_total_bytes,
        level power_mw,
        change energy_mj,
        level temperature_c,
        level sm_clock_mhz,
        level memory_clock_mhz,
        /// NVML's bit mask.
        level throttle_reasons,
        level memory_reserved_mib,
        /// 1 once the driver no longer reaches it.
        level lost,
        /// These and the rest are means since the last sample that had them.
        level sm_activity_permille,
        level sm_occupancy_permille,
        level tensor_permille,
        level fp64_permille,
        level fp32_permille,
        level fp16_permille,
        level dram_permille,
        level pcie_sent_kib_s,
        level pcie_received_kib_s,
        level nvlink_sent_kib_s,
        level nvlink_received_kib_s,
        level c2c_sent_kib_s,
        level c2c_received_kib_s,
    }
}

readings! {
    /// One level of a notebook, with what it may use. The dataset's `level_samples` says what each means.
    LevelUsage {
        change cpu_us,
        level millicores,
        level memory_kib,
        level peak_memory_kib,
        level memory_limit_kib,
        change read_bytes,
        change written_bytes,
        change read_calls,
        change write_calls,
        change disk_read_bytes,
        change disk_written_bytes,
        level processes,
        level gpus_held,
        level gpu_permille,
        level gpu_bandwidth_permille,
        level gpu_memory_bytes,
        level gpu_memory_limit_bytes,
        level idlest_gpu_permille,
        level idlest_gpu_bytes,
    }
}
