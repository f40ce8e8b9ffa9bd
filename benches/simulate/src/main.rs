//! Writes the recording of a job that is too large or long to run. The job and its clock are simulated; the frames,
//! the schedule and the budgets are the recorder's own.

mod counters;
mod program;
mod rank;
mod samples;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use rayon::prelude::*;

use crate::program::{Fault, Program};

const JOB: &str = "simulated";

/// Writes the recording of a simulated job: 10,000 calls a second on each rank, and a fault from halfway.
#[derive(Parser)]
#[command(name = "perfmpi-simulate")]
struct Options {
    /// The job's folder is made in this one
    folder: PathBuf,
    #[arg(long, value_parser = value_parser!(u32).range(2..=i64::from(perfmpi_format::MAX_RANKS)))]
    ranks: u32,
    #[arg(long)]
    hours: f64,
    /// How many other ranks each exchanges messages with, if there are so many
    #[arg(long, default_value_t = 85, value_parser = value_parser!(u32).range(2..))]
    peers: u32,
    /// Why the second half's steps are slower
    #[arg(long, default_value = "compute")]
    fault: Fault,
    /// Each host has a clock of its own
    #[arg(long, default_value_t = 32, value_parser = value_parser!(u32).range(1..))]
    ranks_per_host: u32,
    /// Write the files of only the first so many ranks
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    only: Option<u32>,
}

fn main() -> Result<()> {
    let Options { folder, ranks, hours, peers, fault, ranks_per_host, only } = Options::parse();
    ensure!((0.0001..=10_000.0).contains(&hours), "--hours must be from 0.0001 to 10000");
    let program = Program::new(ranks, peers, (hours * 3600e9) as u64, fault);
    let job = folder.join(JOB);
    let create = std::fs::create_dir_all(&folder).and_then(|()| std::fs::create_dir(&job));
    create.with_context(|| format!("cannot make {job:?}"))?;
    (0..ranks.min(only.unwrap_or(ranks)))
        .into_par_iter()
        .try_for_each(|rank| rank::record(&program, rank, ranks_per_host, &job))?;
    println!("steps {}\nslow-rank {}", program.steps, program.slow_rank());
    Ok(())
}
