//! Reads a dataset, one row group at a time.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use rayon::prelude::*;

use crate::swap::{Identity, despite_swaps};
use crate::tables::{ADDED_LATER, Process};
use crate::{Manifest, Row, VERSION, manifest};

const MAX_SHARES: usize = 8;

/// Start and end, in nanoseconds.
pub type Span = (i64, i64);

const ALWAYS: &[Span] = &[(i64::MIN, i64::MAX)];

/// All that is read through it is of the one merge that it was opened on. After another, reading fails.
pub struct Dataset {
    folder: PathBuf,
    identity: Option<Identity>,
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
        despite_swaps(path, || [path.to_owned(), path.join(crate::FOLDER)].into_iter().find(|it| Self::is_at(it)))
    }

    /// Training data often has a manifest of its own. One of ours may be damaged, which `open` then says.
    pub fn is_at(folder: &Path) -> bool {
        holds_dataset(folder) || folder.join(Process::TABLE).join("part-000000.parquet").exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        loop {
            let identity = despite_swaps(folder, || Identity::of(folder));
            let manifest = Self::read_manifest(folder);
            if Identity::of(folder) == identity {
                return Ok(Self { folder: folder.to_owned(), identity, manifest: manifest? });
            }
        }
    }

    fn read_manifest(folder: &Path) -> Result<Manifest> {
        if let Some(version) = version(folder).filter(|&version| version > VERSION.into()) {
            bail!(
                "{folder:?} is a version {version} dataset, and this perfmpi reads up to version {VERSION}; upgrade perfmpi"
            );
        }
        let path = folder.join(manifest::FILE);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("{path:?} is no dataset's manifest; run perfmerge on the recording again"))
    }

    pub fn is_replaced(&self) -> bool {
        Identity::of(&self.folder) != self.identity
    }

    /// A dataset never comes back, so what was found by its path while it is still there is its own.
    fn if_not_replaced<T>(&self, found: T) -> Result<T> {
        ensure!(
            !self.is_replaced(),
            "{:?} has been replaced or removed since it was opened; open it again",
            self.folder
        );
        Ok(found)
    }

    fn parts(&self, table: &str) -> Result<Vec<PathBuf>> {
        self.if_not_replaced(self.list_parts(table))?
    }

    fn list_parts(&self, table: &str) -> Result<Vec<PathBuf>> {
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

    fn scan_groups<R: Row>(
        &self,
        part: &Path,
        is_wanted: impl Fn(&RowGroupMetaData) -> bool,
        mut visit: impl FnMut(&R),
    ) -> Result<()> {
        let opened = self.if_not_replaced(File::open(part))?;
        let read = || {
            let file = SerializedFileReader::new(opened?)?;
            for group in (0..file.num_row_groups()).filter(|&group| is_wanted(file.metadata().row_group(group))) {
                R::read(&*file.get_row_group(group)?, &mut |rows| rows.iter().for_each(&mut visit))?;
            }
            anyhow::Ok(())
        };
        read().with_context(|| damaged(part))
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
        parts
            .iter()
            .take_while(|_| goes_on.get())
            .try_for_each(|part| self.scan_groups(part, |_| goes_on.get(), &mut visit))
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
        parts.par_chunks(parts.len().div_ceil(MAX_SHARES).max(1)).map(share).collect()
    }

    fn scan_part<R: Row>(&self, part: &Path, visit: impl FnMut(&R)) -> Result<()> {
        let is_wanted = |group: &RowGroupMetaData| {
            let (first_ns, last_ns) = extent(group);
            self.spans.iter().any(|span| span.0 <= last_ns && first_ns <= span.1)
        };
        self.dataset.scan_groups(part, is_wanted, visit)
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
