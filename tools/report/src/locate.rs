//! `perfreport locate`: tells the Python package which dataset, times and processes the user means.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use perfmpi_dataset::Dataset;
use perfmpi_merge::{DetailChoice, Fallback};
use perfmpi_views::output;
use serde_json::json;

use crate::input::{Input, Run};
use crate::narrowing::Narrowing;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    run: Run,
    /// Where a recording or a trace is merged
    #[arg(long, value_name = "FOLDER")]
    merge_into: PathBuf,
    #[command(flatten)]
    narrowing: Narrowing,
}

pub fn run(Options { run, merge_into, narrowing }: &Options) -> Result<()> {
    narrowing.check();
    // A notebook often runs in a Slurm job of its own, to look at others.
    let input = if run.is_named() { run.find_with(Fallback::Newest)? } else { run.find()? };
    let folder = match input {
        Input::Dataset(folder) => folder,
        Input::Unmerged(source) => source.merge(merge_into, DetailChoice::Auto)?,
    };
    let dataset = Dataset::open(&folder)?;
    let selection = narrowing.select(&dataset, run.world)?;
    let processes = Some(selection.processes(&dataset)?).filter(|_| selection.ranks.is_some() || run.world > 0);
    let located = json!({
        "dataset": std::path::absolute(folder)?.to_str().context("the path is not UTF-8")?,
        "from_ns": selection.from_ns,
        "to_ns": selection.to_ns,
        "processes": processes.as_ref().map(|all| all.iter().map(|it| it.process).collect::<Vec<_>>()),
        "hosts": processes.as_ref().map(|all| all.iter().map(|it| it.host).collect::<BTreeSet<_>>()),
    });
    output::print(&format!("{located}\n"))
}
