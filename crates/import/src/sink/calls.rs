//! Follows all threads through time, gives each call its messages, and finds who waited for whom.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
use perfmpi_dataset::{Draft, TableWriter, tables};
use perfmpi_format::records::CallClass;
use perfmpi_merge::ids::Function;
use perfmpi_merge::matching::collectives::{CollectiveMatcher, Participation, Phase};
use perfmpi_merge::matching::waits::{Blocked, Delay, WaitKind, Waits};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::collectives::Sequences;
use super::counters::CallCounters;
use super::messages::{MessageTable, Point, Stage, TracedMessage};
use super::part::PART;
use super::totals::add;
use crate::functions::{is_collective, synchronises};

/// Collectives and waits are settled after so many calls.
const BATCH: u64 = 50_000;

/// Nonblocking collectives that a thread may have under way.
const MAX_BEGUN: usize = 1024;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TracedCall {
    pub end_ns: i64,
    pub function: u32,
    pub site: Option<u32>,
    /// For polls that found nothing, how many this stands for.
    pub empty_polls: Option<u64>,
    pub communicator: Option<u32>,
    pub root: Option<u32>,
    pub sequence: Option<u64>,
    /// Where these are not given, they are those of its messages.
    pub bytes_sent: Option<u64>,
    pub bytes_received: Option<u64>,
}

/// A thread's latest call, which messages may still turn out to belong to.
struct LatestCall {
    row: tables::Call,
    traced: TracedCall,
    function: Function,
    blocked: Blocked,
    begun: u32,
    /// The bytes of the messages that it completed.
    completed: Option<u64>,
}

impl LatestCall {
    /// The row keeps a communicator, peer or tag only while all its messages agree on it.
    fn add_begun(&mut self, message: &TracedMessage, is_send: bool, peer: u32) {
        let row = &mut self.row;
        if is_send && self.traced.bytes_sent.is_none() {
            add(&mut row.bytes_sent, message.bytes);
        } else if !is_send && self.traced.bytes_received.is_none() {
            add(row.bytes_received.get_or_insert(0), message.bytes);
        }
        let is_first = self.begun == 0;
        self.begun += 1;
        row.communicator = Some(message.communicator).filter(|&it| is_first || row.communicator == Some(it));
        row.peer = Some(peer).filter(|&it| is_first || row.peer == Some(it));
        row.tag = Some(message.tag).filter(|&it| is_first || row.tag == Some(it));
    }

    /// How it waited for `peer`, which began its end of a message at `peer_ns`. `probe` is the call before, if it was one.
    fn delay(&self, is_send: bool, peer: u32, peer_ns: i64, probe: Option<Blocked>) -> Option<Delay> {
        if is_send {
            // A send that returned before its receive was posted did not wait for it.
            return self.blocked.until(peer_ns, peer, WaitKind::LateReceiver).filter(|_| peer_ns < self.row.end_ns);
        }
        let waiting = probe.filter(|probe| peer_ns <= probe.end_ns).unwrap_or(self.blocked);
        waiting.until(peer_ns, peer, WaitKind::LateSender)
    }
}

#[derive(Default)]
struct Thread {
    latest: Option<LatestCall>,
    calls: u64,
    /// The start of the polls just before, and the time inside them.
    polls: Option<(i64, u64)>,
    /// The call before, if it was a probe.
    probe: Option<Blocked>,
    /// The communicators and numbers of its nonblocking collectives.
    begun: VecDeque<(u32, u64)>,
}

pub struct CallWriter<'a> {
    functions: &'a [Function],
    members: &'a [u32],
    threads: FxHashMap<(u32, u32), Thread>,
    /// Those whose trace begins with the run.
    initialised: BTreeSet<u32>,
    sequences: Sequences,
    messages: MessageTable,
    counters: CallCounters,
    calls: TableWriter<tables::Call>,
    count: u64,
    participations: Vec<Participation>,
    matcher: CollectiveMatcher,
    collectives: TableWriter<tables::Collective>,
    delays: Vec<Delay>,
    waits: Waits,
}

