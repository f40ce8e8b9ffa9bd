//! `perfreport export`: a run in another tool's format.

use std::path::PathBuf;

use anyhow::{Context, Result};
use perfmpi_exports::{Cut, Destination, Target};
use perfmpi_merge::{DetailChoice, interrupt};
use perfmpi_views::output;

use crate::input::Run;
use crate::narrowing::Narrowing;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    run: Run,
    /// paraver, perfetto, otf2 or csv [default: by PATH's extension]
    #[arg(long = "as", value_name = "FORMAT")]
    target: Option<Target>,
    /// For paraver x.prv or x.prv.gz, for perfetto a file, and for otf2 and csv a folder
    #[arg(short = 'o', long = "output", value_name = "PATH")]
    path: PathBuf,
    #[command(flatten)]
    narrowing: Narrowing,
}

impl Options {
    pub fn target(&self) -> Option<Target> {
        self.target.or_else(|| Target::of_file(&self.path))
    }
}

pub fn run(options @ Options { run, path, narrowing, .. }: &Options) -> Result<()> {
    let target =
        options.target().unwrap_or_else(|| crate::usage_error("choose paraver, perfetto, otf2 or csv with --as"));
    narrowing.check();
    target.check()?;
    let (input, destination) = (run.find()?, Destination::new(target, path)?);
    interrupt::remove_on_interrupt(destination.staging());
    destination.spare(&[run.paths(), input.trace_files().to_vec()].concat())?;

    let detail = match (narrowing.from, narrowing.to) {
        (None, None) => DetailChoice::All,
        (from_ns, to_ns) => DetailChoice::Around(from_ns.unwrap_or(i64::MIN), to_ns.unwrap_or(i64::MAX)),
    };
    let mut scratch = None;
    let dataset = input.open(&mut scratch, detail)?;
    let selection = narrowing.select(&dataset, run.world)?;
    let cut = Cut::new(&dataset, selection.processes(&dataset)?, selection.from_ns, selection.to_ns);
    target.write(&cut, &destination).with_context(|| format!("cannot export to {path:?}"))?;
    let written = destination.publish()?;

    let (_, warnings) = dataset.manifest.state_and_warnings(run.world);
    warnings
        .iter()
        .filter(|_| scratch.is_some() && dataset.manifest.calls_left_out != Some(true))
        .for_each(|warning| output::note("perfreport", warning));
    if cut.has_gaps()? {
        let remedy = match dataset.manifest.calls_left_out == Some(true) && scratch.is_none() {
            true => "the recording has more, so export that",
            false => "PERFMPI_DETAIL=all keeps every one",
        };
        output::note(
            "perfreport",
            &format!("some single calls were not kept, and the export marks those times; {remedy}"),
        );
    }
    output::note("perfreport", &format!("the export is {}", written.display()));
    Ok(())
}
