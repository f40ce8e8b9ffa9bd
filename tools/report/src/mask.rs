//! `perfreport mask-secrets`: masks texts for the Python package. Its input and its output are a JSON list of them.

use anyhow::Result;
use perfmpi_format::secrets::{mask_code, mask_command};
use perfmpi_render::output;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum)]
    kind: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Command,
    Code,
}

pub fn run(options: &Options) -> Result<()> {
    let mask = match options.kind {
        Kind::Command => mask_command,
        Kind::Code => mask_code,
    };
    let texts: Vec<String> = serde_json::from_reader(std::io::stdin().lock())?;
    let masked: Vec<String> = texts.iter().map(|text| mask(text)).collect();
    output::print(&serde_json::to_string(&masked)?)
}
