//! The launcher, the MPI libraries, and the one that mpi4py or a given program uses.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use perfmpi_mpi::abi::Identity;

use crate::{Check, gap, ok, output_of, text};

const LIBRARY_NAMES: [&str; 6] =
    ["libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_abi.so.1", "libmpi.so"];

const ASK_MPI4PY: &str = "
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
print(mpi4py.__version__, *MPI.Get_library_version().splitlines()[0].split(',')[0].split())
";

struct Library {
    path: String,
    name: String,
    /// Empty if it is unknown.
    abi: String,
}

/// Prints the fields of a [`Library`], a line each, if the file is an MPI.
pub fn print_identity(library: &Path) -> ExitCode {
    let name = CString::new(library.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the process exists only to load this library, which is never closed. On success, `dladdr` gives a C string.
    let found = unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
        let address_of =
            |name: &CStr| Some(libc::dlsym(handle, name.as_ptr()) as usize).filter(|&address| address != 0);
        let mut info: libc::Dl_info = std::mem::zeroed();
        let init = (!handle.is_null()).then(|| address_of(c"MPI_Init")).flatten();
        init.filter(|&init| libc::dladdr(init as *const _, &mut info) != 0)
            .map(|_| (text(CStr::from_ptr(info.dli_fname).to_bytes()), perfmpi_mpi::abi::identify(address_of)))
    };
    let Some((path, Identity { name, abi })) = found else { return ExitCode::FAILURE };
    let path = Path::new(&path).canonicalize().unwrap_or_default();
    println!("{}\n{name}\n{}", path.display(), abi.map_or(String::new(), |abi| abi.family.to_string()));
    ExitCode::SUCCESS
}

fn identify(library: impl AsRef<Path>) -> Option<Library> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    let output = output_of(command.args(["identify-mpi", "--"]).arg(library.as_ref()).env_remove("LD_PRELOAD"))?;
    let lines = String::from_utf8_lossy(&output.stdout);
    let mut lines = lines.lines().map(str::to_owned);
    Some(Library { path: lines.next()?, name: lines.next()?, abi: lines.next()? })
}

fn check_abi(Library { path, name, abi }: &Library, subject: &str) -> Check {
    match abi.is_empty() {
        false => ok(format!("{subject}{name}, with {abi}: {path}")),
        true => gap(
            format!("{subject}{name}, with an ABI that perfmpi does not know: {path}"),
            "Its jobs run unrecorded. Use Open MPI, MPICH or a derivative, or a library with the standard ABI.",
        ),
    }
}

fn on_path(name: &Path) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The launcher's family, where that shows. Each can start the programs of its own family only.
#[derive(Clone, Copy)]
struct Launcher {
    is_open_mpi: Option<bool>,
}

impl Launcher {
    fn mismatch(self, subject: &str, library_name: &str) -> Option<Check> {
        (self.is_open_mpi? != library_name.contains("Open MPI")).then(|| {
            gap(
                format!(
                    "The launcher on the PATH is of another MPI than that of {subject}, so each rank would run alone."
                ),
                format!("Put the mpirun of {library_name} first on the PATH."),
            )
        })
    }
}

