//! Chooses the stretches of single calls to replay: all of a short run, and an even sample of each phase of a long one.

use anyhow::Result;
use perfmpi_dataset::tables::Gap;

use crate::axis::{Span, clip};
use crate::counters::Calls;
use crate::history::History;
use crate::scope::Scope;

const MAX_CALLS: f64 = 600_000.0;

/// A phase is sampled in so many parts, unless that would leave each rank fewer calls than this in one.
const MAX_PARTS: usize = 16;
const MIN_CALLS_PER_RANK: f64 = 200.0;

/// In calls for each rank. A replay of fewer shows only its own edges.
const MIN_WINDOW: f64 = 8.0;

pub struct Choice {
    pub span: Span,
    /// How much of the run's time each moment of it stands for.
    pub weight: f64,
}

/// `phases` are in order, and so is the result.
pub fn choose(scope: &Scope, history: &History, phases: &[Span]) -> Result<Vec<Choice>> {
    let mut traced = traced_spans(scope)?;
    let ranks = scope.members.len();
    let calls_by_bin: Vec<f64> = history
        .axis
        .all_bins()
        .map(|bin| scope.ranks().map(|rank| history.calls.get(rank, Calls::Count, bin)).sum())
        .collect();
    let calls_in = |span: Span| {
        let per_ns =
            history.axis.spread(span).map(|(bin, share)| share * calls_by_bin[bin] / history.axis.bin_ns as f64);
        per_ns.sum::<f64>() * (span.1 - span.0) as f64
    };
    if traced.len() > 1 {
        traced.retain(|&span| calls_in(span) >= MIN_WINDOW * ranks as f64);
    }
    let mut chosen = Vec::new();
    let each_phase = MAX_CALLS.max(MIN_CALLS_PER_RANK * ranks as f64) / phases.len() as f64;
    for &phase in phases {
        let max_parts = ((each_phase / MIN_CALLS_PER_RANK) as usize / ranks).clamp(1, MAX_PARTS) as i64;
        let parts = if calls_in(phase) <= each_phase { 1 } else { max_parts };
        let edge = |part: i64| phase.0 + (i128::from(phase.1 - phase.0) * i128::from(part) / i128::from(parts)) as i64;
        for part in (0..parts).map(|part| (edge(part), edge(part + 1))) {
            let mut left_ns =
                ((part.1 - part.0) as f64 * (each_phase / parts as f64 / calls_in(part)).min(1.0)).ceil() as i64;
            let take = |&span: &Span| {
                let (start, end) = clip(span, part);
                let length_ns = (end - start).min(left_ns);
                left_ns -= length_ns;
                (length_ns > 0).then_some((start, start + length_ns))
            };
            let spans: Vec<Span> = traced.iter().filter_map(take).collect();
            let weight = (part.1 - part.0) as f64 / spans.iter().map(|span| span.1 - span.0).sum::<i64>() as f64;
            chosen.extend(spans.into_iter().map(|span| Choice { span, weight }));
        }
    }
    Ok(chosen)
}

/// Where every call of every rank was kept, in order.
fn traced_spans(scope: &Scope) -> Result<Vec<Span>> {
    if !scope.ranks_missing().is_empty() {
        return Ok(Vec::new());
    }
    let cut_short = scope.members.iter().filter(|member| !member.is_whole());
    let mut gaps: Vec<Span> = cut_short.map(|member| (member.life.1, i64::MAX)).collect();
    scope.dataset.scan(|gap: &Gap| gaps.extend(scope.rank(gap.process).map(|_| (gap.start_ns, gap.end_ns))))?;
    gaps.push((scope.axis.span.1, i64::MAX));
    gaps.sort_unstable();
    let mut reached = scope.axis.span.0;
    let before = |(start, end): Span| {
        let span = (reached, start);
        reached = reached.max(end);
        (span.0 < span.1).then_some(span)
    };
    Ok(gaps.into_iter().filter_map(before).collect())
}
