//! The CPU, memory and I/O that each rank used.

use anyhow::Result;
use perfmpi_dataset::tables::ProcessSample;

use crate::axis::{Means, accrue, clip, seconds};
use crate::scope::Scope;

#[derive(Clone)]
pub struct RankUsage {
    pub cpu_s: Option<f64>,
    pub run_delay_s: Option<f64>,
    pub children_cpu_s: Option<f64>,
    pub max_rss_bytes: Option<u64>,
    pub cpu: Means,
    pub run_delay: Means,
    pub resident: Means,
    pub io: Means,
    pub children_cpu: Means,
}

/// By rank.
pub fn read(scope: &Scope) -> Result<Vec<RankUsage>> {
    let (axis, means) = (&scope.axis, || Means::new(&scope.axis));
    let (cpu_s, run_delay_s, children_cpu_s, max_rss_bytes) = Default::default();
    let (cpu, run_delay, resident, io, children_cpu) = (means(), means(), means(), means(), means());
    let nothing =
        RankUsage { cpu_s, run_delay_s, children_cpu_s, max_rss_bytes, cpu, run_delay, resident, io, children_cpu };
    let mut ranks = vec![nothing; scope.members.len()];
    scope.inside().scan(|sample: &ProcessSample| {
        let Some(rank) = scope.selected_rank(sample.process) else { return };
        let (usage, span) = (&mut ranks[rank], (sample.start_ns, sample.end_ns));
        // Unlike calls, CPU time accrues inside `MPI_Init` and `MPI_Finalize` too, and that part is left out.
        let (start, end) = clip(clip(span, scope.members[rank].life), axis.span);
        let share = (end - start) as f64 / (span.1 - span.0).max(1) as f64;
        let cpu_s = sample.cpu_user_ns.zip(sample.cpu_system_ns).map(|(user, system)| seconds(user + system));
        if sample.children {
            accrue(&mut usage.children_cpu_s, cpu_s, share);
            return usage.children_cpu.rate(axis, span, cpu_s);
        }
        accrue(&mut usage.cpu_s, cpu_s, share);
        accrue(&mut usage.run_delay_s, sample.run_delay_ns.map(seconds), share);
        // The kernel's peak catches what falls between samples, but cannot be had for a later part of the run.
        if share > 0.0 || (axis.span.0 == 0 && sample.end_ns <= axis.span.1) {
            let peak = sample.peak_resident_bytes.filter(|_| axis.span.0 == 0);
            usage.max_rss_bytes = usage.max_rss_bytes.max(sample.resident_bytes).max(peak);
        }
        usage.cpu.rate(axis, span, cpu_s);
        usage.run_delay.rate(axis, span, sample.run_delay_ns.map(seconds));
        usage.resident.level(axis, span, sample.resident_bytes.map(|bytes| bytes as f64));
        usage.io.rate(
            axis,
            span,
            sample.read_bytes.zip(sample.written_bytes).map(|(read, written)| (read + written) as f64),
        );
    })?;
    Ok(ranks)
}
