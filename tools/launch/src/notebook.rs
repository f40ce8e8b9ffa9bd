//! `perfmpi notebook`: records a notebook's kernel, and answers its extension over the socket that is its standard input.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use perfmpi_analysis::notebook::{Plot, UsageAccumulator, parse_level};
use perfmpi_dataset::{Name, tables};
use perfmpi_format::notebook::{LevelSample, Outcome};
use perfmpi_render::notebook as views;
use perfmpi_watcher::notebook::{Event, Notebook};
use serde::Deserialize;
use serde_json::{Value, json};

/// How much of a running cell its live plot shows.
const LIVE_NS: i64 = 120_000_000_000;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "lowercase")]
enum Request {
    Hello,
    Level { level: String },
    Begin { number: u32, code: String, file: String },
    End { outcome: Outcome, level: String },
    Plot { level: String },
    Flush,
}

/// The latest cell, whether or not it has ended.
#[derive(Default)]
struct Cell {
    number: u32,
    start_ns: i64,
    tallies: BTreeMap<Name, UsageAccumulator>,
    recent: VecDeque<tables::LevelSample>,
}

struct Monitor {
    notebook: Notebook,
    cell: Cell,
    latest: BTreeMap<Name, tables::LevelSample>,
}

pub fn serve(kernel: u32) -> Result<()> {
    let mut line = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut monitor = match Notebook::start(kernel) {
        Ok(notebook) => Monitor { notebook, cell: Cell::default(), latest: BTreeMap::new() },
        Err(error) => return answer(&mut line, |_| Err(error.into())).map(drop),
    };
    loop {
        let is_read = !line.buffer().is_empty();
        match if is_read { Event::Readable } else { monitor.notebook.wait(line.get_ref().as_raw_fd())? } {
            Event::Sampled(sample) => monitor.take(&sample),
            Event::Readable if answer(&mut line, |request| monitor.obey(request)).unwrap_or(false) => {}
            Event::Readable | Event::Ended => return Ok(monitor.notebook.finish()?),
        }
    }
}

/// False if the line has been closed.
fn answer(line: &mut BufReader<UnixStream>, obey: impl FnOnce(Request) -> Result<Value>) -> Result<bool> {
    let mut text = String::new();
    if line.read_line(&mut text)? == 0 {
        return Ok(false);
    }
    let request: Value = serde_json::from_str(&text).unwrap_or_default();
    let result = Request::deserialize(&request).map_err(Into::into).and_then(obey);
    let mut reply = result.unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
    reply["id"] = request["id"].clone();
    line.get_mut().write_all(format!("{reply}\n").as_bytes())?;
    Ok(true)
}

impl Monitor {
    fn take(&mut self, sample: &LevelSample) {
        let span = (sample.span.start_ns() as i64, sample.span.end_ns as i64);
        for row in perfmpi_merge::level_rows(0, span, sample) {
            let before = self.latest.insert(row.level, row);
            if row.cell.is_some() {
                self.cell.tallies.entry(row.level).or_default().add(&row, before.as_ref());
                self.cell.recent.push_back(row);
                while self.cell.recent.front().is_some_and(|oldest| oldest.end_ns < span.1 - LIVE_NS) {
                    self.cell.recent.pop_front();
                }
            }
        }
    }

    fn sample_now(&mut self) {
        let sample = self.notebook.sample();
        self.take(&sample);
    }

    fn level(&self, typed: &str) -> Result<Name> {
        let level = parse_level(typed).map_err(anyhow::Error::msg)?;
        ensure!(self.notebook.levels().iter().any(|it| it.name() == level.0), "the kernel does not run in a Slurm job");
        Ok(level)
    }

    fn obey(&mut self, request: Request) -> Result<Value> {
        Ok(match request {
            Request::Hello => {
                let folder = self.notebook.folder().to_str().context("the path of PERFMPI_DIR is not UTF-8")?;
                json!({"folder": folder, "task": self.notebook.task().to_str()})
            }
            Request::Level { level } => json!({"level": self.level(&level)?}),
            Request::Begin { number, code, file } => {
                self.sample_now();
                let start_ns = self.notebook.begin_cell(number, code, file)? as i64;
                self.cell = Cell { number, start_ns, ..Cell::default() };
                json!({})
            }
            Request::End { outcome, level } => {
                self.sample_now();
                self.notebook.end_cell(outcome)?;
                let level = self.level(&level)?;
                let used = self.cell.tallies.entry(level).or_default().result();
                json!({"show": views::summary(&[self.cell.number], Some(Name(outcome.name())), level, &used)})
            }
            Request::Plot { level } => json!({"show": views::plot(&self.live_plot(self.level(&level)?))}),
            Request::Flush => {
                self.sample_now();
                self.notebook.flush().map(|()| json!({}))?
            }
        })
    }

    fn live_plot(&self, level: Name) -> Plot {
        let Cell { number, start_ns, ref recent, .. } = self.cell;
        let end_ns = recent.back().map_or(start_ns, |row| row.end_ns);
        let mut plot = Plot::new(level, [(number, (start_ns, end_ns))].into_iter());
        plot.from_s = (plot.to_s - LIVE_NS as f64 / 1e9).max(0.0);
        recent.iter().filter(|row| row.level == level).for_each(|row| plot.add(0, row));
        plot
    }
}
