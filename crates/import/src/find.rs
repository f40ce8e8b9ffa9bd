//! Tells traces from recordings among the user's inputs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::names::{file_name, stem};
use crate::pytorch;
use crate::trace::Trace;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    NsightExport,
    NsightReport,
    Paraver,
    /// A `.pcf` or `.row`.
    ParaverNames,
    PyTorch,
}

fn by_name(path: &Path) -> Option<Kind> {
    let name = file_name(path).to_lowercase();
    let unpacked = name.strip_suffix(".gz").filter(|name| name.ends_with(".prv") || name.ends_with(".json"));
    match unpacked.unwrap_or(&name).rsplit_once('.')?.1 {
        "json" if pytorch::is_trace(path) => Some(Kind::PyTorch),
        "sqlite" | "sqlite3" => Some(Kind::NsightExport),
        "nsys-rep" | "qdrep" => Some(Kind::NsightReport),
        "prv" => Some(Kind::Paraver),
        "pcf" | "row" => Some(Kind::ParaverNames),
        _ => None,
    }
}

fn by_content(path: &Path) -> Option<Kind> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(16).read_to_end(&mut start).ok()?;
    let signs = [(&b"SQLite format 3"[..], Kind::NsightExport), (b"#Paraver", Kind::Paraver)];
    signs.into_iter().find(|(sign, _)| start.starts_with(sign)).map(|(_, kind)| kind)
}

/// A folder stands for the traces directly in it, and for PyTorch's only if it has no others.
fn traces_at(input: &Path) -> Vec<(Kind, PathBuf)> {
    if input.is_file() {
        return Vec::from_iter(by_content(input).or_else(|| by_name(input)).map(|kind| (kind, input.to_owned())));
    }
    let paths = input.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let visible = paths.filter(|path| path.is_file() && !file_name(path).starts_with('.'));
    let trace = |path: PathBuf| Some((by_name(&path).filter(|&kind| kind != Kind::ParaverNames)?, path));
    let (of_pytorch, others): (Vec<_>, Vec<_>) =
        visible.filter_map(trace).partition(|(kind, _)| *kind == Kind::PyTorch);
    if others.is_empty() { of_pytorch } else { others }
}

/// Returns the trace, if there is one, and the other inputs. A folder with a recording in it is only that.
pub fn set_apart(inputs: &[PathBuf]) -> Result<(Option<Trace>, Vec<PathBuf>)> {
    let mut found = Vec::new();
    let mut others = Vec::new();
    for input in inputs {
        match traces_at(input) {
            traces if traces.is_empty() || input.is_dir() && perfmpi_discovery::holds_recording(input) => {
                others.push(input.clone())
            }
            traces => found.extend(traces),
        }
    }
    for (kind, path) in found.iter_mut().filter(|(kind, _)| *kind == Kind::ParaverNames) {
        let beside = ["prv", "prv.gz"].map(|extension| path.with_extension(extension));
        let Some(records) = beside.iter().find(|records| records.is_file()) else {
            bail!("{path:?} holds only the names of a Paraver trace, and {:?} is not beside it", file_name(&beside[0]));
        };
        *kind = Kind::Paraver;
        *path = records.clone();
    }
    // A report and its export are one trace, as are a file and its gzipped copy.
    found.sort();
    let mut seen = BTreeSet::new();
    found.retain(|(kind, path)| {
        let whole = path.canonicalize().unwrap_or(path.clone());
        let name = by_name(&whole).map_or(file_name(&whole), |_| stem(&whole));
        let tool = if *kind == Kind::NsightReport { Kind::NsightExport } else { *kind };
        seen.insert((tool, whole.with_file_name(name)))
    });
    Ok((one_trace(found, &others)?, others))
}

/// Only Nsight's files can go with `others`, which are no traces.
fn one_trace(found: Vec<(Kind, PathBuf)>, others: &[PathBuf]) -> Result<Option<Trace>> {
    let first_of = |wanted: Kind| found.iter().find(|(kind, _)| *kind == wanted).map(|(_, path)| path);
    if let Some(path) = first_of(Kind::Paraver) {
        let other = found.iter().map(|(_, other)| other).find(|&other| other != path);
        ensure_alone(path, "a Paraver trace", other.or(others.first()))?;
        return Ok(Some(Trace::Paraver(path.clone())));
    }
    let files = found.iter().map(|(_, path)| path.clone()).collect();
    if let Some(path) = first_of(Kind::PyTorch) {
        let other = found.iter().find(|(kind, _)| *kind != Kind::PyTorch).map(|(_, other)| other);
        ensure_alone(path, "a trace of PyTorch's profiler", other.or(others.first()))?;
        return Ok(Some(Trace::PyTorch(files)));
    }
    Ok((!found.is_empty()).then_some(Trace::Nsight(files)))
}

/// An input that does not exist gets a message of its own later.
fn ensure_alone(path: &Path, what: &str, other: Option<&PathBuf>) -> Result<()> {
    let Some(other) = other.filter(|other| other.exists()) else { return Ok(()) };
    bail!(
        "{path:?} is {what}, which is read alone, and {other:?} is there too; name one of them, or compare two with \
         `perfreport diff`"
    )
}
