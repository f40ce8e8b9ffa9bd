//! What changed between two runs, which is also the JSON of `perfreport diff`. Fields are only ever added.

use perfmpi_dataset::Name;
use serde::Serialize;

use crate::totals::StepSource;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub a: Compared,
    pub b: Compared,
    /// What all the times are of.
    pub per: Unit,
    pub summary: Vec<String>,
    pub warnings: Vec<String>,
    pub total: Part,
    /// A's time over B's.
    pub speedup: Option<f64>,
    /// `None` if both have as many ranks.
    pub scaling: Option<Scaling>,
    pub parts: Breakdowns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Step,
    /// Where a side has no steps.
    Run,
    /// Where the sides name regions or NVTX ranges that come more than once.
    Range,
}

#[derive(Debug, Serialize)]
pub struct Compared {
    /// As the user named it.
    pub name: String,
    pub job: String,
    pub command: Name,
    pub ranks: u32,
    /// The time that was measured, which leaves out start-up and shutdown if there are steps.
    pub from_s: f64,
    pub to_s: f64,
    pub steps: Option<f64>,
    pub step_source: Option<StepSource>,
    pub counted_by: Option<Name>,
    /// The mean rank's share of the time outside MPI.
    pub parallel_efficiency: Option<f64>,
}

/// Of B, with A as the reference.
#[derive(Debug, Serialize)]
pub struct Scaling {
    /// If both do the same work in all.
    pub strong: ScalingTree,
    /// If each rank does the same work in both.
    pub weak: ScalingTree,
}

#[derive(Debug, Serialize)]
pub struct ScalingTree {
    /// The speedup over the ideal one.
    pub efficiency: Option<f64>,
    /// How far the time outside MPI has kept to the ideal.
    pub computation: Option<f64>,
    /// That, times B's parallel efficiency.
    pub global: Option<f64>,
}

/// Each adds up to the total, and has its largest change first. It is `None` where the runs do not say.
#[derive(Debug, Serialize)]
pub struct Breakdowns {
    pub activity: Option<Vec<Part>>,
    pub calls: Option<Vec<Part>>,
    /// The program's own. Unlike its lines, they keep their names when a file is edited.
    pub functions: Option<Vec<Part>>,
    pub lines: Option<Vec<Part>>,
    pub regions: Option<Vec<Part>>,
    pub kernels: Option<Vec<Part>>,
    pub ranks: Option<Vec<Part>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub name: String,
    pub a_s: f64,
    pub b_s: f64,
    pub change_s: f64,
    /// The largest change that chance would explain. `None` with too few steps to tell.
    pub noise_s: Option<f64>,
    pub within_noise: Option<bool>,
}
