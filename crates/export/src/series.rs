//! The sampled metrics and the program's values, as counters for a viewer to plot.

use anyhow::Result;
use perfmpi_dataset::tables::{CounterAmounts, GpuMetric, GpuProcess, GpuSample, NodeSample, ProcessSample, Value};
use perfmpi_dataset::{Name, Sample, Span};
use perfmpi_units::Unit;
use rustc_hash::FxHashMap;

use crate::cut::Cut;
use crate::track::{Row, Track};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    Sample,
    /// A GPU's hardware counter, from a trace.
    Hardware,
    Program,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CounterTrack {
    pub name: Name,
    /// Chosen so that whole numbers are precise enough. Empty if the name says, or nothing does.
    pub unit: &'static str,
    pub origin: Origin,
}

/// The name of a unit in an export, and what its values are multiplied by.
fn exported_unit(unit: Unit) -> (&'static str, f64) {
    match unit {
        Unit::Share => ("%", 100.0),
        Unit::Cores => ("% of a core", 100.0),
        Unit::Ranks | Unit::Count => ("count", 1.0),
        Unit::PerSecond => ("1/s", 1.0),
        Unit::Seconds => ("ns", 1e9),
        Unit::Bytes => ("B", 1.0),
        Unit::BytesPerSecond => ("B/s", 1.0),
        Unit::Watts => ("W", 1.0),
        Unit::Celsius => ("°C", 1.0),
        Unit::Megahertz => ("MHz", 1.0),
    }
}

/// Gets a track, a time, a series and its value.
type Visit<'a> = &'a mut dyn FnMut(Track, i64, CounterTrack, f64);

pub fn read(cut: &Cut, visit: Visit) -> Result<()> {
    let own_track = |sample: &ProcessSample| cut.member(sample.process).filter(|_| !sample.children).map(Track::main);
    read_samples(cut, own_track, visit)?;
    if cut.has_gaps()? {
        read_time_in_mpi(cut, visit)?;
    }
    read_values(cut, visit)?;

    let gpus = GpuTracks::read(cut)?;
    read_samples(cut, |sample: &GpuSample| gpus.track(sample.host, sample.gpu), visit)?;
    cut.scan(|&GpuMetric { host, gpu, at_ns, name, value }: &GpuMetric| {
        if let Some(track) = gpus.track(host, gpu).filter(|_| cut.clip((at_ns, at_ns)).is_some()) {
            visit(track, at_ns, CounterTrack { name, unit: "", origin: Origin::Hardware }, value);
        }
    })?;

    // A host's counters go with its first rank.
    read_samples(cut, |sample: &NodeSample| cut.hosts.get(&sample.host).copied().map(Track::main), visit)
}

/// A value stands at the start of its interval, since viewers hold it until the next. `None` outside the member's life.
fn time_of_value(cut: &Cut, member: u32, span: Span) -> Option<i64> {
    let (start_ns, end_ns) = cut.clip(span)?;
    let (born_ns, ended_ns) = cut.life(member)?;
    (born_ns < end_ns && start_ns <= ended_ns).then_some(start_ns.max(born_ns))
}

fn read_samples<S: Sample>(cut: &Cut, track_of: impl Fn(&S) -> Option<Track>, visit: Visit) -> Result<()> {
    let exported: Vec<_> = S::series().into_iter().filter_map(|it| Some((it.chart.export_title?, it))).collect();
    if exported.is_empty() {
        return Ok(());
    }
    cut.scan(|sample: &S| {
        let Some(track) = track_of(sample) else { return };
        let Some(at_ns) = time_of_value(cut, track.member, sample.span()) else { return };
        for (title, series) in &exported {
            let Some(value) = series.value(sample) else { continue };
            let (unit, scale) = exported_unit(series.unit);
            visit(track, at_ns, CounterTrack { name: Name(title), unit, origin: Origin::Sample }, value * scale);
        }
    })
}

fn read_values(cut: &Cut, visit: Visit) -> Result<()> {
    cut.scan(|&Value { process, thread, at_ns, name, value }: &Value| {
        let Some((member, _)) = cut.place(process, (at_ns, at_ns)) else { return };
        if value.is_finite() {
            let series = CounterTrack { name, unit: "", origin: Origin::Program };
            visit(Track { member, row: Row::Thread(thread) }, at_ns, series, value);
        }
    })
}

/// A GPU's counters go with the first rank that uses it, or else with the first on its host.
struct GpuTracks<'a> {
    cut: &'a Cut<'a>,
    /// By host and GPU. `None` if only ranks outside the cut use it.
    owners: FxHashMap<(Name, u32), Option<u32>>,
}

impl<'a> GpuTracks<'a> {
    fn read(cut: &'a Cut<'a>) -> Result<Self> {
        let mut owners: FxHashMap<_, Option<u32>> = FxHashMap::default();
        cut.dataset.scan(|holder: &GpuProcess| {
            if let Some(process) = holder.process {
                let owner = owners.entry((holder.host, holder.gpu)).or_default();
                *owner = owner.iter().copied().chain(cut.member(process)).min();
            }
        })?;
        Ok(Self { cut, owners })
    }

    fn track(&self, host: Name, gpu: u32) -> Option<Track> {
        let member = match self.owners.get(&(host, gpu)) {
            Some(&owner) => owner?,
            None => *self.cut.hosts.get(&host)?,
        };
        Some(Track { member, row: Row::Metrics { gpu } })
    }
}

fn read_time_in_mpi(cut: &Cut, visit: Visit) -> Result<()> {
    let series = CounterTrack { name: Name("Time in MPI"), unit: "%", origin: Origin::Sample };
    shares_in_mpi(cut, |process, span, share| {
        let Some(member) = cut.member(process) else { return };
        if let Some(at_ns) = time_of_value(cut, member, span) {
            visit(Track::main(member), at_ns, series, share * 100.0);
        }
    })
}

/// From the counters, which also cover the time without single calls. A recording's rows of one interval lie together.
fn shares_in_mpi(cut: &Cut, mut visit: impl FnMut(u32, Span, f64)) -> Result<()> {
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
    for (process, last) in open {
        close(process, last, i64::MAX);
    }
    Ok(())
}
