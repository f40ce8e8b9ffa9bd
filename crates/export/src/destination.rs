//! Where an export goes. Its files are written apart and then moved, so a failure leaves what was there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::otf2::ARCHIVE;
use crate::target::Target;

pub struct Destination {
    folder: PathBuf,
    /// What it will hold, with the file to open first. Empty for CSV, which has a file for each table with rows.
    names: Vec<OsString>,
    staging: TempDir,
}

impl Destination {
    pub fn new(target: Target, path: &Path) -> Result<Self> {
        let parent = path.parent().unwrap_or(path);
        let name = path.file_name().unwrap_or_default();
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
            let is_plain = file.is_file() && perfmpi_files::descriptor_entry(&file).is_none();
            ensure!(
                is_plain || file.ends_with(ARCHIVE) || !file.exists(),
                "{file:?} is no plain file, so it is left alone"
            );
        }
        // A new folder is made only when there is something to put in it.
        let existing = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let staging = perfmpi_files::private_folder(existing, ".perfreport-");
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

    /// Removes what an earlier attempt has staged.
    pub(crate) fn clear(&self) -> Result<()> {
        for path in self.staged_entries()? {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
        Ok(())
    }

    fn staged_entries(&self) -> Result<Vec<PathBuf>> {
        fs::read_dir(self.staging())?.map(|entry| Ok(entry?.path())).collect()
    }

    /// What will be written, or for CSV its folder.
    pub fn places(&self) -> Vec<PathBuf> {
        if self.names.is_empty() {
            return vec![self.folder.clone()];
        }
        self.names.iter().map(|name| self.folder.join(name)).collect()
    }

    /// Fails if an input lies in a folder that will be replaced.
    pub fn check_inputs(&self, inputs: &[PathBuf]) -> Result<()> {
        for place in self.names.iter().filter_map(|name| self.folder.join(name).canonicalize().ok()) {
            ensure!(
                !inputs.iter().any(|input| perfmpi_files::resolve(input).starts_with(&place)),
                "that would overwrite the input {place:?}; choose another name"
            );
        }
        Ok(())
    }

    /// Returns what the user should open.
    pub fn publish(self) -> Result<PathBuf> {
        let publish = || {
            fs::create_dir_all(&self.folder)?;
            let staged = self.staged_entries()?;
            let place_of = |staged: &Path| self.folder.join(staged.file_name().unwrap_or_default());
            for entry in &staged {
                perfmpi_files::keep_permissions(&place_of(entry), entry)?;
            }
            if self.names.is_empty() {
                crate::csv::remove_earlier(&self.folder)?;
            }
            for entry in &staged {
                let place = place_of(entry);
                if entry.is_dir() && place.exists() {
                    fs::rename(&place, self.staging().join("old"))?;
                }
                fs::rename(entry, place)?;
            }
            anyhow::Ok(())
        };
        publish().with_context(|| format!("cannot write to {:?}", self.folder))?;
        Ok(self.names.first().map_or(self.folder.clone(), |name| self.folder.join(name)))
    }
}
