//! Whose the processes on a GPU are. In a container the driver may give the host's ids, which say nothing there.

use std::collections::BTreeMap;
use std::path::Path;

use perfmpi_format::records::Record;
use perfmpi_launch::{job, task};
use perfmpi_runtime::procfs;

use super::warnings;

/// The kernel gives the host's own namespace of process ids this number.
const FIRST_NAMESPACE: &str = "pid:[4026531836]";

/// By id: whether the process could be seen.
type Listing = BTreeMap<u32, bool>;

#[derive(Default)]
pub struct ProcessOwners {
    /// `None` until one listing has ended.
    earlier: Option<Listing>,
    listed: Listing,
    has_warned: bool,
}

impl ProcessOwners {
    /// `None` if the id may not be the one that the process has here.
    pub fn ancestry(&mut self, gpu: u32, pid: u32) -> Option<Record> {
        let ancestors: Vec<u32> = procfs::lineage(pid).skip(1).collect();
        let is_visible = !ancestors.is_empty();
        let was_visible = self.earlier.as_ref().and_then(|listing| listing.get(&pid).copied());
        self.listed.insert(pid, is_visible);
        // Other users' processes may be hidden. One that is missing only once may be the job's, and have just ended.
        let stays_missing = self.earlier.is_none() || was_visible == Some(false);
        if !(is_visible || (stays_missing && has_host_pids())) {
            return None;
        }
        let is_judged = self.has_warned || was_visible == Some(true) || !task::is_under_run();
        if !is_judged && ![pid].iter().chain(&ancestors).any(|&pid| job::has_file(pid)) {
            self.has_warned = true;
            warnings::warn_of_foreign_process(gpu, pid);
        }
        Some(Record::Ancestry { pid, ancestors })
    }

    pub fn end_listing(&mut self) {
        self.earlier = Some(std::mem::take(&mut self.listed));
    }
}

fn has_host_pids() -> bool {
    std::fs::read_link("/proc/self/ns/pid").is_ok_and(|namespace| namespace == Path::new(FIRST_NAMESPACE))
}
