//! The executables and libraries of all the processes that are sampled. Each has one id, wherever it is loaded.

pub mod elf;
pub mod map;

use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use perfmpi_format::records::{self, Record};
use perfmpi_format::stacks::{is_installed_file, is_openmp_library};
use perfmpi_runtime::checked_read::Memory;
use rustc_hash::{FxHashMap, FxHashSet};

use self::elf::Image;

const MAX_MODULES: usize = 3500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Interpreter,
    /// An MPI library, or a tool in front of one, such as perfmpi.
    Mpi,
    OpenMp,
    Other,
}

/// As one process has loaded it.
#[derive(Clone, Copy)]
pub struct Module {
    pub id: u32,
    pub role: Role,
    pub is_installed: bool,
    pub image: Image,
}

#[derive(PartialEq, Eq, Hash)]
struct Build {
    path: Rc<str>,
    fingerprint: u64,
    id: Vec<u8>,
}

#[derive(Default)]
pub struct Modules {
    known: FxHashMap<Build, (u32, Role)>,
    paths: FxHashSet<Rc<str>>,
    pub definitions: Vec<Record>,
}

impl Modules {
    /// A rank's children load the same hundreds of libraries.
    fn shared_path(&mut self, path: &str) -> Rc<str> {
        if self.paths.len() >= MAX_MODULES {
            self.paths.clear();
        }
        self.paths.get(path).cloned().unwrap_or_else(|| {
            let path: Rc<str> = path.into();
            self.paths.insert(path.clone());
            path
        })
    }

    fn define(&mut self, memory: &Memory, image: Image, path: &Rc<str>) -> Option<Module> {
        let build = Build {
            path: path.clone(),
            fingerprint: image.fingerprint,
            id: image.build_id(memory).unwrap_or_default(),
        };
        let (id, role) = match self.known.get(&build) {
            Some(&known) => known,
            None if self.known.len() == MAX_MODULES => return None,
            None => {
                let new = (self.known.len() as u32, role_of(memory, &image, path));
                self.definitions.extend(describe(new.0, path, &build.id));
                self.known.insert(build, new);
                new
            }
        };
        Some(Module { id, role, is_installed: is_installed_file(path), image })
    }
}

fn role_of(memory: &Memory, image: &Image, path: &str) -> Role {
    if is_openmp_library(path) {
        return Role::OpenMp;
    }
    let Some(exports) = image.exports(memory) else { return Role::Other };
    if exports.find("_PyRuntime").is_some() {
        Role::Interpreter
    } else if exports.find("PMPI_Init").is_some() && !image.is_program {
        Role::Mpi
    } else {
        Role::Other
    }
}

/// The kernel marks the path of a file that has been replaced. No file has that path, so the size is then 0.
fn describe(id: u32, path: &str, build_id: &[u8]) -> [Record; 2] {
    let file = std::fs::metadata(path).ok();
    let module = records::Module {
        id,
        path: path.strip_suffix(" (deleted)").unwrap_or(path).into(),
        size: file.as_ref().map_or(0, |file| file.len()),
        modified_unix_s: file.as_ref().map_or(0, |file| file.mtime()),
    };
    let modified_ns = file.map_or(0, |file| file.mtime_nsec() as u32);
    [Record::Module(module), Record::Build { module: id, id: build_id.to_vec(), modified_ns }]
}
