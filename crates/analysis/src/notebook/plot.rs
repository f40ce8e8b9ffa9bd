//! The resources over some cells, in bins. The time between cells is left out, since it is mostly the user's own.

use perfmpi_dataset::tables::LevelSample;
use perfmpi_dataset::{Name, Span};

use super::usage::{Mean, Resource};
use crate::axis::seconds;

const BINS: usize = 360;

/// Where a cell lies on the plot's own axis.
pub struct Stretch {
    pub cell: u32,
    pub from_s: f64,
    pub to_s: f64,
    start_ns: i64,
}

pub struct Plot {
    pub level: Name,
    pub cells: Vec<Stretch>,
    /// Where the axis begins, if the beginning of the first cell is not shown.
    pub from_s: f64,
    pub to_s: f64,
    bins: [Vec<Mean>; Resource::ALL.len()],
    limits: [Option<f64>; Resource::ALL.len()],
}

impl Plot {
    pub fn new(level: Name, cells: impl Iterator<Item = (u32, Span)>) -> Self {
        let mut to_s = 0.0;
        let place = |(cell, (start_ns, end_ns)): (u32, Span)| {
            let from_s = to_s;
            to_s += seconds(end_ns - start_ns);
            Stretch { cell, from_s, to_s, start_ns }
        };
        let cells = cells.map(place).collect();
        let bins = Resource::ALL.map(|_| vec![Mean::default(); BINS]);
        Self { level, cells, from_s: 0.0, to_s, bins, limits: Default::default() }
    }

    /// `place` is that of the sample's cell among the plot's.
    pub fn add(&mut self, place: usize, row: &LevelSample) {
        let cell = &self.cells[place];
        let bin_s = ((self.to_s - self.from_s) / BINS as f64).max(1e-12);
        let [from, to] =
            [row.start_ns, row.end_ns].map(|ns| (cell.from_s + seconds(ns - cell.start_ns) - self.from_s) / bin_s);
        for resource in Resource::ALL {
            let Some(value) = resource.of(row) else { continue };
            self.limits[resource as usize] = resource.limit(row);
            for bin in from as usize..(to.ceil() as usize).min(BINS) {
                self.bins[resource as usize][bin].add(value, to.min(bin as f64 + 1.0) - from.max(bin as f64));
            }
        }
    }

    /// The mean in each bin. `None` if it was never read.
    pub fn line(&self, resource: Resource) -> Option<Vec<Option<f64>>> {
        let most = self.limit(resource).filter(|_| resource == Resource::Cpu).unwrap_or(f64::INFINITY);
        let line: Vec<_> = self.bins[resource as usize].iter().map(|bin| Some(bin.value()?.min(most))).collect();
        line.iter().any(Option::is_some).then_some(line)
    }

    pub fn limit(&self, resource: Resource) -> Option<f64> {
        self.limits[resource as usize]
    }
}
