//! The first pass over a trace: its records, put in order of time, and what must be known before they are followed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use perfmpi_dataset::Span;
use perfmpi_paraver::labels::{Labels, RowNames};
use perfmpi_paraver::numbers::{APPLICATION, PROCESS_ID, own, state};
use perfmpi_paraver::records::{Header, Point, Record};
use perfmpi_sorter::Sorter;
use perfmpi_units::{percent, plural};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::meaning::{Meaning, Meanings, Slice};
use super::states;
use crate::names::{file_name, stem};

/// Room for the header of the largest trace.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// A trace whose records stop this far before its end is taken to be cut.
const MIN_COMPLETE_FRACTION: f64 = 0.99;

/// In the comment that Paraver's cutter leaves after the header.
const CUTTER_MARK: &str = ":CUTTER:";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Events(Vec<(u32, i64)>),
    State { end_ns: i64, state: u32 },
    Message { sent_ns: i64, to: Point, received_ns: i64, bytes: u64, tag: i64 },
}

#[derive(Clone, Default)]
pub struct RowFacts {
    pub began_ns: Option<i64>,
    pub ended_ns: Option<i64>,
    /// When `MPI_Init` was called and returned, and when `MPI_Finalize` was called.
    init_ns: Option<i64>,
    pub joined_ns: Option<i64>,
    pub left_ns: Option<i64>,
    pub pid: Option<u32>,
    pub has_gpu_work: bool,
    pub has_calls: bool,
    /// Work on a GPU, or calls other than those that start and end MPI.
    pub has_work: bool,
    pub has_records: bool,
    /// From its first state to its last.
    pub states: Option<Span>,
    pub has_running_state: bool,
    /// The end of a call of MPI that began before the trace.
    pub first_call_cut_ns: Option<i64>,
}

pub struct Contents {
    pub header: Header,
    pub names: RowNames,
    /// By time and row.
    pub entries: Sorter<(i64, u32), Entry>,
    pub rows: Vec<RowFacts>,
    pub communicators: BTreeMap<i64, Vec<u32>>,
    /// From the first record to the last.
    pub span: Span,
    /// Whether Paraver's cutter has taken it from a longer trace.
    pub is_excerpt: bool,
    /// By type: how many events begin something, and how many end it.
    pub balance: FxHashMap<u32, [u64; 2]>,
    /// Of MPI or CUDA. With those, a state of synchronisation is no sign of an MPI call.
    pub has_call_events: bool,
    /// Whether our own export has given the totals of calls, and of regions.
    pub has_counters: bool,
    pub has_region_counters: bool,
    pub warnings: Vec<String>,
}

/// Empty if the file is not there.
fn text_beside(path: &Path, extension: &str) -> String {
    String::from_utf8_lossy(
        &std::fs::read(path.with_file_name(format!("{}.{extension}", stem(path)))).unwrap_or_default(),
    )
    .into()
}

pub fn labels(path: &Path) -> Labels {
    Labels::parse(&text_beside(path, "pcf"))
}

fn open(path: &Path, progress: &ProgressBar) -> std::io::Result<Box<dyn BufRead>> {
    let file = File::open(path)?;
    progress.set_message("Paraver");
    progress.set_length(file.metadata()?.len());
    let mut reader = BufReader::with_capacity(1 << 18, progress.wrap_read(file));
    let is_gzipped = reader.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_gzipped { Box::new(BufReader::new(MultiGzDecoder::new(reader))) } else { Box::new(reader) })
}

pub fn read(path: &Path, meanings: &mut Meanings, progress: &ProgressBar) -> Result<Contents> {
    let mut reader = open(path, progress).with_context(|| format!("cannot open {path:?}"))?;
    let name = file_name(path);
    let mut next_line = |line: &mut Vec<u8>| {
        line.clear();
        reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', line)
    };
    let mut line = Vec::new();
    let mut fields = Vec::new();
    while next_line(&mut line).with_context(|| format!("cannot read {path:?}"))? > 0 && line.trim_ascii().is_empty() {}
    ensure!(!line.is_empty(), "{path:?} is empty");
    let header =
        Header::parse(&String::from_utf8_lossy(&line)).map_err(|why| anyhow!("{path:?} is no Paraver trace: {why}"))?;
    let rows = vec![RowFacts::default(); header.rows()];
    let names = RowNames::parse(&text_beside(path, "row"));
    let span = (i64::MAX, i64::MIN);
    let mut contents = Contents {
        header,
        names,
        entries: Sorter::default(),
        rows,
        communicators: BTreeMap::new(),
        span,
        is_excerpt: false,
        balance: FxHashMap::default(),
        has_call_events: false,
        has_counters: false,
        has_region_counters: false,
        warnings: Vec::new(),
    };

    let mut bad_lines = 0;
    let mut first_bad = None;
    let mut is_cut = false;
    let mut last_start_ns = 0;
    for number in 2u64.. {
        let length = next_line(&mut line).inspect_err(|_| is_cut = true).unwrap_or(0);
        ensure!(
            (length as u64) < MAX_LINE_BYTES,
            "line {number} of {path:?} is longer than the 64 MB that can be read"
        );
        contents.is_excerpt |= line.starts_with(b"#") && String::from_utf8_lossy(&line).contains(CUTTER_MARK);
        // A last line that lacks its end may lack digits too. It counts if the trace is whole without doubt.
        let is_last = !line.ends_with(b"\n");
        let is_whole = contents.span.1 >= contents.header.end_ns;
        match contents.header.record(&line, &mut fields).filter(|_| length > 0) {
            Some(record) if !is_last || is_whole || reaches(&record, contents.header.end_ns) => {
                last_start_ns = contents.add(record, meanings).max(last_start_ns);
            }
            _ if is_last => is_cut |= !line.trim_ascii().is_empty(),
            _ => {
                bad_lines += 1;
                first_bad.get_or_insert(number);
            }
        }
        if is_last {
            break;
        }
    }
    ensure!(contents.span.0 <= contents.span.1, "{path:?} has a header, but no record that can be read");
    let share = |time_ns: i64| time_ns as f64 / contents.header.end_ns.max(1) as f64;
    let has_lost_ends = contents.rows.iter().any(|row| row.began_ns.is_some() && row.ended_ns.is_none());
    let stops_early =
        share(contents.span.1) < MIN_COMPLETE_FRACTION || has_lost_ends && share(last_start_ns) < MIN_COMPLETE_FRACTION;
    // The cutter can keep the times, and with them the length, of the whole trace.
    if is_cut || stops_early && !contents.is_excerpt {
        let reached = percent(share(last_start_ns).min(1.0));
        contents.warnings.push(format!(
            "Truncated: {name} stops at {reached} of the time that its header gives. This covers what is there."
        ));
        contents.span.1 = last_start_ns.max(contents.span.0);
    }
    contents.warnings.extend(first_bad.map(|first| {
        format!(
            "Corrupt: {} of {name} cannot be read and are left out. The first is line {first}.",
            plural(bad_lines, "line")
        )
    }));
    Ok(contents)
}

