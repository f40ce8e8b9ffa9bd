//! The rank-by-time layers, and the tracks that share their axis.

use crate::activity::{Activity, Cell, Split};
use crate::axis::{Means, seconds};
use crate::report::{Layer, Line, Timeline, Track, Unit};
use crate::scope::Scope;
use crate::usage::Usage;

type Derive = fn(Split, &Cell) -> f64;
type Pick = fn(&Usage) -> &Means;

const FROM_CALLS: [(&str, &str, &str, Unit, Derive); 5] = [
    (
        "wait",
        "Waiting",
        "Time inside MPI before the last partner had arrived. A pale row among dark ones holds the others up.",
        Unit::Share,
        |split, _| split.wait,
    ),
    ("blame", "Waited for", "How many ranks, on average, were waiting because of this one.", Unit::Ranks, |_, cell| {
        cell.blamed
    }),
    ("compute", "Compute", "Time outside MPI, whether on a core or not.", Unit::Share, |split, _| split.compute()),
    ("transfer", "Transfer", "Time inside MPI once every partner had arrived.", Unit::Share, |split, _| {
        split.mpi - split.wait
    }),
    ("sent", "Bytes sent", "By point-to-point calls and collectives.", Unit::BytesPerSecond, |_, cell| cell.bytes_sent),
];

const FROM_SAMPLES: [(&str, &str, &str, Unit, Pick); 5] = [
    ("cpu", "CPU", "Cores in use. MPI spins while it waits, so a waiting rank looks busy too.", Unit::Cores, |usage| {
        &usage.cpu
    }),
    ("run_delay", "No core", "Time in which the main thread was runnable but had no core.", Unit::Share, |usage| {
        &usage.run_delay
    }),
    ("memory", "Memory", "Resident memory.", Unit::Bytes, |usage| &usage.resident),
    ("io", "I/O", "Bytes read and written through files, pipes and sockets.", Unit::BytesPerSecond, |usage| &usage.io),
    ("children", "Children's CPU", "Cores in use by the rank's child processes.", Unit::Cores, |usage| {
        &usage.children_cpu
    }),
];

/// More digits would only make the page larger.
fn rounded(value: f32) -> f32 {
    let scale = 10f64.powi(2 - (value.abs().log10().floor() as i32).max(-2));
    ((f64::from(value) * scale).round() / scale) as f32
}

pub fn build(scope: &Scope, activity: &Activity, usage: &[Usage], node_tracks: Vec<Track>) -> Timeline {
    let bins = scope.axis.bins;
    let cells = || scope.selected().flat_map(|(row, _)| (0..bins).map(move |bin| (row, bin)));
    let from_calls = FROM_CALLS.map(|(key, title, meaning, unit, derive)| {
        let value = |(row, bin)| {
            let split = activity.split(scope, row, bin);
            (split.alive > 0.0).then(|| (derive(split, activity.cell(row, bin)) / split.alive) as f32)
        };
        Layer { key, title, meaning, unit, values: cells().map(value).collect() }
    });
    let from_samples = FROM_SAMPLES.map(|(key, title, meaning, unit, pick)| {
        let values = scope.selected().flat_map(|(row, _)| pick(&usage[row]).values());
        let while_alive = |(value, (row, bin)): (Option<f32>, _)| value.filter(|_| scope.alive_s(row, bin) > 0.0);
        Layer { key, title, meaning, unit, values: values.zip(cells()).map(while_alive).collect() }
    });
    let measured = from_samples.into_iter().filter(|layer| layer.values.iter().any(Option::is_some));
    let mut layers: Vec<Layer> = from_calls.into_iter().chain(measured).collect();

    let mut tracks = vec![mean_over_ranks(&layers, bins)];
    tracks.extend(node_tracks);
    let lines = tracks.iter_mut().flat_map(|track| &mut track.lines).map(|line| &mut line.values);
    layers
        .iter_mut()
        .map(|layer| &mut layer.values)
        .chain(lines)
        .flatten()
        .flatten()
        .for_each(|value| *value = rounded(*value));
    Timeline {
        start_s: seconds(scope.axis.span.0),
        bin_s: seconds(scope.axis.bin_ns),
        bins,
        traced: activity.traced.clone(),
        layers,
        tracks,
    }
}

fn mean_over_ranks(layers: &[Layer], bins: usize) -> Track {
    let line = |layer: &Layer| {
        let mean = |bin| {
            let values: Vec<f32> = layer.values.iter().skip(bin).step_by(bins).flatten().copied().collect();
            (!values.is_empty()).then(|| values.iter().sum::<f32>() / values.len() as f32)
        };
        Line { label: layer.title.into(), values: (0..bins).map(mean).collect() }
    };
    let lines = ["compute", "wait", "transfer"].iter().filter_map(|key| layers.iter().find(|layer| layer.key == *key));
    Track {
        title: "All ranks",
        meaning: "How the ranks spent their time, on average.",
        unit: Unit::Share,
        lines: lines.map(line).collect(),
    }
}
