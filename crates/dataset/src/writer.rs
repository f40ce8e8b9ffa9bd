//! Writes a dataset in a hidden folder, and gives it its name only when it is complete.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::tables::{TableVisitor, visit_all};
use crate::{ColumnInfo, Manifest, Row, manifest};

const ROWS_PER_GROUP: usize = 1 << 16;
const DRAFT_PREFIX: &str = ".perfmerge-draft-";

/// A dataset being written. Dropping it unpublished removes it.
pub struct Draft {
    scratch: tempfile::TempDir,
    destination: PathBuf,
    /// Tells a later merge that this draft is not the remains of a killed one.
    _lock: File,
}

impl Draft {
    /// The dataset will be `dataset/` inside `out`. Nothing else in `out` is touched.
    pub fn new(out: &Path) -> Result<Self> {
        let destination = out.join(crate::FOLDER);
        if destination.symlink_metadata().is_ok() && !crate::reader::holds_dataset(&destination) {
            bail!(
                "{destination:?} exists and is no perfmpi dataset, so it is left alone; choose another folder with -o"
            );
        }
        let create = || {
            fs::create_dir_all(out)?;
            remove_abandoned_drafts(out)?;
            let scratch = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(out)?;
            let lock = File::create(scratch.path().join("lock"))?;
            // A file system without locks keeps its abandoned drafts, and nothing worse.
            let _ = lock.try_lock();
            fs::create_dir(scratch.path().join("new"))?;
            std::io::Result::Ok(Self { scratch, destination, _lock: lock })
        };
        create().with_context(|| format!("cannot write to {out:?}; choose another folder with -o"))
    }

    /// The hidden folder, for removal if the program is interrupted.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    fn folder(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    /// Each `part` of a table may have one writer. A writer that gets no row leaves no file.
    pub fn writer<R: Row>(&self, part: usize) -> TableWriter<R> {
        let path = self.folder().join(R::TABLE).join(format!("part-{part:06}.parquet"));
        TableWriter { path, file: None, rows: Vec::new() }
    }

    pub fn write<R: Row>(&self, part: usize, rows: impl IntoIterator<Item = R>) -> Result<()> {
        let mut writer = self.writer(part);
        rows.into_iter().try_for_each(|row| writer.push(row))?;
        writer.finish()
    }

    /// Replaces any earlier dataset, and returns the folder.
    pub fn publish(self, manifest: &Manifest) -> Result<PathBuf> {
        visit_all(&mut FillEmptyTables(&self))?;
        fs::write(self.folder().join(manifest::FILE), serde_json::to_string_pretty(manifest)? + "\n")?;
        if self.destination.exists() {
            fs::rename(&self.destination, self.scratch.path().join("old"))?;
        }
        fs::rename(self.folder(), &self.destination)?;
        Ok(self.destination)
    }
}

fn remove_abandoned_drafts(out: &Path) -> std::io::Result<()> {
    for entry in
        fs::read_dir(out)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX))
    {
        if File::options().write(true).open(entry.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// Every table has a file, so that a query finds its columns even when there are no rows.
struct FillEmptyTables<'a>(&'a Draft);

impl TableVisitor for FillEmptyTables<'_> {
    fn visit<R: Row>(&mut self) -> Result<()> {
        if !self.0.folder().join(R::TABLE).exists() {
            self.0.writer::<R>(0).create()?.close()?;
        }
        Ok(())
    }
}

pub struct TableWriter<R> {
    path: PathBuf,
    file: Option<SerializedFileWriter<File>>,
    rows: Vec<R>,
}

impl<R: Row> TableWriter<R> {
    #[inline]
    pub fn push(&mut self, row: R) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() == ROWS_PER_GROUP { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.file
            .map(SerializedFileWriter::close)
            .transpose()
            .with_context(|| format!("cannot write {:?}", self.path))?;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.rows.is_empty() {
            self.write_group().with_context(|| format!("cannot write {:?}", self.path))?;
            self.rows.clear();
        }
        Ok(())
    }

    fn write_group(&mut self) -> Result<()> {
        let file = match self.file {
            Some(ref mut file) => file,
            None => self.file.insert(self.create()?),
        };
        let mut group = file.next_row_group()?;
        R::write(&self.rows, &mut group)?;
        group.close()?;
        Ok(())
    }

    fn create(&self) -> Result<SerializedFileWriter<File>> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_enabled(false);
        let mut fields = String::new();
        for &ColumnInfo { name, kind, nullable, .. } in R::COLUMNS {
            let repetition = if nullable { "optional" } else { "required" };
            fields += &match kind {
                "string" => format!("{repetition} binary {name} (STRING);"),
                _ => format!("{repetition} {kind} {name};"),
            };
            properties = match kind {
                "string" => properties.set_column_dictionary_enabled(name.into(), true),
                "int32" | "int64" => properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED),
                _ => properties,
            };
        }
        let schema = parse_message_type(&format!("message {} {{ {fields} }}", R::TABLE))?;
        // Not `create_dir_all`: an interrupted merge must not bring back the draft that is being removed.
        if let Some(Err(error)) = self.path.parent().map(fs::create_dir)
            && error.kind() != std::io::ErrorKind::AlreadyExists
        {
            return Err(error.into());
        }
        Ok(SerializedFileWriter::new(File::create_new(&self.path)?, Arc::new(schema), Arc::new(properties.build()))?)
    }
}