fn reaches(record: &Record, end_ns: i64) -> bool {
    matches!(*record, Record::State { end_ns: at_ns, .. } | Record::Events { at_ns, .. } if at_ns >= end_ns)
}

impl Contents {
    /// Returns the time by which it is sorted.
    fn add(&mut self, record: Record, meanings: &mut Meanings) -> i64 {
        let (row, span, entry) = match record {
            Record::Comment => return 0,
            Record::Communicator { id, tasks } => {
                self.communicators.insert(id, tasks);
                return 0;
            }
            Record::State { row, start_ns, end_ns, state } => {
                let facts = &mut self.rows[row as usize];
                let is_of_call = super::meaning::call_in_state(state).is_some();
                // A cut can take away the event that began the first call, and leave its state.
                let may_stand_for_a_call = is_of_call && (!self.has_call_events || facts.states.is_none());
                facts.states =
                    Some(facts.states.map_or((start_ns, end_ns), |it| (it.0.min(start_ns), it.1.max(end_ns))));
                facts.has_running_state |= state == state::RUNNING;
                facts.has_work |= is_of_call;
                let is_kept = state == state::NOT_TRACED || may_stand_for_a_call || states::is_overhead(state);
                (row, (start_ns, end_ns), is_kept.then_some(Entry::State { end_ns, state }))
            }
            Record::Message { from: (row, at_ns), sent_ns, to, received_ns, bytes, tag } => {
                (row, (at_ns, at_ns), Some(Entry::Message { sent_ns, to, received_ns, bytes, tag }))
            }
            Record::Events { row, at_ns, pairs } => {
                let typed = pairs.chunks_exact(2).filter_map(|pair| Some((u32::try_from(pair[0]).ok()?, pair[1])));
                let kept: Vec<_> =
                    typed.filter(|&(kind, value)| self.note(row, at_ns, kind, value, meanings)).collect();
                (row, (at_ns, at_ns), (!kept.is_empty()).then_some(Entry::Events(kept)))
            }
        };
        self.span = (self.span.0.min(span.0), self.span.1.max(span.1));
        self.rows[row as usize].has_records = true;
        if let Some(entry) = &entry {
            self.entries.push((span.0, row), entry);
        }
        span.0
    }

    /// Whether the second pass needs the event.
    fn note(&mut self, row: u32, at_ns: i64, kind: u32, value: i64, meanings: &mut Meanings) -> bool {
        let facts = &mut self.rows[row as usize];
        let meaning = meanings.of(kind);
        if meaning == Meaning::Slice(Slice::Mpi) {
            match (value != 0).then(|| meanings.name(Slice::Mpi, kind, value).0) {
                Some("MPI_Init" | "MPI_Init_thread") => facts.init_ns = Some(at_ns),
                Some("MPI_Finalize") => facts.left_ns = Some(at_ns),
                Some(_) => facts.has_work = true,
                None if facts.init_ns.take_if(|init_ns| *init_ns <= at_ns).is_some() => facts.joined_ns = Some(at_ns),
                None if !facts.has_calls => facts.first_call_cut_ns = Some(at_ns),
                None => {}
            }
        }
        match (kind, meaning) {
            (APPLICATION, _) if value == 0 => facts.ended_ns = facts.ended_ns.max(Some(at_ns)),
            (APPLICATION, _) => facts.began_ns = Some(facts.began_ns.map_or(at_ns, |before| before.min(at_ns))),
            (PROCESS_ID, _) => facts.pid = value.try_into().ok(),
            (own::OF_FUNCTION | own::OF_PEER, _) => self.has_counters = true,
            (own::OF_REGION, _) => self.has_region_counters = true,
            (_, Meaning::Slice(slice)) => {
                self.balance.entry(kind).or_default()[usize::from(value == 0)] += 1;
                facts.has_gpu_work |= slice.is_on_gpu();
                facts.has_work |= slice.is_on_gpu() || matches!(slice, Slice::Cuda | Slice::OpenAcc);
                facts.has_calls |= matches!(slice, Slice::Mpi | Slice::Cuda);
                self.has_call_events |= facts.has_calls;
            }
            _ => {}
        }
        meaning != Meaning::Ignored
    }
}
