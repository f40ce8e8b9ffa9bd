//! Commands that use no MPI. `perfmpi run` makes each a task: a process with all its descendants.
//!
//! A task is sampled from outside, by a `watcher`, so that it may be any program. Its signals and its exit status stay its
//! own. Under a launcher, the library makes each process that has a rank of its own a task. Once its task starts MPI, a
//! watcher removes its file, and stays only as the `witness` of that rank's death.

pub(crate) mod advice;
mod goodbye;
mod identity;
mod keeper;
mod leaving;
pub(crate) mod line;
pub mod notebook;
mod samples;
mod sampling;
mod tree;
pub mod watcher;
mod witness;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use once_cell::race::OnceBox;

pub(crate) use self::identity::Identity;
use self::line::Message;
pub(crate) use self::witness::Witness;
use crate::launcher::{self, stem};
use crate::{clock, environment, job, settings};

/// The path of `perfmpi`. Only under `perfmpi run` is it set.
const WATCHER_VARIABLE: &str = "PERFMPI_WATCHER";
/// The job of the command that `perfmpi run` started, which any job that it launches inherits.
const OUTER_VARIABLE: &str = "PERFMPI_OUTER_JOB";
const TASK_VARIABLE: &str = "PERFMPI_TASK";
/// Not on the watcher's command line, where a search for the command's name would find it.
const COMMAND_VARIABLE: &str = "PERFMPI_TASK_COMMAND";
const SEPARATOR: &str = "\x1f";

/// They may have a rank of the scheduler's, but only start those that matter.
const DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"];

/// The task that this process is in, and the process's id when it was loaded.
static CURRENT: OnceBox<(Task, u32)> = OnceBox::new();

pub type Variables = Vec<(&'static str, OsString)>;

#[derive(Clone)]
pub(crate) struct Task {
    /// Of its first process. 0 for a launcher, which has no watcher.
    pub pid: u32,
    pub start_ns: u64,
    /// Tells it from the tasks that it launches.
    identity: String,
    /// Of its job's files.
    pub folder: PathBuf,
}

fn is_launcher(stem: &str) -> bool {
    launcher::LAUNCHERS.contains(&stem)
}

pub(crate) fn is_under_run() -> bool {
    settings::variable(WATCHER_VARIABLE).is_some()
}

/// The job that launched this process's job.
pub(crate) fn outer_job() -> Option<String> {
    environment::text(OUTER_VARIABLE).filter(|&outer| outer != job::own_id()).map(str::to_owned)
}

impl Task {
    fn new(pid: u32) -> Self {
        let identity = Identity::find();
        let folder = std::path::absolute(job::folder()).unwrap_or_default().join(identity::job_id(identity.as_ref()));
        Self { pid, start_ns: clock::now_ns(), identity: identity.map(|it| it.to_string()).unwrap_or_default(), folder }
    }

    fn inherited() -> Option<Self> {
        Self::parse(environment::get(TASK_VARIABLE)?.as_bytes())
    }

    pub(crate) fn parse(value: &[u8]) -> Option<Self> {
        let mut parts = value.splitn(4, |&byte| byte == b' ');
        let mut word = || str::from_utf8(parts.next()?).ok();
        let (pid, start_ns, identity) = (word()?.parse().ok()?, word()?.parse().ok()?, word()?.to_owned());
        Some(Self { pid, start_ns, identity, folder: OsStr::from_bytes(parts.next()?).into() })
    }

    /// `None` in the child of a fork, which records nothing.
    pub(crate) fn current() -> Option<&'static Self> {
        CURRENT.get().filter(|(task, loaded_as)| task.pid != 0 && *loaded_as == std::process::id()).map(|it| &it.0)
    }

    /// Takes the place of the task's watcher, and returns once that has given up the node. A descendant that starts
    /// MPI as a job of its own leaves the watcher be, since the task may go on long after it.
    pub(crate) fn dismiss_watcher() {
        match Self::current() {
            Some(task) if task.folder == job::own_folder() => line::tell_and_wait(task, Message::Go),
            Some(task) if task.pid == std::process::id() => line::tell_and_wait(task, Message::GoWithFolder),
            Some(task) => drop(line::tell(task, Message::InnerJob)),
            None => {}
        }
    }

    /// Unique on its host.
    pub(crate) fn name(&self) -> String {
        format!("{} {}", self.pid, self.start_ns)
    }

    fn variable(&self) -> (&'static str, OsString) {
        let mut value = OsString::from(format!("{} {} ", self.name(), self.identity));
        value.push(&self.folder);
        (TASK_VARIABLE, value)
    }

    /// Returns once the watcher has let go of this process.
    fn start_watcher(&self, watcher: &OsStr, command: &[&OsStr]) -> io::Result<()> {
        let words = command.iter().map(|word| word.to_string_lossy());
        let mut process = Command::new(watcher);
        process.arg("watch").env_remove("LD_PRELOAD").envs([self.variable()]).env(WATCHER_VARIABLE, watcher);
        process.env(COMMAND_VARIABLE, job::shortened(words).join(SEPARATOR));
        process.stdin(OwnedFd::from(line::open(self)?)).stdout(Stdio::null());
        if keeper::adopts_orphans() {
            return keeper::spawn(&mut process);
        }
        let mut first = process.spawn()?;
        // It fails where the program ignores SIGCHLD, after the same wait.
        let _ = first.wait();
        Ok(())
    }
}

/// For `perfmpi run`, whose process is about to become `command`. Returns what that needs in its environment.
pub fn begin(watcher: &Path, command: &[&OsStr]) -> io::Result<Variables> {
    let is_launcher = is_launcher(&stem(command[0].as_ref()));
    let task = Task::new(if is_launcher { 0 } else { std::process::id() });
    if !is_launcher {
        task.start_watcher(watcher.as_os_str(), command)?;
    }
    let outer = task.folder.file_name().filter(|_| !is_launcher).map(|id| (OUTER_VARIABLE, id.into()));
    Ok([task.variable(), (WATCHER_VARIABLE, watcher.into())].into_iter().chain(outer).collect())
}

/// For a process that has the library, before its `main`. Returns what it needs in its environment.
pub(crate) fn on_load(program: &Path, command: &[&OsStr]) -> Variables {
    let (Some(watcher), name, pid) = (settings::variable(WATCHER_VARIABLE), stem(program), std::process::id()) else {
        return Vec::new();
    };
    let (mut task, mut variables) = (Task::inherited(), Vec::new());
    let is_new =
        |found: &Identity| found.is_from_launcher() && task.as_ref().is_none_or(|it| it.identity != found.to_string());
    let launched = Identity::find().filter(|found| is_new(found) && !DAEMONS.contains(&&*name) && name != "perfmpi");
    if let Some(outer) = task.as_ref().filter(|_| is_launcher(&name) || launched.is_some()) {
        let launcher = if is_launcher(&name) { pid } else { std::os::unix::process::parent_id() };
        let is_launched_by_it = launcher == outer.pid && launched.as_ref().is_none_or(Identity::is_from_torchrun);
        line::tell(outer, if is_launched_by_it { Message::GoWithFolder } else { Message::InnerJob });
    }
    if launched.is_some() && !is_launcher(&name) && !settings::is_disabled() {
        let own = Task::new(pid);
        // A host may lack the program, and then has only what MPI's ranks record.
        let _ = own.start_watcher(&watcher, command);
        variables.push(own.variable());
        task = Some(own);
    }
    if let Some(task) = task {
        if task.pid == pid && name != "perfmpi" {
            goodbye::arrange(&task);
        }
        CURRENT.get_or_init(|| Box::new((task, pid)));
    }
    variables
}
