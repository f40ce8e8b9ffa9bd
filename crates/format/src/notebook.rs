//! What is recorded of a notebook beyond its kernel as a task: its cells, and what is used at each level.

use serde::{Deserialize, Serialize};

use crate::readings::LevelUsage;
use crate::records::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The kernel with its descendants.
    #[default]
    Process,
    User,
    Node,
    /// The processes of the kernel's Slurm job on its node.
    Slurm,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["process", "user", "node", "slurm"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Finished,
    Failed,
    Interrupted,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        ["finished", "failed", "interrupted"][self as usize]
    }
}

/// Written when it begins, so that a cell that kills its kernel is on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    pub number: u32,
    pub start_ns: u64,
    pub code: String,
    /// What Python's frames call it.
    pub file: String,
}

/// No sample reaches across the start or the end of a cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LevelSample {
    pub span: Span,
    pub cell: Option<u32>,
    pub levels: Vec<(Level, LevelUsage)>,
}
