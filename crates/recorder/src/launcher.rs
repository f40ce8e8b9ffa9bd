//! What the library does in `mpirun`: it sees to it that the ranks on every host get the library and its settings.
//!
//! Hydra and Slurm pass on the whole environment. Open MPI passes on variables that begin with `OMPI_`, which carry the
//! settings. `docs/architecture.md` says why `LD_PRELOAD` takes the ways that it does.

use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::job;
use crate::sample::procfs;
use crate::settings::{CARRIER_PREFIX, is_disabled};

const LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "prte"];

/// By these an MPI process that had no launcher starts one, to spawn others: in Open MPI 4 and 5, and MPICH.
const SINGLETON_OPTIONS: [&str; 3] = ["--singleton-died-pipe", "--singleton", "-pmi_args"];

const PRELOAD: &str = "LD_PRELOAD";

/// Open MPI 5's list of the variables to pass on.
const PASSED_ON: &str = "PMIX_MCA_pmdl_ompi_include_envars";

/// Open MPI 4's command for starting its daemon on another host. The ranks there inherit the daemon's environment.
const AGENT: &str = "orte_launch_agent";

/// Does nothing in any other program. It may replace words of the command line.
///
/// # Safety
/// `arguments` are the program's own C strings, and no other thread is using them or the environment.
pub unsafe fn on_load(arguments: &mut [*const c_char]) {
    job::note_start_folder();
    let program = std::env::current_exe().unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    if !LAUNCHERS.contains(&stem) && stem != "orted" {
        return;
    }
    // SAFETY: the caller's promise.
    let typed: Vec<&OsStr> =
        arguments.iter().map(|&it| OsStr::from_bytes(unsafe { CStr::from_ptr(it) }.to_bytes())).collect();
    let serves_parent = typed.iter().any(|word| SINGLETON_OPTIONS.iter().any(|option| word == option));
    if stem == "orted" && !serves_parent {
        return;
    }
    let mut launch = Launch { words: typed.iter().map(OsString::from).collect(), variables: Vec::new() };
    launch.carry_settings(if serves_parent { std::os::unix::process::parent_id() } else { std::process::id() });
    if let Some(library) = own_path().filter(|_| !is_disabled()) {
        launch.carry_library(&library, &program);
    }
    for (name, value) in launch.variables {
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var(name, value) };
    }
    for (at, word) in launch.words.iter().enumerate().filter(|&(at, word)| word != typed[at]) {
        arguments[at] = CString::new(word.as_bytes()).map_or(arguments[at], |word| word.into_raw());
    }
}

/// The launcher's command line, and the variables to set.
struct Launch {
    words: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

impl Launch {
    fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    fn carry_settings(&mut self, first_process: u32) {
        let settings = std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"PERFMPI_"));
        for (name, value) in settings.chain([(job::FOLDER_VARIABLE.into(), job::folder().into())]) {
            self.set(joined(&[CARRIER_PREFIX.as_ref(), &name]), &value);
            self.set(name, value);
        }
        self.set(job::JOB_VARIABLE, job::id_of_process(first_process));
    }

    fn carry_library(&mut self, library: &Path, launcher: &Path) {
        let preload = std::env::var_os(PRELOAD).unwrap_or_default();
        if !names(&preload, library) {
            return;
        }
        // Ranks may start in another folder, and without this host's library path.
        let full_path = |entry| if is_same_name(entry, library) { library.as_os_str() } else { entry };
        let list: Vec<&OsStr> = entries(&preload).map(full_path).collect();
        if entries(library.as_os_str()).count() == 1 {
            self.set(PRELOAD, list.join(OsStr::new(":")));
        }
        self.add_to_users_preloads(library);

        let passed_on = std::env::var(PASSED_ON).unwrap_or("OMPI_*,OPAL_*".into());
        if !passed_on.split(',').any(|name| name == PRELOAD) {
            self.set(PASSED_ON, format!("{passed_on},{PRELOAD}"));
        }
        if is_open_mpi_4() {
            // The agent's words are split at spaces, and read by a shell on the other host.
            let is_plain = |entry: &&str| entry.chars().all(|c| c.is_alphanumeric() || "/._-+@,:".contains(c));
            let plain: Vec<&str> = list.iter().filter_map(|entry| entry.to_str()).filter(is_plain).collect();
            if plain.contains(&library.to_str().unwrap_or_default()) {
                self.prefix_agent(&format!("env {PRELOAD}={} ", plain.join(":")), launcher);
            }
        }
    }

    /// `-x LD_PRELOAD=theirs.so` and Hydra's `-genv LD_PRELOAD theirs.so` would put the user's list in the place of ours.
    fn add_to_users_preloads(&mut self, library: &Path) {
        let sets_variable = |at: usize| ["-x", "--x", "-genv", "-env"].iter().any(|option| self.words[at] == *option);
        let list_start = |at: usize| match self.words[at].as_bytes().starts_with(b"LD_PRELOAD=") {
            true => sets_variable(at - 1).then_some(PRELOAD.len() + 1),
            false => (at > 1
                && self.words[at - 1] == PRELOAD
                && self.words[at - 2].as_bytes().ends_with(b"env")
                && sets_variable(at - 2))
            .then_some(0),
        };
        let lists: Vec<(usize, usize)> = (1..self.words.len()).filter_map(|at| Some((at, list_start(at)?))).collect();
        for (at, start) in lists {
            let (name, list) = self.words[at].as_bytes().split_at(start);
            let (name, list) = (OsStr::from_bytes(name), OsStr::from_bytes(list));
            // An empty list says that these ranks are to run without any.
            if !list.is_empty() && !names(list, library) {
                self.words[at] = joined(&[name, library.as_os_str(), ":".as_ref(), list]);
            }
        }
    }

    /// The user's own agent stays, wherever it was set.
    fn prefix_agent(&mut self, prefix: &str, launcher: &Path) {
        let option = |word: &OsString| ["-launch-agent", "--launch-agent", AGENT].iter().any(|option| word == option);
        if let Some(agent) = self.words.iter().position(option).and_then(|at| self.words.get_mut(at + 1)) {
            *agent = joined(&[prefix.as_ref(), agent]);
            return;
        }
        let variable = format!("OMPI_MCA_{AGENT}");
        let agent = std::env::var(&variable).ok().or_else(|| configured_agent(launcher)).unwrap_or("orted".into());
        if !agent.starts_with(prefix) {
            self.set(variable, format!("{prefix}{agent}"));
        }
    }
}