impl<'a> CallWriter<'a> {
    pub fn new(
        draft: &Draft,
        functions: &'a [Function],
        members: &'a [u32],
        messages: MessageTable,
        counters: CallCounters,
    ) -> Self {
        Self {
            functions,
            members,
            threads: FxHashMap::default(),
            initialised: BTreeSet::new(),
            sequences: Sequences::default(),
            messages,
            counters,
            calls: draft.writer(PART),
            count: 0,
            participations: Vec::new(),
            matcher: CollectiveMatcher::default(),
            collectives: draft.writer(PART),
            delays: Vec::new(),
            waits: Waits::new(draft),
        }
    }

    pub fn call(&mut self, process: u32, thread: u32, start_ns: i64, traced: TracedCall) -> Result<()> {
        let TracedCall { end_ns, site, communicator, .. } = traced;
        let function = self.functions[traced.function as usize];
        // What MPI calls itself does not count.
        let outer = self.threads.get(&(process, thread)).and_then(|known| known.latest.as_ref());
        if outer.is_some_and(|outer| start_ns < outer.row.end_ns && end_ns <= outer.row.end_ns) {
            return Ok(());
        }
        self.conclude((process, thread))?;
        if function.name.0.starts_with("MPI_Init") {
            self.initialised.insert(process);
        }
        let known = self.threads.entry((process, thread)).or_default();
        let call = known.calls;
        let time_ns = (end_ns - start_ns) as u64;
        let polls = known.polls.filter(|_| matches!(function.class, CallClass::Completion | CallClass::Probe));
        let (since_ns, polled_ns) = polls.unwrap_or((start_ns, 0));
        let blocked = Blocked { process, thread, call, start_ns: since_ns, end_ns, busy_ns: time_ns + polled_ns };
        let mut row = tables::Call {
            process,
            thread,
            call,
            start_ns,
            end_ns,
            function: function.name,
            site,
            count: traced.empty_polls.unwrap_or(1),
            time_ns,
            communicator,
            peer: traced.root,
            bytes_sent: traced.bytes_sent.unwrap_or(0),
            bytes_received: traced.bytes_received.or(Some(0)),
            ..Default::default()
        };
        let is_numbered = is_collective(&function) || traced.sequence.is_some();
        if let Some(communicator) = communicator.filter(|_| is_numbered) {
            let may_lag = !self.initialised.contains(&process);
            let next =
                || self.sequences.next((process, communicator), (start_ns, end_ns), synchronises(&function), may_lag);
            let sequence = *row.sequence.insert(traced.sequence.unwrap_or_else(next));
            let phase = if function.blocking { Phase::Whole } else { Phase::Begun };
            if phase == Phase::Begun && known.begun.len() < MAX_BEGUN {
                known.begun.push_back((communicator, sequence));
            }
            let root = traced.root;
            self.participations.push(Participation {
                communicator,
                sequence,
                function,
                root,
                phase,
                start_ns,
                blocked,
            });
        }
        known.latest = Some(LatestCall { row, traced, function, blocked, begun: 0, completed: None });
        known.calls = call + 1;
        self.count += 1;
        if self.count.is_multiple_of(BATCH) { self.settle(start_ns) } else { Ok(()) }
    }

