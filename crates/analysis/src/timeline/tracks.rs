//! The metrics that are drawn as a few lines.

use super::{Layer, Line, Metric, Track, Unit, mean, rounded};
use crate::axis::seconds;
use crate::history::History;
use crate::scope::Scope;
use crate::steps::Progress;

/// With more ranks, hosts or GPUs than this, a track shows their highest, mean and lowest.
const MOST_LINES: usize = 6;

const STEPS: Metric =
    Metric::new("steps", "Step time", Unit::Seconds, "How long one step of the job took, on average.");
const SPLIT: Metric = Metric::new("split", "All ranks", Unit::Share, "How the ranks spent their time, on average.");

pub fn all(scope: &Scope, layers: &[Layer], of_nodes: &[Track], history: &History, progress: &Progress) -> Vec<Track> {
    let find = |key: &&str| layers.iter().find(|layer| layer.metric.key == *key);
    let by_rank = |layer: &Layer| -> Vec<Line> {
        let line = |(at, (_, member)): (usize, (usize, &crate::scope::Member))| Line {
            label: format!("rank {}", member.rank),
            values: layer.row(at).to_vec(),
        };
        scope.selected().enumerate().map(line).collect()
    };
    let split = ["compute", "wait", "transfer"].iter().filter_map(find);
    let split = split.map(|layer| combined(&by_rank(layer), layer.metric.title.into(), mean));
    let of_ranks = ["cpu", "memory", "io"].iter().filter_map(find).map(|layer| Track {
        metric: layer.metric,
        bin_s: layer.bin_s,
        lines: envelope(by_rank(layer), "ranks"),
    });

    let mut tracks: Vec<Track> = steps(history, progress).into_iter().collect();
    tracks.extend(scope.uses_mpi().then(|| Track {
        metric: SPLIT,
        bin_s: seconds(scope.axis.bin_ns),
        lines: split.collect(),
    }));
    tracks.extend(of_ranks.chain(of_nodes.iter().cloned()));
    let values = tracks.iter_mut().flat_map(|track| &mut track.lines).flat_map(|line| &mut line.values);
    values.flatten().for_each(|value| *value = rounded(*value, -9));
    tracks
}

fn steps(history: &History, progress: &Progress) -> Option<Track> {
    let step_s = |bin: usize| progress.step_s_at(&history.axis, bin).map(|step_s| step_s as f32);
    let line = Line { label: "step".into(), values: history.all_bins().map(step_s).collect() };
    line.values.iter().any(Option::is_some).then(|| Track {
        metric: STEPS,
        bin_s: seconds(history.axis.bin_ns),
        lines: vec![line],
    })
}

/// Few lines stay as they are. `noun` is what they are of.
pub fn envelope(lines: Vec<Line>, noun: &str) -> Vec<Line> {
    if lines.len() <= MOST_LINES {
        return lines;
    }
    vec![
        combined(&lines, format!("mean of {} {noun}", lines.len()), mean),
        combined(&lines, "highest".into(), |values| values.into_iter().reduce(f32::max)),
        combined(&lines, "lowest".into(), |values| values.into_iter().reduce(f32::min)),
    ]
}

fn combined(lines: &[Line], label: String, combine: fn(Vec<f32>) -> Option<f32>) -> Line {
    let at = |bin: usize| combine(lines.iter().filter_map(|line| line.values[bin]).collect());
    Line { label, values: (0..lines[0].values.len()).map(at).collect() }
}
