//! What a notebook's cells used. The summary under a cell and every later report come from the same [`UsageAccumulator`].

mod choice;
mod plot;
mod usage;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use perfmpi_dataset::tables::{LevelSample, NotebookCell};
use perfmpi_dataset::{Dataset, Name, Span};
use serde::Serialize;

pub use self::choice::{CellChoice, parse_level};
pub use self::plot::{Plot, Stretch};
pub use self::usage::{Bound, Resource, Spread, UsageAccumulator, Use};
use crate::axis::seconds;

#[derive(Debug, Serialize)]
pub struct CellReport {
    pub cell: u32,
    pub start_s: f64,
    pub duration_s: f64,
    /// `None` if the recording ends inside it.
    pub outcome: Option<Name>,
    pub code: Name,
    pub levels: BTreeMap<Name, Use>,
}

/// Some cells of a dataset, in the order that they ran.
pub struct Cells<'a> {
    dataset: &'a Dataset,
    pub all: Vec<NotebookCell>,
}

impl<'a> Cells<'a> {
    /// Those that reach into the time. There are none unless the run is a notebook's.
    pub fn during(dataset: &'a Dataset, (from_ns, to_ns): Span) -> Result<Self> {
        let mut all = dataset.rows::<NotebookCell>()?;
        all.retain(|cell| cell.end_ns >= from_ns && cell.start_ns <= to_ns);
        Ok(Self { dataset, all })
    }

    pub fn chosen(dataset: &'a Dataset, choice: Option<&CellChoice>, only_ended: bool) -> Result<Self> {
        let mut all = dataset.rows::<NotebookCell>()?;
        let manifest = &dataset.manifest;
        all.retain(|cell| cell.outcome.is_some() || !only_ended);
        ensure!(
            manifest.is_of_notebook() || !all.is_empty(),
            "job {} is not a notebook's, so it has no cells",
            manifest.job
        );
        Ok(Self { dataset, all: choice.map(|choice| choice.among(&all)).transpose()?.unwrap_or(all) })
    }

    /// Shows `visit` the samples of these cells, at one level or all, each with its cell's place and the sample before it.
    fn scan(
        &self,
        level: Option<Name>,
        mut visit: impl FnMut(usize, &LevelSample, Option<&LevelSample>),
    ) -> Result<()> {
        let mut latest = BTreeMap::new();
        self.dataset.scan(|row: &LevelSample| {
            let before = latest.insert(row.level, *row);
            let place = self.all.partition_point(|cell| cell.start_ns <= row.start_ns).checked_sub(1);
            if let Some(at) =
                place.filter(|&at| row.cell == Some(self.all[at].cell) && level.is_none_or(|it| it == row.level))
            {
                visit(at, row, before.as_ref());
            }
        })
    }

    pub fn reports(&self) -> Result<Vec<CellReport>> {
        let mut tallies = vec![BTreeMap::<Name, UsageAccumulator>::new(); self.all.len()];
        self.scan(None, |at, row, before| tallies[at].entry(row.level).or_default().add(row, before))?;
        let report = |(cell, tallies): (&NotebookCell, BTreeMap<Name, UsageAccumulator>)| CellReport {
            cell: cell.cell,
            start_s: seconds(cell.start_ns),
            duration_s: seconds(cell.end_ns - cell.start_ns),
            outcome: cell.outcome,
            code: cell.code,
            levels: tallies.into_iter().map(|(level, tally)| (level, tally.result())).collect(),
        };
        Ok(self.all.iter().zip(tallies).map(report).collect())
    }

    pub fn together(&self, level: Name) -> Result<Use> {
        let mut tally = UsageAccumulator::default();
        self.scan(Some(level), |_, row, before| tally.add(row, before))?;
        Ok(tally.result())
    }

    pub fn plot(&self, level: Name) -> Result<Plot> {
        let mut plot = Plot::new(level, self.all.iter().map(|cell| (cell.cell, (cell.start_ns, cell.end_ns))));
        self.scan(Some(level), |at, row, _| plot.add(at, row))?;
        Ok(plot)
    }

    pub fn samples(&self, level: Name) -> Result<Vec<LevelSample>> {
        let mut rows = Vec::new();
        self.scan(Some(level), |_, row, _| rows.push(*row))?;
        Ok(rows)
    }

    /// The last sample of each level, which says what it may use.
    pub fn limits(&self) -> Result<BTreeMap<Name, LevelSample>> {
        let mut latest = BTreeMap::new();
        self.dataset.scan(|row: &LevelSample| _ = latest.insert(row.level, *row)).map(|()| latest)
    }
}