pub fn checks(program: Option<&Path>) -> Vec<Check> {
    let path = ["mpirun", "mpiexec", "srun"].into_iter().find_map(|name| on_path(name.as_ref()));
    let version = path.as_ref().and_then(|path| output_of(Command::new(path).arg("--version")));
    let version = version.map_or(String::new(), |output| text(&output.stdout));
    let says = |names: [&str; 2]| names.iter().any(|name| version.contains(name));
    let is_open_mpi = says(["Open MPI", "OpenRTE"]);
    let launcher = Launcher { is_open_mpi: (is_open_mpi || says(["HYDRA", "Intel(R) MPI"])).then_some(is_open_mpi) };
    // Hydra's first line is a heading.
    let words = version.lines().take(if version.starts_with("HYDRA") { 2 } else { 1 }).flat_map(str::split_whitespace);
    let version = words.collect::<Vec<_>>().join(" ").replace("build details: Version: ", "");
    let mut checks = vec![match &path {
        Some(path) => ok(format!("Launcher {}: {version}", path.display())),
        None => {
            gap("No mpirun, mpiexec or srun is on the PATH.", "Load your MPI's module, or activate its environment.")
        }
    }];

    let prefix = path.as_deref().and_then(Path::parent).and_then(Path::parent);
    let folders = prefix.into_iter().flat_map(|prefix| ["lib", "lib64"].map(|name| prefix.join(name)));
    let beside = folders.flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name))).filter(|path| path.exists());
    let found = beside.chain(LIBRARY_NAMES.map(PathBuf::from)).filter_map(identify);
    let libraries: BTreeMap<String, Library> = found.map(|library| (library.path.clone(), library)).collect();
    checks.extend(libraries.values().map(|library| check_abi(library, "")));
    if libraries.is_empty() {
        checks.push(gap(
            "No MPI library is beside the launcher or on the loader's path.",
            "Load your MPI's module, or run `perfmpi doctor PROGRAM` to check the one that a program uses.",
        ));
    }
    checks.extend(mpi4py(launcher));
    checks.extend(program.into_iter().flat_map(|program| linked(program, launcher)));
    checks
}

fn mpi4py(launcher: Launcher) -> Vec<Check> {
    let Some(python) = on_path("python3".as_ref()) else { return Vec::new() };
    let Some(output) = output_of(Command::new(&python).args(["-c", ASK_MPI4PY])) else { return Vec::new() };
    let python = python.display();
    let answer = text(&output.stdout);
    let error = text(&output.stderr);
    match answer.split_once(' ').filter(|_| output.status.success()) {
        Some((version, library)) => {
            let library = library.replace(" Version:", "").replace('\0', "");
            let found = ok(format!("mpi4py {version} of {python} uses {library}"));
            [found].into_iter().chain(launcher.mismatch("mpi4py", &library)).collect()
        }
        None if error.contains("No module named 'mpi4py'") => {
            vec![ok(format!("{python} has no mpi4py, which only Python jobs need."))]
        }
        None => {
            let reason = error.lines().find(|line| line.contains("Error:")).unwrap_or("it ends without a message");
            vec![gap(
                format!("mpi4py of {python} cannot load its MPI: {reason}"),
                "Put the MPI's lib folder in LD_LIBRARY_PATH.",
            )]
        }
    }
}

fn linked(program: &Path, launcher: Launcher) -> Vec<Check> {
    let shown = program.display().to_string();
    let Some(path) = std::path::absolute(program).ok().filter(|path| path.is_file()).or_else(|| on_path(program))
    else {
        return vec![gap(format!("{shown} is no file."), "Name the executable that mpirun would start.")];
    };
    if path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & (libc::S_ISUID | libc::S_ISGID) != 0) {
        return vec![gap(
            format!("{shown} is set-user-ID or set-group-ID, so it ignores LD_PRELOAD."),
            "Run a plain copy.",
        )];
    }
    let needed = output_of(Command::new("ldd").arg(&path).env_remove("LD_PRELOAD"))
        .map_or(String::new(), |output| text(&output.stdout));
    let needed = needed
        .lines()
        .filter_map(|line| line.trim().split_once(" => "))
        .filter(|(name, _)| name.contains("mpi") && *name != perfmpi_launch::LIBRARY_NAME);
    let mut absent = None;
    for (name, place) in needed {
        absent = absent.or(Some(name).filter(|_| place == "not found"));
        if let Some(library) = place.rsplit_once(" (").and_then(|(path, _)| identify(path)) {
            let mismatch = launcher.mismatch(&shown, &library.name);
            return [check_abi(&library, &format!("{shown} uses "))].into_iter().chain(mismatch).collect();
        }
    }
    vec![match absent {
        Some(name) => gap(
            format!("{shown} needs {name}, which is not found."),
            "Load the module of the MPI that it was built with.",
        ),
        None => gap(
            format!("{shown} is linked with no shared MPI library."),
            "That is fine for a script, or a program that loads MPI later. One that is linked statically cannot be recorded: link it dynamically.",
        ),
    }]
}
