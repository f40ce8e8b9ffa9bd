//! Where the time goes, as the JSON report has it. Fields are only ever added.

use perfmpi_dataset::Name;
use serde::Serialize;

use crate::states::{State, States};

pub(super) const UNKNOWN_NAME: &str = "(not known)";

/// The time that the hotspots are of.
#[derive(Debug, Serialize)]
pub struct Profile {
    pub from_s: f64,
    pub to_s: f64,
    /// The mean step. `None` unless steps fill most of the run, which is then profiled whole.
    pub step_s: Option<f64>,
    /// Shares of the mean rank's time, which sum to 1.
    pub states: States,
    /// Of the ranks' main threads.
    pub samples: u64,
    /// How far chance may have moved a share: two standard errors, at most.
    pub margin: Option<f64>,
}

/// A function of the program, with all that it calls in libraries.
#[derive(Debug, Serialize)]
pub struct Hotspot {
    pub function: String,
    pub file: Option<Name>,
    /// The hottest.
    pub line: Option<u32>,
    /// All three, as a finding names a place.
    pub r#where: String,
    /// True if no stack was to be had. The time then passes somewhere on the way to the call at that place.
    pub before_call: bool,
    /// Of the ranks' time, like the shares below.
    pub share: f64,
    /// The state that most of it is in.
    pub state: State,
    /// The part that is in MPI.
    pub mpi_share: f64,
    /// The least, the median and the largest share on one rank.
    pub spread: [f64; 3],
    /// Those that spend longer there, outside MPI, than chance explains. Empty if it is even.
    pub ranks: Vec<u32>,
    /// What would be saved if it were even.
    pub gain_if_even: f64,
    /// Hottest first, like the next.
    pub lines: Vec<HotLine>,
    pub inside: Vec<Callee>,
}

impl Hotspot {
    /// False for the time whose samples had no place.
    pub fn is_known(&self) -> bool {
        self.function != UNKNOWN_NAME
    }
}

#[derive(Debug, Serialize)]
pub struct HotLine {
    pub line: u32,
    pub share: f64,
}

/// A function of a library, in which part of a hotspot's time passes.
#[derive(Debug, Serialize)]
pub struct Callee {
    pub function: Name,
    pub kind: CalleeKind,
    /// Of the hotspot's time. Native code may run below Python's, so the kinds overlap.
    pub part: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CalleeKind {
    Mpi,
    Python,
    Native,
}

/// A function that keeps the ranks' other threads or child processes busy, whether or not a rank waits for it.
#[derive(Debug, Serialize)]
pub struct HelperHotspot {
    pub function: String,
    pub file: Option<Name>,
    pub line: Option<u32>,
    pub r#where: String,
    pub in_child: bool,
    /// How many threads of the mean rank are there, running or blocked on a file.
    pub threads: f64,
    pub inside: Vec<Callee>,
}
