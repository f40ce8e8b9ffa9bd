//! A notebook's cells and samples as flat tables.

use perfmpi_analysis::notebook::{CellReport, Resource};
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::LevelSample;
use serde_json::{Value, json};

use crate::records::Records;

fn column(resource: Resource) -> &'static str {
    ["cpu_cores", "memory_bytes", "read_bytes_per_s", "written_bytes_per_s", "gpu_utilisation", "gpu_memory_bytes"]
        [resource as usize]
}

pub fn cell_records(cells: &[CellReport], level: Name) -> Records {
    let first = ["cell", "start_s", "duration_s", "outcome", "bound", "unused_gpu_bytes"].map(String::from);
    let spreads =
        Resource::ALL.into_iter().flat_map(|it| ["min", "mean", "max"].map(|end| format!("{}_{end}", column(it))));
    let row = |cell: &CellReport| {
        let used = cell.levels.get(&level).cloned().unwrap_or_default();
        let first = [json!(cell.cell), json!(cell.start_s), json!(cell.duration_s), json!(cell.outcome)];
        let spread = |resource| used.of(resource).map_or([None; 3], |it| [it.min, it.mean, it.max].map(Some));
        let spreads = Resource::ALL.into_iter().flat_map(spread).map(Value::from);
        let verdict = [json!(used.bound), json!(used.unused_gpu_bytes)];
        first.into_iter().chain(verdict).chain(spreads).chain([json!(cell.code)]).collect()
    };
    Records {
        names: first.into_iter().chain(spreads).chain(["code".into()]).collect(),
        rows: cells.iter().map(row).collect(),
    }
}

pub fn sample_records(samples: &[LevelSample]) -> Records {
    let names = ["cell", "start_s", "end_s"].into_iter().chain(Resource::ALL.map(column)).map(String::from).collect();
    let row = |sample: &LevelSample| {
        let first = [json!(sample.cell), json!(sample.start_ns as f64 / 1e9), json!(sample.end_ns as f64 / 1e9)];
        first.into_iter().chain(Resource::ALL.map(|resource| resource.of(sample).into())).collect()
    };
    Records { names, rows: samples.iter().map(row).collect() }
}
