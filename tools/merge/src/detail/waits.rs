//! A call's wait ends when the last of its partners arrives. The rest of it is transfer.

use anyhow::Result;
use perfmpi_dataset::tables::Wait;
use perfmpi_dataset::{Draft, Name, TableWriter};
use rayon::prelude::*;

/// A call that may have waited, with the empty polls that led up to it.
#[derive(Clone, Copy)]
pub struct Blocked {
    pub process: u32,
    pub thread: u32,
    pub call: u64,
    pub start_ns: i64,
    pub end_ns: i64,
    /// How much of that time was inside MPI.
    pub busy_ns: u64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    LateSender,
    LateReceiver,
    Collective,
}

/// One partner that arrived after a call had begun.
pub struct Delay {
    blocked: Blocked,
    arrival_ns: i64,
    late_process: u32,
    kind: Kind,
}

impl Blocked {
    #[inline]
    pub fn until(self, arrival_ns: i64, late_process: u32, kind: Kind) -> Option<Delay> {
        let arrival_ns = arrival_ns.min(self.end_ns);
        (arrival_ns > self.start_ns && late_process != self.process).then_some(Delay {
            blocked: self,
            arrival_ns,
            late_process,
            kind,
        })
    }
}

impl Delay {
    pub fn row(&self) -> Wait {
        let Blocked { process, thread, call, start_ns, end_ns, busy_ns } = self.blocked;
        let length_ns = (end_ns - start_ns) as u128;
        let wait_ns = ((self.arrival_ns - start_ns) as u128 * length_ns.min(busy_ns.into()) / length_ns) as u64;
        let kind = Name(match self.kind {
            Kind::LateSender => "late_sender",
            Kind::LateReceiver => "late_receiver",
            Kind::Collective => "collective",
        });
        Wait {
            process,
            thread,
            call,
            start_ns,
            end_ns: self.arrival_ns,
            wait_ns,
            kind,
            late_process: self.late_process,
        }
    }
}

/// Holds each call's delays until no later batch can bring a partner that began before the call ended.
pub struct Waits {
    held: Vec<Delay>,
    table: TableWriter<Wait>,
}

impl Waits {
    pub fn new(draft: &Draft) -> Self {
        Self { held: Vec::new(), table: draft.writer(0) }
    }

    pub fn absorb(&mut self, delays: impl Iterator<Item = Delay>, horizon_ns: i64) -> Result<()> {
        self.held.extend(delays);
        let mut ready: Vec<Delay> = self.held.extract_if(.., |delay| delay.blocked.end_ns < horizon_ns).collect();
        let call =
            |delay: &Delay| (delay.blocked.start_ns, delay.blocked.process, delay.blocked.thread, delay.blocked.call);
        ready.par_sort_unstable_by_key(|delay| (call(delay), std::cmp::Reverse(delay.arrival_ns), delay.late_process));
        ready.dedup_by_key(|delay| call(delay));
        ready.iter().try_for_each(|delay| self.table.push(delay.row()))
    }

    pub fn finish(self) -> Result<()> {
        self.table.finish()
    }
}