    pub fn point(&mut self, process: u32, thread: u32, at_ns: i64, Point { id, stage, message }: Point) -> Result<()> {
        let known = self.threads.entry((process, thread)).or_default();
        let mut latest = known.latest.as_mut().filter(|latest| at_ns <= latest.row.end_ns);
        let ends = (message.src, message.dst);
        let bytes = message.bytes;
        let is_send = matches!(stage, Stage::SendBegun | Stage::SendDone);
        let (own, other, peer) =
            if is_send { (message.send, message.receive, ends.1) } else { (message.receive, message.send, ends.0) };
        let begins = matches!(stage, Stage::SendBegun | Stage::ReceiveBegun);
        if let Some(latest) = latest.as_deref_mut().filter(|_| begins) {
            self.messages.found(id, stage, &latest.row);
            latest.add_begun(&message, is_send, peer);
        }
        if stage == Stage::SendBegun {
            self.counters.sent(ends, at_ns, bytes, latest.as_ref().map(|latest| &latest.row))?;
        }
        let has_no_later_point = begins && own.is_some_and(|end| end.done.is_none());
        let can_complete = |latest: &&mut LatestCall| match latest.function.class {
            _ if begins => has_no_later_point && latest.function.blocking,
            CallClass::Completion => true,
            _ => own.is_some_and(|end| end.start_ns >= latest.row.start_ns) || !is_send,
        };
        let mut blocked_ns = 0;
        if let Some(latest) = latest.filter(can_complete) {
            self.messages.found(id, if is_send { Stage::SendDone } else { Stage::ReceiveDone }, &latest.row);
            blocked_ns = if latest.completed.is_none() { latest.blocked.busy_ns } else { 0 };
            add(latest.completed.get_or_insert(0), bytes);
            if let Some(other) = other {
                self.delays.extend(latest.delay(is_send, peer, other.start_ns, known.probe));
            }
        }
        if stage == Stage::ReceiveDone || !is_send && has_no_later_point {
            self.counters.received(ends, at_ns, bytes, blocked_ns)?;
        }
        Ok(())
    }

    /// Writes a thread's latest call.
    fn conclude(&mut self, thread: (u32, u32)) -> Result<()> {
        let Some(known) = self.threads.get_mut(&thread) else { return Ok(()) };
        let Some(LatestCall { row, traced, function, blocked, completed, .. }) = known.latest.take() else {
            return Ok(());
        };
        let may_poll = !function.blocking && matches!(function.class, CallClass::Completion | CallClass::Probe);
        let is_empty_poll = traced.empty_polls.is_some() || may_poll && completed.is_none();
        known.polls = is_empty_poll.then_some((blocked.start_ns, blocked.busy_ns));
        known.probe = (function.class == CallClass::Probe).then_some(blocked);
        // Traces do not say which wait ends a nonblocking collective. It is taken to be the next that ends no message.
        if function.class == CallClass::Completion && function.blocking && completed.is_none() {
            let count = if function.name.0 == "MPI_Waitall" { known.begun.len() } else { known.begun.len().min(1) };
            let root = None;
            let phase = Phase::Done;
            let start_ns = row.start_ns;
            let done = |(communicator, sequence)| Participation {
                communicator,
                sequence,
                function,
                root,
                phase,
                start_ns,
                blocked,
            };
            self.participations.extend(known.begun.drain(..count).map(done));
        }
        let sent = row.bytes_sent;
        let received = row.bytes_received.unwrap_or(0);
        let size = if row.sequence.is_some() {
            sent.max(received)
        } else {
            completed.unwrap_or(sent.saturating_add(received))
        };
        self.counters.call(&row, (!is_empty_poll).then_some(size))?;
        self.calls.push(row)
    }

    fn settle(&mut self, horizon_ns: i64) -> Result<()> {
        let settled = self.matcher.absorb(self.participations.iter(), horizon_ns, self.members, &mut self.delays);
        self.participations.clear();
        for row in settled {
            self.collectives.push(row)?;
        }
        self.waits.absorb(vec![std::mem::take(&mut self.delays)], horizon_ns)
    }

    pub fn finish(mut self, draft: &Draft) -> Result<()> {
        let threads: BTreeSet<(u32, u32)> = self.threads.keys().copied().collect();
        for thread in threads {
            self.conclude(thread)?;
        }
        self.settle(i64::MAX)?;
        self.waits.finish()?;
        self.calls.finish()?;
        self.collectives.finish()?;
        self.counters.finish()?;
        self.messages.finish(draft)
    }
}
