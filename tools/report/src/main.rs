//! `perfreport`: reports on a dataset, or on a recording by way of a dataset that it does not keep.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use perfmpi_analysis::{Report, Selection, parse_time};
use perfmpi_dataset::{Dataset, ranges};
use perfmpi_merge::interrupt;
use perfmpi_views::{Format, output};

/// Named so that clap takes it as one value.
type RankList = Vec<RangeInclusive<u32>>;

/// Reports on a job that perfmpi recorded.
#[derive(Parser)]
#[command(name = "perfreport", version)]
struct Options {
    /// A folder that perfmerge wrote, or the folders or files of a recording [default: $PERFMPI_DIR, or perfmpi-out]
    #[arg(value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// text, json or html [default: by FILE's extension, or text]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file instead of stdout
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Start here, counting from the first return of MPI_Init: 90s, 21h 04m, 1:30:00
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<i64>,
    /// End here
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<i64>,
    /// Only these ranks, such as 0-3,8
    #[arg(long, value_name = "LIST", value_parser = ranges::parse)]
    ranks: Option<RankList>,
    /// Of a job that spawned processes, report on this world; 0 is the one that was launched
    #[arg(long, value_name = "N", default_value_t = 0)]
    world: u32,
    /// Of several recorded jobs, take the one whose id contains this, not the newest
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let usage_error = |message: String| Options::command().error(ErrorKind::InvalidValue, message).exit();
    let by_extension = || options.file.as_deref().map_or(Ok(Format::Text), Format::of_file);
    let format = options
        .format
        .map_or_else(by_extension, Ok)
        .unwrap_or_else(|error| usage_error(format!("{error} with --format")));
    if options.from.zip(options.to).is_some_and(|(from, to)| from >= to) {
        usage_error("--from must come before --to".into());
    }
    interrupt::watch();
    let result = analyse(&options).and_then(|report| output::write(&report, format, options.file.as_deref()));
    interrupt::yield_to_interrupt();
    output::exit_code("perfreport", result)
}

fn analyse(options: &Options) -> Result<Report> {
    let selection =
        Selection { world: options.world, from_ns: options.from, to_ns: options.to, ranks: options.ranks.clone() };
    let runs = if options.runs.is_empty() { vec![perfmpi_merge::default_input()] } else { options.runs.clone() };
    if let Some(folder) = runs.iter().find_map(|run| Dataset::locate(run)) {
        ensure!(runs.len() == 1, "{folder:?} is a dataset, and a report covers one; name it alone");
        return perfmpi_analysis::analyse(&Dataset::open(&folder)?, &selection);
    }
    let recording = perfmpi_merge::find_recording(&runs, options.job.as_deref())?;
    recording.choice().inspect(|choice| output::note("perfreport", choice));
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR, or use perfmerge")?;
    interrupt::remove_on_interrupt(scratch.path());
    perfmpi_analysis::analyse(&Dataset::open(&perfmpi_merge::merge(&recording, scratch.path())?)?, &selection)
}
