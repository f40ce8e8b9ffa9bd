//! Finds the ranks of a job that is already running, by the variables that its launcher gave them.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_runtime::procfs;

use crate::launchers::{self, FIRST_SPECIAL_STEP, Kind, LAUNCHERS};

/// The variables that a process was started with.
pub struct Variables(String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    launcher: Kind,
    pub rank: u32,
    pub size: Option<u32>,
}

impl Variables {
    pub fn of(pid: u32) -> Self {
        Self(procfs::read(format!("/proc/{pid}/environ")).unwrap_or_default())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        procfs::variable_in(&self.0, name)
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.trim().parse().ok()
    }

    /// `None` in a batch script.
    pub(crate) fn slurm_step(&self) -> Option<u32> {
        self.number("SLURM_STEP_ID").filter(|&step| step < FIRST_SPECIAL_STEP)
    }

    /// The innermost launcher's.
    pub fn place(&self) -> Option<Place> {
        let mut launchers = LAUNCHERS.iter().filter(|launcher| match launcher.kind {
            Kind::Slurm => self.slurm_step().is_some(),
            Kind::Torchrun => self.get("TORCHELASTIC_RUN_ID").is_some(),
            _ => true,
        });
        launchers.find_map(|launcher| {
            let rank = self.number(launcher.rank).filter(|&rank| rank < perfmpi_format::MAX_RANKS)?;
            let size = launcher.size.iter().find_map(|name| self.number(name));
            let size = size.filter(|&size| rank < size && size <= perfmpi_format::MAX_RANKS);
            Some(Place { launcher: launcher.kind, rank, size })
        })
    }
}

fn program_of(pid: u32) -> String {
    launchers::program_name(&std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default())
}

pub fn is_launcher(pid: u32) -> bool {
    let name = program_of(pid);
    launchers::is_launcher(&name) || launchers::is_daemon(&name)
}

/// The processes of this host, each with its parent.
pub struct Processes(BTreeMap<u32, u32>);

impl Processes {
    pub fn list() -> Self {
        let others = procfs::ids_in("/proc").filter(|&pid| pid != std::process::id());
        Self(others.filter_map(|pid| Some((pid, procfs::parent_of(pid)?))).collect())
    }

    /// The first process of each rank that this one has launched. If it has launched none, they are empty.
    pub fn launched_by(&self, pid: u32) -> Vec<u32> {
        let own_place = Variables::of(pid).place();
        let mut ranks = Vec::new();
        for child in self.started_by(pid) {
            let inner = self.launched_by(child);
            let is_rank =
                || Variables::of(child).place().is_some_and(|place| Some(place) != own_place) && !is_launcher(child);
            if inner.is_empty() && is_rank() {
                ranks.push(child);
            }
            ranks.extend(inner);
        }
        ranks
    }

    fn started_by(&self, pid: u32) -> Vec<u32> {
        let children = self.0.iter().filter(|&(_, &parent)| parent == pid).map(|(&child, _)| child);
        children.chain(self.tasks_of_srun(pid)).collect()
    }

    /// Slurm's daemon starts these, and gives each the port that its `srun` listens on.
    fn tasks_of_srun(&self, pid: u32) -> Vec<u32> {
        if program_of(pid) != "srun" {
            return Vec::new();
        }
        let ports = ports_of(pid);
        let is_task =
            |pid: u32| Variables::of(pid).number("SLURM_SRUN_COMM_PORT").is_some_and(|port| ports.contains(&port));
        let above: Vec<u32> = procfs::lineage(pid).collect();
        let first =
            self.0.iter().filter(|&(child, &parent)| !above.contains(child) && is_task(*child) && !is_task(parent));
        first.map(|(&task, _)| task).collect()
    }
}

/// Those that it listens on.
fn ports_of(pid: u32) -> BTreeSet<u32> {
    const LISTENING: &str = "0A";
    let link = |descriptor| std::fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok();
    let files: BTreeSet<_> = procfs::ids_in(&format!("/proc/{pid}/fd")).filter_map(link).collect();
    let port = |line: &str| {
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        let is_own = files.contains(std::path::Path::new(&format!("socket:[{}]", fields.get(9)?)));
        u32::from_str_radix(fields[1].rsplit(':').next()?, 16).ok().filter(|_| is_own && fields[3] == LISTENING)
    };
    let tables = ["tcp", "tcp6"].map(|table| procfs::read(format!("/proc/{pid}/net/{table}")).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines().filter_map(port)).collect()
}
