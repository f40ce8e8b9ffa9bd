//! Which processes the ids that a user has typed stand for, and which rank each is.

use std::collections::BTreeSet;

use perfmpi_launch::running::{Processes, Variables, is_launcher};
use perfmpi_runtime::procfs;
use perfmpi_stacks::access;

/// A rank's first process.
pub struct Target {
    pub pid: u32,
    pub rank: u32,
    pub size: u32,
}

/// In order of rank. The error is a clause for the user.
pub fn find(typed: &[u32]) -> Result<Vec<Target>, String> {
    let processes = Processes::list();
    let mut pids = BTreeSet::new();
    for &pid in typed {
        let pid = process_of(pid);
        let launched = processes.launched_by(pid);
        if launched.is_empty() {
            access::obstacle(pid).map_or(Ok(()), Err)?;
            if is_launcher(pid) {
                return Err(format!(
                    "process {pid} is a launcher with no rank on this host; attach on a host that has one"
                ));
            }
            pids.insert(pid);
        }
        pids.extend(launched);
    }
    // A search by name also finds a rank's workers, which are sampled with it.
    let is_below_another = |pid: u32| procfs::lineage(pid).skip(1).any(|ancestor| pids.contains(&ancestor));
    let pids: Vec<u32> = pids.iter().copied().filter(|&pid| !is_below_another(pid)).collect();
    pids.iter().find_map(|&pid| access::obstacle(pid)).map_or(Ok(()), Err)?;
    number(&pids)
}

/// `top -H` shows the ids of threads.
fn process_of(id: u32) -> u32 {
    procfs::read(format!("/proc/{id}/status"))
        .and_then(|status| procfs::number(&status, "Tgid"))
        .map_or(id, |pid| pid as u32)
}

fn number(pids: &[u32]) -> Result<Vec<Target>, String> {
    let places: Vec<_> = pids.iter().map(|&pid| Variables::of(pid).place()).collect();
    if places.iter().all(Option::is_none) {
        return Ok(pids.iter().zip(0..).map(|(&pid, rank)| Target { pid, rank, size: pids.len() as u32 }).collect());
    }
    let size = places.iter().flatten().map(|place| place.size.unwrap_or(place.rank + 1)).max().unwrap_or(1);
    let mut targets = Vec::new();
    for (&pid, place) in pids.iter().zip(places) {
        let place = place.ok_or_else(|| format!("process {pid} is no rank, as the others are; leave it out"))?;
        targets.push(Target { pid, rank: place.rank, size });
    }
    targets.sort_by_key(|target| target.rank);
    match targets.windows(2).find(|pair| pair[0].rank == pair[1].rank) {
        Some([a, b]) => {
            Err(format!("processes {} and {} are both rank {}; attach to one job at a time", a.pid, b.pid, a.rank))
        }
        _ => Ok(targets),
    }
}