/// From the user's file of parameters, or else the site's.
fn configured_agent(launcher: &Path) -> Option<String> {
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    let files = [
        home.join(".openmpi/mca-params.conf"),
        launcher.with_file_name("../etc/openmpi-mca-params.conf"),
        "/etc/openmpi/openmpi-mca-params.conf".into(),
    ];
    files.iter().filter_map(procfs::read).find_map(|file| {
        let value = file.lines().rev().find_map(|line| line.trim().strip_prefix(AGENT)?.trim().strip_prefix('='))?;
        Some(value.trim().trim_matches('"').to_owned())
    })
}

/// Open MPI 5 would take the agent too, and cut it at the `=` on the way to a second level of hosts.
fn is_open_mpi_4() -> bool {
    // SAFETY: only looks a name up.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"orte_launch_agent".as_ptr()) }.is_null()
}

fn own_path() -> Option<PathBuf> {
    // SAFETY: zeroes are a valid `Dl_info`. On success its file name is a C string that lives as long as the library.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(own_path as *const _, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    std::path::absolute(OsStr::from_bytes(path.to_bytes())).ok()
}

/// The loader splits the list at colons and spaces.
fn entries(list: &OsStr) -> impl Iterator<Item = &OsStr> {
    list.as_bytes().split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty()).map(OsStr::from_bytes)
}

fn is_same_name(entry: &OsStr, library: &Path) -> bool {
    Path::new(entry).file_name() == library.file_name()
}

fn names(list: &OsStr, library: &Path) -> bool {
    entries(list).any(|entry| is_same_name(entry, library))
}

fn joined(parts: &[&OsStr]) -> OsString {
    parts.iter().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(command: &str) -> OsString {
        let mut launch = Launch { words: command.split(' ').map(OsString::from).collect(), variables: Vec::new() };
        launch.add_to_users_preloads(Path::new("/p/us.so"));
        launch.words.join(OsStr::new(" "))
    }

    #[test]
    fn the_library_joins_the_users_own_lists() {
        assert_eq!(rewritten("mpirun -x LD_PRELOAD=a.so app"), "mpirun -x LD_PRELOAD=/p/us.so:a.so app");
        assert_eq!(
            rewritten("mpirun app : -env LD_PRELOAD a.so app"),
            "mpirun app : -env LD_PRELOAD /p/us.so:a.so app"
        );
        for kept in
            ["-x LD_PRELOAD app", "-x LD_PRELOAD= app", "-x LD_PRELOAD=a.so:us.so app", "env LD_PRELOAD=a.so app"]
        {
            assert_eq!(rewritten(&format!("mpirun {kept}")), format!("mpirun {kept}").as_str());
        }
    }
}
