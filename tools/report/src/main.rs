//! `perfreport`: reports on a dataset, or on a recording or trace by way of a dataset that it does not keep.

mod arguments;
mod diff;
mod export;
mod locate;
mod mask;
mod notebook;
mod serve;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use perfmpi_analysis::explore::Explorer;
use perfmpi_analysis::report::Severity;
use perfmpi_discovery::Wanted;
use perfmpi_files::interrupt;
use perfmpi_input::{Input, overwriting};
use perfmpi_merge::DetailChoice;
use perfmpi_render::pdf::Pdf;
use perfmpi_render::{Format, output};

use crate::arguments::{Narrowing, RunArguments};

const FOUND_A_FAULT: u8 = 3;

/// Reports on a job that perfmpi recorded, or on a trace of Nsight Systems or Paraver.
#[derive(Parser)]
#[command(name = "perfreport", version, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: RunArguments,
    /// text, json, html, or pdf, which covers every job that is named [default: by FILE's extension, or text]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file instead of stdout
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// Exit with 3 if a finding is at least this severe: note, warning or critical
    #[arg(long, value_name = "SEVERITY", value_parser = parse_severity)]
    fail_on: Option<Severity>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the page with all detail, to this machine alone, and follow a running job
    Serve(serve::Options),
    /// Say what changed between two runs, or two stretches of one
    Diff(diff::Options),
    /// Write a run for Paraver, Perfetto, Vampir or a spreadsheet
    Export(export::Options),
    /// Show or export the cells of a notebook that perfmpi recorded
    Notebook(notebook::Options),
    /// For the Python package
    #[command(hide = true)]
    Locate(locate::Options),
    /// For the Python package
    #[command(hide = true)]
    MaskSecrets(mask::Options),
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
    let options = Options::parse_from(keep_a_run_named_like_a_command(std::env::args_os().collect()));
    interrupt::watch();
    let result = match &options.command {
        Some(Command::Serve(options)) => serve::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::Diff(options)) => diff::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::Export(options)) => export::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::Notebook(options)) => notebook::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::Locate(options)) => locate::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::MaskSecrets(options)) => mask::run(options).map(|()| ExitCode::SUCCESS),
        None => report(&options),
    };
    interrupt::yield_to_interrupt();
    result.unwrap_or_else(|error| output::exit_code("perfreport", Err(error)))
}

/// `perfreport serve` reports on a run in a folder of that name, as scripts may rely on. So do the other commands, unless
/// they have what only they take.
fn keep_a_run_named_like_a_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let is_a_run = |folder: PathBuf| {
        perfmpi_dataset::Dataset::locate(&folder).is_some()
            || perfmpi_discovery::find_recording(&[folder], &Wanted::newest()).is_ok()
    };
    let is_meant = || match Options::try_parse_from(&arguments).map(|options| options.command) {
        Ok(Some(Command::Export(options))) => options.target().is_some(),
        Ok(Some(Command::Notebook(options))) => options.run.is_named(),
        parsed => parsed.is_ok(),
    };
    let is_in_doubt =
        |word: &str| word == "serve" || ["diff", "export", "notebook", "locate"].contains(&word) && !is_meant();
    if let Some(word) =
        arguments.get(1).and_then(|word| word.to_str()).filter(|word| is_in_doubt(word) && is_a_run(word.into()))
    {
        arguments[1] = format!("./{word}").into();
    }
    arguments
}

fn note(message: &str) {
    output::note("perfreport", message);
}

fn usage_error(message: &str) -> ! {
    Options::command().error(ErrorKind::InvalidValue, message).exit()
}

fn format_for(chosen: Option<Format>, file: Option<&Path>) -> Format {
    let by_extension = || file.map_or(Ok(Format::Text), Format::of_file);
    chosen.map_or_else(by_extension, Ok).unwrap_or_else(|error| usage_error(&format!("{error} with --format")))
}

fn report(options: &Options) -> Result<ExitCode> {
    let file = options.file.as_deref();
    let format = format_for(options.format, file);
    options.narrowing.check();
    if format == Format::Pdf && options.file.is_none() && std::io::stdout().is_terminal() {
        usage_error("a PDF is not for a terminal; name a file with -o");
    }
    let inputs = match (format, options.fail_on) {
        (Format::Pdf, _) => options.run.query().find_all(options.fail_on.is_some())?,
        (_, Some(_)) => options.run.query().find_steps()?,
        (_, None) => vec![options.run.query().find()?],
    };
    overwriting::check(file, &options.run.query().paths(), &inputs)?;
    let show = |explorer: &Explorer| output::write(explorer, format, file);
    let worst = match (format, options.fail_on) {
        (Format::Pdf, _) => write_pdf(&inputs, options, file)?,
        (_, Some(least)) => judge_steps(&inputs, options, least, show)?,
        (_, None) => examine(&inputs[0], options, show)?,
    };
    Ok(if options.fail_on.is_some_and(|least| worst >= Some(least)) { FOUND_A_FAULT.into() } else { ExitCode::SUCCESS })
}

/// Returns the severity of the worst finding, like the next.
fn examine(
    input: &Input,
    options: &Options,
    mut show: impl FnMut(&Explorer) -> Result<()>,
) -> Result<Option<Severity>> {
    input.read(DetailChoice::Auto, |dataset| {
        let selection = &options.narrowing.select(dataset, options.run.world)?;
        let report = &perfmpi_analysis::analyse(dataset, selection)?;
        show(&Explorer { dataset, selection, report })?;
        Ok(report.findings.iter().map(|finding| finding.severity).max())
    })
}

/// Shows the latest step of the job, and names what the others have that is at least as severe as `least`.
fn judge_steps(
    steps: &[Input],
    options: &Options,
    least: Severity,
    show: impl FnMut(&Explorer) -> Result<()>,
) -> Result<Option<Severity>> {
    let (mut worst, mut failure) = (examine(&steps[0], options, show)?, None);
    for step in &steps[1..] {
        let name_findings = |explorer: &Explorer| {
            for finding in explorer.report.findings.iter().filter(|finding| finding.severity >= least) {
                note(&format!("in another step, {}: {}", step.name(), finding.headline));
            }
            Ok(())
        };
        match examine(step, options, name_findings) {
            Ok(severity) => worst = worst.max(severity),
            Err(error) => failure = Some(error.context(format!("cannot judge the step {}", step.name()))),
        }
    }
    // A step that cannot be read is no all-clear, and does not hide what another has.
    failure.filter(|_| worst < Some(least)).map_or(Ok(worst), Err)
}

/// One job that cannot be shown does not cost the others.
fn write_pdf(inputs: &[Input], options: &Options, file: Option<&Path>) -> Result<Option<Severity>> {
    let (mut pdf, mut worst, mut left) = (Pdf::default(), None, inputs.len());
    for input in inputs {
        match examine(input, options, |explorer| pdf.add(explorer)) {
            Ok(severity) => worst = worst.max(severity),
            Err(error) if left == 1 => return Err(error),
            Err(error) => {
                note(&format!("leaving out {}: {error:#}", input.name()));
                left -= 1;
            }
        }
    }
    output::deliver(&pdf.finish()?, file).map(|()| worst)
}
