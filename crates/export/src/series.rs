//! The sampled metrics and the program's values, as counters for a viewer to plot.

use anyhow::Result;
use perfmpi_dataset::tables::{CounterAmounts, GpuMetric, GpuSample, ProcessSample, Value};
use perfmpi_dataset::{Name, Span};
use rustc_hash::FxHashMap;

use crate::cut::Cut;
use crate::timeline::{Row, Track};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Sample,
    /// A GPU's hardware counter, from a trace.
    Hardware,
    Program,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Series {
    pub name: Name,
    /// Chosen so that whole numbers are precise enough. Empty if the name says, or nothing does.
    pub unit: &'static str,
    pub origin: Origin,
}

type Reading<R> = (&'static str, &'static str, fn(&R) -> Option<f64>);

fn real(value: Option<u64>) -> Option<f64> {
    value.map(|value| value as f64)
}

fn per_second(sample: &ProcessSample, amounts: [Option<u64>; 2]) -> Option<f64> {
    Some((real(amounts[0])? + real(amounts[1])?) * 1e9 / (sample.end_ns - sample.start_ns).max(1) as f64)
}

const OF_PROCESSES: [Reading<ProcessSample>; 3] = [
    ("CPU", "% of a core", |it| Some(per_second(it, [it.cpu_user_ns, it.cpu_system_ns])? / 1e7)),
    ("Resident memory", "B", |it| real(it.resident_bytes)),
    ("Read and written", "B/s", |it| per_second(it, [it.read_bytes, it.written_bytes])),
];

const OF_GPUS: [Reading<GpuSample>; 8] = [
    ("GPU utilisation", "%", |it| Some(it.utilisation? * 100.0)),
    ("GPU memory", "B", |it| real(it.memory_used_bytes)),
    ("GPU power", "W", |it| it.power_w),
    ("GPU temperature", "°C", |it| real(it.temperature_c)),
    ("GPU clock", "MHz", |it| real(it.sm_clock_mhz)),
    ("SM activity", "%", |it| Some(it.sm_activity? * 100.0)),
    ("Tensor activity", "%", |it| Some(it.tensor_activity? * 100.0)),
    ("DRAM activity", "%", |it| Some(it.dram_activity? * 100.0)),
];

/// A sample's level stands at the start of its interval, since viewers hold a value until the next.
pub fn read(cut: &Cut, mut visit: impl FnMut(Track, i64, Series, f64)) -> Result<()> {
    let sampled = |name, unit| Series { name: Name(name), unit, origin: Origin::Sample };
    let main = |member| Track { member, row: Row::Thread(0) };
    let while_alive = |process: u32, span: Span| {
        let (member, (start_ns, end_ns)) = cut.place(process, span)?;
        cut.life(member).filter(|life| life.0 < end_ns && start_ns <= life.1).map(|life| (member, start_ns.max(life.0)))
    };
    cut.scan(|sample: &ProcessSample| {
        let Some((member, at_ns)) =
            while_alive(sample.process, (sample.start_ns, sample.end_ns)).filter(|_| !sample.children)
        else {
            return;
        };
        for (name, unit, read) in OF_PROCESSES {
            read(sample).inspect(|&value| visit(main(member), at_ns, sampled(name, unit), value));
        }
    })?;
    if cut.has_gaps()? {
        time_in_mpi(cut, |process, span, share| {
            while_alive(process, span)
                .inspect(|&(member, at_ns)| visit(main(member), at_ns, sampled("Time in MPI", "%"), share * 100.0));
        })?;
    }
    cut.scan(|value: &Value| {
        if let Some((member, _)) =
            cut.place(value.process, (value.at_ns, value.at_ns)).filter(|_| value.value.is_finite())
        {
            let series = Series { name: value.name, unit: "", origin: Origin::Program };
            visit(Track { member, row: Row::Thread(value.thread) }, value.at_ns, series, value.value);
        }
    })?;

    // A GPU's counters go with the first rank that uses it, or else with the first on its host.
    let mut owners: FxHashMap<(Name, u32), Option<u32>> = FxHashMap::default();
    cut.dataset.scan(|holder: &perfmpi_dataset::tables::GpuProcess| {
        if let Some(process) = holder.process {
            let owner = owners.entry((holder.host, holder.gpu)).or_default();
            *owner = owner.iter().copied().chain(cut.member(process)).min();
        }
    })?;
    let of_gpu = |host: Name, gpu: u32| {
        let member = owners.get(&(host, gpu)).copied().unwrap_or_else(|| cut.hosts.get(&host).copied())?;
        Some(Track { member, row: Row::Metrics { gpu } })
    };
    cut.scan(|sample: &GpuSample| {
        let found = of_gpu(sample.host, sample.gpu).and_then(|track| {
            Some((track, while_alive(cut.members[track.member as usize].process, (sample.start_ns, sample.end_ns))?))
        });
        let Some((track, (_, at_ns))) = found else { return };
        for (name, unit, read) in OF_GPUS {
            read(sample).inspect(|&value| visit(track, at_ns, sampled(name, unit), value));
        }
    })?;
    cut.scan(|&GpuMetric { host, gpu, at_ns, name, value }: &GpuMetric| {
        if let Some(track) = of_gpu(host, gpu).filter(|_| cut.clip((at_ns, at_ns)).is_some()) {
            visit(track, at_ns, Series { name, unit: "", origin: Origin::Hardware }, value);
        }
    })
}

/// From the counters, which also cover the time without single calls. A recording's rows of one interval lie together.
fn time_in_mpi(cut: &Cut, mut visit: impl FnMut(u32, Span, f64)) -> Result<()> {
    let mut open: FxHashMap<u32, (Span, u64)> = FxHashMap::default();
    let mut close = |process: u32, (span, time_ns): (Span, u64), next_ns: i64| {
        visit(process, span, (time_ns as f64 / (span.1 - span.0).max(1) as f64).min(1.0));
        if next_ns > span.1 {
            visit(process, (span.1, next_ns), 0.0);
        }
    };
    cut.scan(|counter: &CounterAmounts| {
        let span = (counter.start_ns, counter.end_ns);
        let own = open.entry(counter.process).or_insert((span, 0));
        if own.0 != span {
            close(counter.process, std::mem::replace(own, (span, 0)), span.0);
        }
        own.1 = own.1.saturating_add(counter.time_ns);
    })?;
    open.into_iter().for_each(|(process, last)| close(process, last, i64::MAX));
    Ok(())
}
