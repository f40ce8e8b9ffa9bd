//! Every sampled metric is declared here, once, in the file of its scope: `process.rs`, `node.rs`, `gpu.rs` or
//! `notebook.rs`.
//!
//! ```text
//! /// An optional note for the table reference.
//! change major_faults: Count => major_faults {
//!     meaning: "Faults that had to read a page from a disk or from swap.",
//!     chart: Chart::new("faults", "Page faults"),
//! }
//! ```
//!
//! That is, in order:
//!
//! - The [`Kind`]. For a `change`, the sampler reads a running total, and its rise since the sample before is stored.
//!   A `level` is stored as it stands.
//! - The field that the sampler fills, and the [unit](recorded) of its whole number.
//! - The column in the dataset, which has the plain unit: nanoseconds, bytes, a share from 0 to 1.
//! - What it means, for the table reference and the page.
//! - Optionally a [`Chart`], which puts it on the page's timeline and into the Paraver, Perfetto and OTF2 exports.
//!   The CSV export has every column. A notebook's metrics have no charts.
//!
//! **A new metric goes at the end of its file**, since a recording knows a metric by its position. Older recordings
//! and datasets then read as missing it.
//!
//! Each list is a macro that hands its entries to another: `perfmpi-format` makes the recorded fields of them, and
//! `perfmpi-dataset` the columns, the conversion and the series to plot.

mod chart;
mod gpu;
mod node;
mod notebook;
mod process;
pub mod recorded;

pub use chart::{Chart, Kind};
