//! The rows of a trace viewer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Row {
    Thread(u32),
    Stream { gpu: u32, stream: u64 },
    Metrics { gpu: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Track {
    /// A place among the cut's members.
    pub member: u32,
    pub row: Row,
}

impl Track {
    /// That of a member's main thread.
    pub fn main(member: u32) -> Self {
        Self { member, row: Row::Thread(0) }
    }
}

impl Row {
    /// `lane` is 0 unless slices overlap.
    pub fn label(self, lane: usize) -> String {
        let own = match self {
            Self::Thread(thread) => format!("thread {thread}"),
            Self::Stream { gpu, stream } => format!("GPU {gpu} stream {stream}"),
            Self::Metrics { gpu } => format!("GPU {gpu}"),
        };
        if lane == 0 { own } else { format!("{own}, overlapping {lane}") }
    }
}
