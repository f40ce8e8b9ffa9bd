//! The series that are computed from several metrics, and their place among those of one.

use perfmpi_metrics::{Chart, Kind};
use perfmpi_units::Unit;

use crate::reader::Span;
use crate::series::{Sample, Series};
use crate::tables::{GpuSample, NodeSample, ProcessSample};

pub const PROCESS_CPU: Series<ProcessSample> = Series {
    chart: Chart::new("cpu", "CPU"),
    meaning: "Cores in use. MPI spins while it waits, so a waiting rank looks busy too.",
    kind: Kind::Change,
    unit: Unit::Cores,
    read: |sample| Some(sum([sample.cpu_user_ns, sample.cpu_system_ns])? / 1e9),
};

const PROCESS_IO: Series<ProcessSample> = Series {
    chart: Chart::new("io", "I/O").exported_as("Read and written"),
    meaning: "Bytes read and written through files, pipes and sockets.",
    kind: Kind::Change,
    unit: Unit::BytesPerSecond,
    read: |sample| sum([sample.read_bytes, sample.written_bytes]),
};

pub const NODE_CPU: Series<NodeSample> = Series {
    chart: Chart::new("node_cpu", "Node CPU").not_exported(),
    meaning: "The share of all the host's cores that was busy, other jobs included.",
    kind: Kind::Level,
    unit: Unit::Share,
    read: |sample| Some(sum([sample.cpu_user_ns, sample.cpu_system_ns])? / sample.all_cpu_ns()?),
};

const NODE_MEMORY: Series<NodeSample> = Series {
    chart: Chart::new("node_memory", "Node memory").not_exported(),
    meaning: "Memory in use on the host, not counting caches that it can drop.",
    kind: Kind::Level,
    unit: Unit::Bytes,
    read: |sample| Some(sample.memory_used_bytes()? as f64),
};

const NODE_NETWORK: Series<NodeSample> = Series {
    chart: Chart::new("network", "Network").not_exported(),
    meaning: "Bytes sent and received over the host's interfaces, without loopback and RDMA.",
    kind: Kind::Change,
    unit: Unit::BytesPerSecond,
    read: |sample| sum([sample.network_received_bytes, sample.network_sent_bytes]),
};

pub const GPU_MEMORY_FREE: Series<GpuSample> = Series {
    chart: Chart::new("memory_free", "Memory free").only_by_key(),
    meaning: "What neither processes nor the driver hold of it.",
    kind: Kind::Level,
    unit: Unit::Bytes,
    read: |sample| {
        let taken = sample.memory_used_bytes?.saturating_add(sample.memory_reserved_bytes.unwrap_or(0));
        Some(sample.memory_total_bytes?.saturating_sub(taken) as f64)
    },
};

/// `None` if any is missing.
fn sum<const N: usize>(values: [Option<u64>; N]) -> Option<f64> {
    values.into_iter().try_fold(0, |sum: u64, value| Some(sum.saturating_add(value?))).map(|sum| sum as f64)
}

fn on_timeline<S: Copy>(parts: &[&[Series<S>]]) -> Vec<Series<S>> {
    parts.concat().into_iter().filter(|series| series.chart.is_on_timeline).collect()
}

impl NodeSample {
    /// The time of all cores together, unless that is none.
    fn all_cpu_ns(&self) -> Option<f64> {
        let times = [self.cpu_user_ns, self.cpu_system_ns, self.cpu_idle_ns, self.cpu_iowait_ns, self.cpu_steal_ns];
        sum(times).filter(|&all_ns| all_ns > 0.0)
    }

    pub fn steal_share(&self) -> Option<f64> {
        Some(self.cpu_steal_ns? as f64 / self.all_cpu_ns()?)
    }

    pub fn memory_used_bytes(&self) -> Option<u64> {
        Some(self.memory_total_bytes?.saturating_sub(self.memory_available_bytes?))
    }
}

impl Sample for ProcessSample {
    fn series() -> Vec<Series<Self>> {
        on_timeline(&[&[PROCESS_CPU], Self::DECLARED_SERIES, &[PROCESS_IO]])
    }

    fn span(&self) -> Span {
        (self.start_ns, self.end_ns)
    }
}

impl Sample for NodeSample {
    fn series() -> Vec<Series<Self>> {
        on_timeline(&[&[NODE_CPU, NODE_MEMORY, NODE_NETWORK], Self::DECLARED_SERIES])
    }

    fn span(&self) -> Span {
        (self.start_ns, self.end_ns)
    }
}

impl Sample for GpuSample {
    fn series() -> Vec<Series<Self>> {
        on_timeline(&[Self::DECLARED_SERIES])
    }

    fn span(&self) -> Span {
        (self.start_ns, self.end_ns)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use perfmpi_format::readings::Usage;

    use super::*;

    #[test]
    fn a_recorded_change_is_plotted_as_a_rate_and_a_level_as_it_is() {
        let usage = Usage { run_delay_us: Some(500_000), resident_kib: Some(3), ..Usage::default() };
        let sample = ProcessSample { end_ns: 2_000_000_000, ..ProcessSample::of_recorded(&usage) };
        let plotted = |key| {
            let series = ProcessSample::series_by_key(key);
            (series.value(&sample), series.unit)
        };
        assert!(matches!(plotted("run_delay"), (Some(0.25), Unit::Share)));
        assert!(matches!(plotted("memory"), (Some(3072.0), Unit::Bytes)));
        assert!(matches!(plotted("faults"), (None, Unit::PerSecond)));
    }

    #[test]
    fn no_two_series_have_one_key() {
        fn keys<S: Sample>(declared: &[Series<S>]) -> Vec<&'static str> {
            let only_by_key = declared.iter().copied().filter(|series| !series.chart.is_on_timeline);
            only_by_key.chain(S::series()).map(|series| series.chart.key).collect()
        }
        let of_processes = keys(ProcessSample::DECLARED_SERIES);
        let all = [of_processes, keys(NodeSample::DECLARED_SERIES), keys(GpuSample::DECLARED_SERIES)].concat();
        assert_eq!(BTreeSet::from_iter(&all).len(), all.len(), "{all:?}");
    }
}
