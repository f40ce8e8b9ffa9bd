//! Decides whether a process begins a task, and starts that task's watcher.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};

use super::control::{self, Message};
use super::{COMMAND_VARIABLE, CURRENT, OUTER_VARIABLE, SEPARATOR, Task, WATCHER_VARIABLE, consent, exit_hook, keeper};
use crate::description::masked_command;
use crate::identity::Identity;
use crate::launchers::{is_daemon, is_launcher, program_name};
use crate::settings;

pub type Variables = Vec<(&'static str, OsString)>;

/// For `perfmpi run`, whose process is about to become `command`. Returns what that needs in its environment.
pub fn begin(watcher: &Path, command: &[&OsStr]) -> io::Result<Variables> {
    let is_launcher = is_launcher(&program_name(command[0].as_ref()));
    let task = Task::new(if is_launcher { 0 } else { std::process::id() });
    let reader = if is_launcher { None } else { start_watcher(&task, watcher.as_os_str(), command)? };
    let outer = task.folder.file_name().filter(|_| !is_launcher).map(|id| (OUTER_VARIABLE, id.into()));
    Ok([task.variable(), (WATCHER_VARIABLE, watcher.into())]
        .into_iter()
        .chain(outer)
        .chain(reader.and_then(consent::give_to))
        .collect())
}

/// For a process that has the library, before its `main`. Returns what it needs in its environment.
pub(crate) fn on_load(program: &Path, command: &[&OsStr]) -> Variables {
    let Some(watcher) = settings::variable(WATCHER_VARIABLE) else { return Vec::new() };
    let name = program_name(program);
    let pid = std::process::id();
    let mut task = Task::inherited();
    let mut variables = Vec::new();
    let launched = new_identity(task.as_ref()).filter(|_| !is_daemon(&name) && name != "perfmpi");
    if let Some(outer) = task.as_ref().filter(|_| is_launcher(&name) || launched.is_some()) {
        let launcher = if is_launcher(&name) { pid } else { std::os::unix::process::parent_id() };
        let is_launched_by_it = launcher == outer.pid && launched.as_ref().is_none_or(Identity::is_from_torchrun);
        control::send(outer, if is_launched_by_it { Message::StopAndRemoveFolder } else { Message::InnerJob });
    }
    if launched.is_some() && !is_launcher(&name) && !settings::is_disabled() {
        let own = Task::new(pid);
        // A host may lack the program, and then has only what MPI's ranks record.
        let reader = start_watcher(&own, &watcher, command).ok().flatten();
        variables.extend(reader.and_then(consent::give_to));
        variables.push(own.variable());
        task = Some(own);
    } else {
        consent::renew();
    }
    if let Some(task) = task {
        if task.pid == pid && name != "perfmpi" {
            exit_hook::install(&task);
        }
        CURRENT.get_or_init(|| Box::new((task, pid)));
    }
    variables
}

/// The identity that a launcher has given this process, unless it is that of the task that it is in.
fn new_identity(outer: Option<&Task>) -> Option<Identity> {
    let found = Identity::find().filter(Identity::is_from_launcher)?;
    outer.is_none_or(|outer| outer.identity != found.to_string()).then_some(found)
}

/// Returns once the watcher has let go of this process, with its id or that of its parent.
fn start_watcher(task: &Task, watcher: &OsStr, command: &[&OsStr]) -> io::Result<Option<u32>> {
    let words = command.iter().map(|word| word.to_string_lossy());
    let mut process = Command::new(watcher);
    process.arg("watch").env_remove("LD_PRELOAD").envs([task.variable()]).env(WATCHER_VARIABLE, watcher);
    process.env(COMMAND_VARIABLE, masked_command(words).join(SEPARATOR));
    process.stdin(OwnedFd::from(control::open(task)?));
    if keeper::adopts_orphans() {
        return keeper::spawn(process.stdout(Stdio::null())).map(Some);
    }
    let mut first = process.stdout(Stdio::piped()).spawn()?;
    let mut pid = [0; 4];
    let is_told = first.stdout.take().is_some_and(|mut output| output.read_exact(&mut pid).is_ok());
    // It fails where the program ignores SIGCHLD, after the same wait.
    let _ = first.wait();
    Ok(is_told.then(|| u32::from_ne_bytes(pid)))
}
