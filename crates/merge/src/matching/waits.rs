//! A call's wait ends when the last of its partners arrives. The rest of it is transfer.

use std::cmp::Reverse;

use anyhow::Result;
use perfmpi_dataset::tables::Wait;
use perfmpi_dataset::{Draft, Name, TableWriter};
use serde::{Deserialize, Serialize};

/// A call that may have waited, with the empty polls that led up to it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Blocked {
    pub process: u32,
    pub thread: u32,
    pub call: u64,
    pub start_ns: i64,
    pub end_ns: i64,
    /// How much of that time was inside MPI.
    pub busy_ns: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Collective,
    LateTarget,
    LateOrigin,
    LockHeld,
}

/// One partner that arrived after a call had begun.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Delay {
    blocked: Blocked,
    arrival_ns: i64,
    late_process: u32,
    kind: WaitKind,
}

impl Blocked {
    #[inline]
    pub fn until(self, arrival_ns: i64, late_process: u32, kind: WaitKind) -> Option<Delay> {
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
        let length_ns = (end_ns - start_ns) as u64;
        let late_ns = (self.arrival_ns - start_ns) as u64;
        let in_polls = || (u128::from(late_ns) * u128::from(busy_ns) / u128::from(length_ns)) as u64;
        let wait_ns = if busy_ns >= length_ns { late_ns } else { in_polls() };
        let kind = Name(match self.kind {
            WaitKind::LateSender => "late_sender",
            WaitKind::LateReceiver => "late_receiver",
            WaitKind::Collective => "collective",
            WaitKind::LateTarget => "late_target",
            WaitKind::LateOrigin => "late_origin",
            WaitKind::LockHeld => "lock_held",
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

    pub fn absorb(&mut self, delays: Vec<Vec<Delay>>, horizon_ns: i64) -> Result<()> {
        let earlier = std::mem::take(&mut self.held);
        let mut ready: Vec<(i64, &Delay)> = Vec::with_capacity(delays.iter().map(Vec::len).sum());
        for delay in delays.iter().chain([&earlier]).flatten() {
            if delay.blocked.end_ns < horizon_ns {
                ready.push((delay.blocked.start_ns, delay))
            } else {
                self.held.push(*delay)
            }
        }
        // They come in long runs that are in order, which this sort makes use of.
        ready.sort_by_key(|&(start_ns, _)| start_ns);
        let call = |delay: &Delay| (delay.blocked.process, delay.blocked.thread, delay.blocked.call);
        for at_once in ready.chunk_by_mut(|a, b| a.0 == b.0) {
            at_once.sort_unstable_by_key(|(_, delay)| (call(delay), Reverse(delay.arrival_ns), delay.late_process));
            for delays in at_once.chunk_by(|a, b| call(a.1) == call(b.1)) {
                self.table.push(delays[0].1.row())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.table.finish()
    }
}
