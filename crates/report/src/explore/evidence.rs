//! For each finding, the plots that show it, and where on the timeline to look.

use anyhow::Result;
use perfmpi_analysis::series::{Line, Track, mean, rounded};
use perfmpi_dataset::ranges::name_ranks;
use perfmpi_diagnosis::Finding;
use perfmpi_diagnosis::{EvidencePlot, Measure};
use serde::Serialize;

use super::{Explorer, Range, ZOOM, around};
use crate::report::Report;
use crate::timeline::Timeline;

/// A slowdown is shown over no fewer steps than this, and no less time, since counters come in fractions of a second.
const MIN_STEPS: f64 = 40.0;
const MIN_FOCUS_S: f64 = 4.0;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct EvidencePlots {
    /// The layer that shows it best.
    pub layer: &'static str,
    pub focus: Range,
    /// What the tracks cover.
    pub range: Range,
    pub tracks: Vec<Track>,
}

fn focus(Report { job, steps, .. }: &Report, finding: &Finding) -> Range {
    let whole = (job.from_s, job.to_s);
    let min_length_s = MIN_FOCUS_S.max(MIN_STEPS * steps.median_s.unwrap_or(0.0));
    match finding.onset_s {
        None => whole,
        Some(onset_s) if finding.cause.is_ending => {
            around(job.to_s, (job.to_s - onset_s).max(min_length_s / 2.0) * 1.5, whole)
        }
        Some(onset_s) => around(onset_s, min_length_s.max(job.duration_s / ZOOM), whole),
    }
}

pub fn of(explorer: &Explorer, finding: &Finding) -> Result<EvidencePlots> {
    let report = explorer.report;
    let EvidencePlot { layer, measure } = finding.cause.plot;
    let layer = finding.layer.unwrap_or(layer);
    let focus = focus(report, finding);
    // The last minute of a day is less than a pixel.
    let is_too_brief = finding.cause.is_ending && (focus.1 - focus.0) * ZOOM.sqrt() < report.job.duration_s;
    let close_up = is_too_brief.then(|| explorer.tile(focus)).transpose()?;
    let timeline = close_up.as_ref().map_or(&report.timeline, |tile| &tile.timeline);
    let of_cause = match measure {
        Measure::Nothing => None,
        Measure::Track(key) => timeline.track(key).cloned(),
        Measure::MeanOr(other) if timeline.layer(layer).is_none() => {
            against_the_others(report, timeline, finding, other, measure)
        }
        Measure::RestOfStep(other, _) => against_the_others(report, timeline, finding, other, measure),
        _ => against_the_others(report, timeline, finding, layer, measure),
    };
    let steps = timeline.track("steps").filter(|_| finding.onset_s.is_some() && !finding.cause.is_ending);
    Ok(EvidencePlots {
        layer: if report.timeline.layer(layer).is_some() { layer } else { "wait" },
        focus,
        range: (timeline.from_s, timeline.to_s),
        tracks: steps.cloned().into_iter().chain(of_cause).collect(),
    })
}

fn against_the_others(
    report: &Report,
    timeline: &Timeline,
    finding: &Finding,
    layer: &str,
    measure: Measure,
) -> Option<Track> {
    let layer = timeline.layer(layer)?;
    let steps = timeline.track("steps");
    // The samples behind a shorter bin than the steps' say nothing.
    let (bin_s, bins) = steps.map_or((layer.bin_s, layer.bins), |steps| (steps.bin_s, steps.lines[0].values.len()));
    let (metric, step_times) = match (measure, steps) {
        (Measure::PerStep(metric) | Measure::RestOfStep(_, metric), Some(steps)) => {
            (metric, Some(&steps.lines[0].values))
        }
        _ => (layer.metric, None),
    };
    let line = |label: String, rows: &[usize]| {
        let value = |bin: usize| {
            let range = (timeline.from_s + bin as f64 * bin_s, timeline.from_s + (bin + 1) as f64 * bin_s);
            let levels = rows.iter().filter_map(|&row| mean(timeline.between(layer.row(row), layer.bin_s, range)));
            let level = if let Measure::Highest = measure { levels.reduce(f32::max) } else { mean(levels) }?;
            let value = match (measure, step_times) {
                (Measure::RestOfStep(..), Some(step_times)) => (1.0 - level) * step_times[bin]?,
                (_, Some(step_times)) => level * step_times[bin]?,
                (_, None) => level,
            };
            Some(rounded(value, -9))
        };
        let how = if let Measure::Highest = measure { "highest of " } else { "mean of " };
        Line {
            label: format!("{}{label}", if rows.len() > 1 { how } else { "" }),
            values: (0..bins).map(value).collect(),
        }
    };
    let (named, others): (Vec<usize>, Vec<usize>) =
        (0..report.ranks.len()).partition(|&row| finding.ranks.binary_search(&report.ranks[row].rank).is_ok());
    let ranks_of = |rows: &[usize]| name_ranks(&rows.iter().map(|&row| report.ranks[row].rank).collect::<Vec<_>>());
    let lines = match (named.len(), others.len()) {
        (0, _) | (_, 0) => vec![line(ranks_of(&[&named[..], &others].concat()), &[named, others].concat())],
        (_, 1) => vec![line(ranks_of(&others), &others), line(ranks_of(&named), &named)],
        _ => vec![line("the others".into(), &others), line(ranks_of(&named), &named)],
    };
    Some(Track { metric, bin_s, lines })
}
