//! `perfreport`: reports on a dataset, or on a recording by way of a dataset that it does not keep.

mod input;
mod serve;

use std::io::IsTerminal;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use perfmpi_analysis::explore::Explorer;
use perfmpi_analysis::report::Severity;
use perfmpi_analysis::{Selection, parse_time};
use perfmpi_dataset::ranges;
use perfmpi_merge::interrupt;
use perfmpi_views::pdf::Pdf;
use perfmpi_views::{Format, output};

use crate::input::Input;

/// Named so that clap takes it as one value.
type RankList = Vec<RangeInclusive<u32>>;

const FOUND_A_FAULT: u8 = 3;

/// Reports on a job that perfmpi recorded.
#[derive(Parser)]
#[command(name = "perfreport", version, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: input::Run,
    /// text, json, html, or pdf, which covers every job that is named [default: by FILE's extension, or text]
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
    /// Exit with 3 if a finding is at least this severe: note, warning or critical
    #[arg(long, value_name = "SEVERITY", value_parser = parse_severity)]
    fail_on: Option<Severity>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the page with all detail, to this machine alone, and follow a running job
    Serve(serve::Options),
}

fn parse_severity(typed: &str) -> Result<Severity, &'static str> {
    match typed.trim().to_lowercase().trim_end_matches('s') {
        "note" => Ok(Severity::Note),
        "warning" => Ok(Severity::Warning),
        "critical" => Ok(Severity::Critical),
        _ => Err("expected note, warning or critical"),
    }
}

fn main() -> ExitCode {
    let options = Options::parse_from(std::env::args_os().enumerate().map(keep_a_run_named_serve));
    interrupt::watch();
    let result = match &options.command {
        Some(Command::Serve(options)) => serve::run(options).map(|()| ExitCode::SUCCESS),
        None => report(&options),
    };
    interrupt::yield_to_interrupt();
    result.unwrap_or_else(|error| output::exit_code("perfreport", Err(error)))
}

/// `perfreport serve` reports on a run in a folder of that name, as scripts may rely on.
fn keep_a_run_named_serve((at, argument): (usize, std::ffi::OsString)) -> std::ffi::OsString {
    let is_a_run = |folder: PathBuf| {
        perfmpi_dataset::Dataset::locate(&folder).is_some() || perfmpi_merge::find_recording(&[folder], None).is_ok()
    };
    if at == 1 && argument == "serve" && is_a_run("serve".into()) { "./serve".into() } else { argument }
}

fn report(options: &Options) -> Result<ExitCode> {
    let usage_error = |message: String| Options::command().error(ErrorKind::InvalidValue, message).exit();
    let by_extension = || options.file.as_deref().map_or(Ok(Format::Text), Format::of_file);
    let format = options
        .format
        .map_or_else(by_extension, Ok)
        .unwrap_or_else(|error| usage_error(format!("{error} with --format")));
    if options.from.zip(options.to).is_some_and(|(from, to)| from >= to) {
        usage_error("--from must come before --to".into());
    }
    if format == Format::Pdf && options.file.is_none() && std::io::stdout().is_terminal() {
        usage_error("a PDF is not for a terminal; name a file with -o".into());
    }
    let (from_ns, to_ns, file) = (options.from, options.to, options.file.as_deref());
    let selection = &Selection { world: options.run.world, from_ns, to_ns, ranks: options.ranks.clone() };
    let worst = match format {
        Format::Pdf => write_pdf(&options.run.find_all()?, selection, file)?,
        _ => examine(&options.run.find()?, selection, |explorer| output::write(explorer, format, file))?,
    };
    Ok(if options.fail_on.is_some_and(|least| worst >= Some(least)) { FOUND_A_FAULT.into() } else { ExitCode::SUCCESS })
}

/// Returns the severity of the worst finding, like the next.
fn examine(
    input: &Input,
    selection: &Selection,
    show: impl FnOnce(&Explorer) -> Result<()>,
) -> Result<Option<Severity>> {
    let mut scratch = None;
    let dataset = &input.open(&mut scratch)?;
    let report = &perfmpi_analysis::analyse(dataset, selection)?;
    show(&Explorer { dataset, selection, report })?;
    Ok(report.findings.iter().map(|finding| finding.severity).max())
}

/// One job that cannot be shown does not cost the others.
fn write_pdf(inputs: &[Input], selection: &Selection, file: Option<&Path>) -> Result<Option<Severity>> {
    let (mut pdf, mut worst, mut left) = (Pdf::default(), None, inputs.len());
    for input in inputs {
        match examine(input, selection, |explorer| pdf.add(explorer)) {
            Ok(severity) => worst = worst.max(severity),
            Err(error) if left == 1 => return Err(error),
            Err(error) => {
                output::note("perfreport", &format!("leaving out {}: {error:#}", input.name()));
                left -= 1;
            }
        }
    }
    output::deliver(&pdf.finish()?, file).map(|()| worst)
}
