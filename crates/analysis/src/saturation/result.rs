//! The `saturation` of the JSON report. Fields are only ever added.

use perfmpi_dataset::Name;
use serde::Serialize;

use crate::distribution::Distribution;
use crate::series::Layer;

/// Of the job's GPUs. Means and histograms leave out start-up; series and energy cover the whole report.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Saturation {
    /// Where start-up ends.
    pub from_s: f64,
    pub start_up_s: f64,
    pub utilisation: Verdict,
    pub arithmetic: Verdict,
    pub utilisation_with_start_up: Option<f64>,
    /// 1 − mean / highest utilisation.
    pub imbalance: Option<f64>,
    pub energy_j: Option<f64>,
    pub idle: Option<Idle>,
    /// Sentences beyond those of the report's summary.
    pub notes: Vec<String>,
    /// A GPU that MIG has split appears as its parts.
    pub gpus: Vec<GpuUse>,
    /// Those that some GPU gave.
    pub metrics: Vec<Distribution>,
    /// A row of a map is the mean of so many neighbours in `gpus`.
    pub gpus_per_row: usize,
    pub maps: Vec<Layer>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Verdict {
    pub title: &'static str,
    pub meaning: &'static str,
    pub mean: Option<f64>,
    pub grade: Option<Grade>,
    /// The highest mean of each grade but the best.
    pub limits: [f64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Poor,
    Improve,
    Acceptable,
    Good,
}

impl Grade {
    pub const ALL: [Self; 4] = [Self::Poor, Self::Improve, Self::Acceptable, Self::Good];

    pub fn word(self) -> &'static str {
        ["poor", "improve", "acceptable", "good"][self as usize]
    }
}

/// Shares of the GPU's time. `total` is the sum of the others.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Idle {
    pub total: f64,
    /// While its ranks were in MPI,
    pub mpi: f64,
    /// at work on the host,
    pub computing: f64,
    /// or on no core.
    pub off_cpu: f64,
    /// While no rank used it.
    pub unused: f64,
}

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct GpuUse {
    pub host: Name,
    pub index: u32,
    pub label: String,
    pub ranks: Vec<u32>,
    pub utilisation: Option<f64>,
    pub sm_activity: Option<f64>,
    pub arithmetic: Option<f64>,
    pub dram_activity: Option<f64>,
    pub energy_j: Option<f64>,
    pub idle: Option<Idle>,
    /// The time after start-up for which its utilisation is known.
    pub sampled_s: f64,
    /// The titles of the activities that it did not give.
    pub missing: Vec<&'static str>,
}

impl Saturation {
    pub fn metric(&self, key: &str) -> Option<&Distribution> {
        self.metrics.iter().find(|it| it.metric.key == key)
    }

    /// Places in `gpus`. Of too many, the least busy and the busiest.
    pub fn notable(&self, most: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.gpus.len()).collect();
        if places.len() > most {
            let busy = |at: &usize| self.gpus[*at].utilisation.unwrap_or(-1.0);
            places.sort_by(|a, b| busy(a).total_cmp(&busy(b)));
            places.drain(most - most / 4..places.len() - most / 4);
        }
        places
    }
}
