//! Where an export goes. Its files are written apart and then moved, so a failure leaves what was there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Target;
use crate::otf2::ARCHIVE;

pub struct Destination {
    folder: PathBuf,
    /// What it will hold, with the file to open first. Empty for CSV, which has a file for each table with rows.
    names: Vec<OsString>,
    staging: TempDir,
}

impl Destination {
    pub fn new(target: Target, path: &Path) -> Result<Self> {
        let (parent, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (folder, names): (&Path, Vec<OsString>) = match target {
            Target::Paraver | Target::Perfetto if is_folder => anyhow::bail!(
                "{path:?} is a folder; name a file, such as {:?}",
                path.join(if target == Target::Paraver { "run.prv" } else { "run.pftrace" })
            ),
            Target::Paraver => {
                let name = name.to_string_lossy();
                let suffix = [".prv.gz", ".prv"].into_iter().find(|suffix| name.ends_with(suffix));
                let stem = &name[..name.len() - suffix.map_or(0, str::len)];
                (
                    parent,
                    [suffix.unwrap_or(".prv"), ".pcf", ".row"].map(|suffix| format!("{stem}{suffix}").into()).into(),
                )
            }
            Target::Perfetto => (parent, vec![name.to_owned()]),
            Target::Otf2 => {
                let folder = if name == format!("{ARCHIVE}.otf2").as_str() { parent } else { path };
                let is_archive = |folder: &Path| folder.join(format!("{ARCHIVE}.otf2")).is_file();
                ensure!(
                    is_archive(folder) || !folder.join(ARCHIVE).exists(),
                    "{:?} exists and is no part of an OTF2 archive, so it is left alone; choose another folder",
                    folder.join(ARCHIVE)
                );
                (folder, [".otf2", ".def", ""].map(|suffix| format!("{ARCHIVE}{suffix}").into()).into())
            }
            Target::Csv => (path, Vec::new()),
        };
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        ensure!(folder.is_dir() || !folder.exists(), "{folder:?} is a file, and this export needs a folder there");
        for file in names.iter().map(|name| folder.join(name)) {
            ensure!(
                file.is_file() || file.ends_with(ARCHIVE) || !file.exists(),
                "{file:?} is no plain file, so it is left alone"
            );
        }
        // A new folder is made only when there is something to put in it.
        let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let staging = tempfile::Builder::new().prefix(".perfreport-").tempdir_in(existing);
        Ok(Self {
            folder: folder.to_owned(),
            names,
            staging: staging.with_context(|| format!("cannot write to {existing:?}"))?,
        })
    }

    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    pub(crate) fn staged(&self, number: usize) -> PathBuf {
        self.staging().join(&self.names[number])
    }

    /// A Paraver trace's names count as a part of it.
    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        let of_input = |input: &PathBuf| {
            let records =
                input.with_file_name(input.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".gz"));
            let is_paraver = records.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prv"));
            let names = is_paraver.then(|| records.with_extension("pcf"));
            names.into_iter().chain([input.clone()]).filter_map(|path| path.canonicalize().ok())
        };
        for file in self.names.iter().filter_map(|name| self.folder.join(name).canonicalize().ok()) {
            ensure!(
                !inputs.iter().flat_map(of_input).any(|input| input.starts_with(&file)),
                "that would overwrite the input {file:?}; choose another name"
            );
        }
        Ok(())
    }

    /// Returns what the user should open.
    pub fn publish(self) -> Result<PathBuf> {
        let publish = || {
            fs::create_dir_all(&self.folder)?;
            if self.names.is_empty() {
                crate::csv::remove_earlier(&self.folder)?;
            }
            for entry in fs::read_dir(self.staging())?.collect::<Result<Vec<_>, _>>()? {
                let place = self.folder.join(entry.file_name());
                if entry.path().is_dir() && place.exists() {
                    fs::rename(&place, self.staging().join("old"))?;
                }
                fs::rename(entry.path(), place)?;
            }
            anyhow::Ok(())
        };
        publish().with_context(|| format!("cannot write to {:?}", self.folder))?;
        Ok(self.names.first().map_or(self.folder.clone(), |name| self.folder.join(name)))
    }
}
