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
pub struct Holders {
    /// `None` until one listing has ended.
    earlier: Option<Listing>,
    listed: Listing,
    has_warned: bool,
}

impl Holders {
    /// `None` if the id may not be the one that the process has here.
    pub fn ancestry(&mut self, gpu: u32, pid: u32) -> Option<Record> {
        let ancestors: Vec<u32> = procfs::lineage(pid).skip(1).collect();
        let (is_seen, was_seen) = (!ancestors.is_empty(), self.earlier.as_ref().map(|it| it.get(&pid).copied()));
        self.listed.insert(pid, is_seen);
        // Other users' processes may be hidden. One that is missing only once may be the job's, and have just ended.
        let is_hidden = || {
            let is_on_host = std::fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it == Path::new(FIRST_NAMESPACE));
            is_on_host && was_seen.is_none_or(|was_seen| was_seen == Some(false))
        };
        if !is_seen && !is_hidden() {
            return None;
        }
        let is_judged = self.has_warned || was_seen == Some(Some(true)) || !task::is_under_run();
        if !is_judged && ![pid].iter().chain(&ancestors).any(|&pid| job::has_file(pid)) {
            self.has_warned = true;
            warnings::on_stranger(gpu, pid);
        }
        Some(Record::Ancestry { pid, ancestors })
    }

    pub fn end_listing(&mut self) {
        self.earlier = Some(std::mem::take(&mut self.listed));
    }
}
