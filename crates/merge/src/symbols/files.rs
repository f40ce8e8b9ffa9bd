//! Finds the files that describe a module as it was when the job ran: the module itself, and its separate debug file.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::{Object, ObjectSection};
use perfmpi_dataset::Name;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// One build of an executable or a library.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    pub path: Name,
    /// The linker's, or empty.
    pub id: Vec<u8>,
    pub size: u64,
    pub modified_unix_s: i64,
    /// Older recordings do not have it.
    pub modified_ns: Option<u32>,
}

pub struct ElfFile {
    pub path: PathBuf,
    bytes: Mmap,
}

impl ElfFile {
    fn open(path: PathBuf) -> Option<Self> {
        // Opening a pipe would wait for ever.
        let file = path.is_file().then(|| File::open(&path).ok())??;
        // SAFETY: it is only read, and only as bytes.
        let bytes = unsafe { Mmap::map(&file) }.ok()?;
        Some(Self { path, bytes })
    }

    pub fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    fn has_id(&self, id: &[u8]) -> bool {
        self.parse().and_then(|file| file.build_id().ok()?) == Some(id)
    }

    pub fn has_lines(&self) -> bool {
        self.parse().is_some_and(|file| file.has_debug_symbols())
    }

    pub fn is_by_intel(&self) -> bool {
        let compilers = self.parse().and_then(|file| file.section_by_name(".comment")?.data().ok());
        compilers.is_some_and(|names| String::from_utf8_lossy(names).contains("Intel(R)"))
    }

    /// The file into which `dwz` has moved what several debug files have in common.
    pub fn shared_debug_file(&self) -> Option<PathBuf> {
        let (name, id) = self.parse()?.gnu_debugaltlink().ok()??;
        let named = self.path.canonicalize().ok()?.parent()?.join(std::ffi::OsStr::from_bytes(name));
        let candidates = [named].into_iter().chain(path_by_id(id));
        candidates.filter_map(Self::open).find(|file| file.has_id(id)).map(|file| file.path)
    }
}

fn path_by_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

impl Build {
    /// `None` if it is gone, or has been rebuilt and so would give wrong lines.
    pub fn open(&self, pid: u32) -> Option<ElfFile> {
        let is_same = |file: &ElfFile| {
            if self.id.is_empty() { self.has_size_and_time(&file.path) } else { file.has_id(&self.id) }
        };
        // A program that still runs has its old file.
        let running =
            || ElfFile::open(format!("/proc/{pid}/exe").into()).filter(|file| !self.id.is_empty() && is_same(file));
        ElfFile::open(self.path.0.into()).filter(is_same).or_else(running)
    }

    fn has_size_and_time(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|now| {
            let has_fraction = self.modified_ns.is_none_or(|fraction| i64::from(fraction) == now.mtime_nsec());
            (now.len(), now.mtime()) == (self.size, self.modified_unix_s) && has_fraction
        })
    }

    /// Where a debugger would look: by the build id, and then by the name that the module gives.
    pub fn debug_file(&self, module: Option<&ElfFile>) -> Option<ElfFile> {
        let by_id = path_by_id(&self.id).and_then(ElfFile::open).filter(|file| file.has_id(&self.id));
        by_id.or_else(|| linked_debug_file(module?))
    }
}

fn linked_debug_file(module: &ElfFile) -> Option<ElfFile> {
    let (name, checksum) = module.parse()?.gnu_debuglink().ok()??;
    let name = std::ffi::OsStr::from_bytes(name);
    let folder = module.path.parent()?;
    let in_system = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").ok()?);
    let candidates = [folder.join(name), folder.join(".debug").join(name), in_system.join(name)];
    candidates.into_iter().filter_map(ElfFile::open).find(|file| crc32fast::hash(&file.bytes) == checksum)
}
