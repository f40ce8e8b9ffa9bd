//! Reads a dataset, one row group at a time.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use rayon::prelude::*;

use crate::tables::{ADDED_LATER, Process};
use crate::{Manifest, Row, VERSION, manifest};

const MOST_SHARES: usize = 8;

/// Start and end, in nanoseconds.
pub type Span = (i64, i64);

const ALWAYS: &[Span] = &[(i64::MIN, i64::MAX)];

pub struct Dataset {
    folder: PathBuf,
    pub manifest: Manifest,
}

pub(crate) fn holds_dataset(folder: &Path) -> bool {
    version(folder).is_some()
}

fn version(folder: &Path) -> Option<u64> {
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(folder.join(manifest::FILE)).ok()?).ok()?;
    manifest["perfmpi_dataset"].as_u64()
}

impl Dataset {
    /// The dataset that `path` is, or that a merge has written into it.
    pub fn locate(path: &Path) -> Option<PathBuf> {
        // Training data often has a manifest of its own. One of ours may be damaged, which `open` then says.
        let is_ours = |folder: &PathBuf| {
            holds_dataset(folder) || folder.join(Process::TABLE).join("part-000000.parquet").exists()
        };
        [path.to_owned(), path.join(crate::FOLDER)].into_iter().find(is_ours)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if let Some(version) = version(folder).filter(|&version| version > VERSION.into()) {
            bail!(
                "{folder:?} is a version {version} dataset, and this perfmpi reads up to version {VERSION}; upgrade perfmpi"
            );
        }
        let path = folder.join(manifest::FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        let manifest = read()
            .with_context(|| format!("{path:?} is no dataset's manifest; run perfmerge on the recording again"))?;
        Ok(Self { folder: folder.to_owned(), manifest })
    }

    fn parts(&self, table: &str) -> Result<Vec<PathBuf>> {
        let folder = self.folder.join(table);
        if ADDED_LATER.contains(&table) && !folder.exists() {
            return Ok(Vec::new());
        }
        let entries = fs::read_dir(&folder).with_context(|| damaged(&folder))?;
        let mut parts = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        parts.retain(|part| part.extension().is_some_and(|extension| extension == "parquet"));
        parts.sort();
        Ok(parts)
    }

    /// Visits the rows in the order that they were written.
    pub fn scan<R: Row>(&self, mut visit: impl FnMut(&R)) -> Result<()> {
        self.during(ALWAYS).scan(&mut visit)
    }

    /// For scans that may pass over rows which touch none of these spans. They still meet some of those.
    pub fn during<'a>(&'a self, spans: &'a [Span]) -> During<'a> {
        During { dataset: self, spans }
    }

    /// The same until `visit` returns false.
    pub fn scan_while<R: Row>(&self, mut visit: impl FnMut(&R) -> bool) -> Result<()> {
        let goes_on = Cell::new(true);
        let mut visit = |row: &R| goes_on.set(goes_on.get() && visit(row));
        let parts = self.parts(R::TABLE)?;
        parts.iter().take_while(|_| goes_on.get()).try_for_each(|part| scan_groups(part, |_| goes_on.get(), &mut visit))
    }

    /// For small tables.
    pub fn rows<R: Row>(&self) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        self.scan(|row| rows.push(*row))?;
        Ok(rows)
    }
}

pub struct During<'a> {
    dataset: &'a Dataset,
    spans: &'a [Span],
}

impl During<'_> {
    pub fn scan<R: Row>(&self, mut visit: impl FnMut(&R)) -> Result<()> {
        self.dataset.parts(R::TABLE)?.iter().try_for_each(|part| self.scan_part(part, &mut visit))
    }

    /// Visits shares of the rows at once, each with a state of its own. The shares do not depend on the number of cores.
    pub fn scan_in_shares<R: Row, S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &R) + Sync,
    ) -> Result<Vec<S>> {
        let parts = self.dataset.parts(R::TABLE)?;
        let share = |parts: &[PathBuf]| {
            let mut state = start();
            parts.iter().try_for_each(|part| self.scan_part(part, |row| visit(&mut state, row))).map(|()| state)
        };
        parts.par_chunks(parts.len().div_ceil(MOST_SHARES).max(1)).map(share).collect()
    }

    fn scan_part<R: Row>(&self, part: &Path, visit: impl FnMut(&R)) -> Result<()> {
        let is_wanted = |group: &RowGroupMetaData| {
            let (first_ns, last_ns) = extent(group);
            self.spans.iter().any(|span| span.0 <= last_ns && first_ns <= span.1)
        };
        scan_groups(part, is_wanted, visit)
    }
}

/// From the first moment that a group's rows name to the last.
fn extent(group: &RowGroupMetaData) -> Span {
    let is_moment = |name: &str| name == "at_ns" || name.ends_with("start_ns") || name.ends_with("end_ns");
    let moments = group.columns().iter().filter(|column| is_moment(column.column_descr().name()));
    let spans = moments.filter_map(|column| match column.statistics() {
        Some(Statistics::Int64(known)) => known.min_opt().copied().zip(known.max_opt().copied()),
        _ => Some(ALWAYS[0]),
    });
    spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or(ALWAYS[0])
}

fn damaged(path: &Path) -> String {
    format!("cannot read {path:?}; run perfmerge on the recording again")
}

fn scan_groups<R: Row>(
    part: &Path,
    is_wanted: impl Fn(&RowGroupMetaData) -> bool,
    mut visit: impl FnMut(&R),
) -> Result<()> {
    let mut read = || {
        let file = SerializedFileReader::new(File::open(part)?)?;
        for group in (0..file.num_row_groups()).filter(|&group| is_wanted(file.metadata().row_group(group))) {
            R::read(&*file.get_row_group(group)?, &mut |rows| rows.iter().for_each(&mut visit))?;
        }
        anyhow::Ok(())
    };
    read().with_context(|| damaged(part))
}
