//! Moves events from the threads' rings into detail frames.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use perfmpi_format::detail::{DetailWriter, Event, What};
use perfmpi_format::records::Span;
use perfmpi_launch::settings::{DetailMode, Settings};

use super::context::Context;
use crate::budget::{Budget, Spending, Workload};
use crate::hot::ring::{EventKind, RawEvent, Unpacker, WORDS};
use crate::hot::state::{ThreadState, all_threads};
use crate::schedule::{SECOND_NS, Schedule, until_multiple};
use crate::shared::gate::Plan;

/// A thread that finishes no call for this long has stalled. The bar rises each time, for programs that do it often.
const FIRST_STALL_NS: u64 = 2 * SECOND_NS;
const MAX_STALL_NS: u64 = 60 * SECOND_NS;

/// What is known of one thread.
#[derive(Default)]
struct Progress {
    unpacker: Unpacker,
    /// Events before this index have been written or passed over.
    next_index: u64,
    /// How many events it had at the last check, and since when.
    events: u64,
    unchanged_since_ns: u64,
}

pub struct DetailCollector {
    writer: DetailWriter,
    threads: Vec<Progress>,
    /// `None` when every call is kept.
    budget: Option<Budget>,
    stall_ns: u64,
    dropped: u64,
}

impl DetailCollector {
    pub fn new(settings: &Settings, ranks: u32, schedule: Schedule) -> Self {
        let budget = (settings.detail != DetailMode::All).then(|| Budget::new(settings.budget, ranks, schedule));
        Self {
            writer: DetailWriter::for_world(ranks),
            threads: Vec::new(),
            budget,
            stall_ns: FIRST_STALL_NS,
            dropped: 0,
        }
    }

    pub fn set_world_size(&mut self, ranks: u32) {
        self.writer.set_world_size(ranks);
        if let Some(budget) = &mut self.budget {
            budget.set_ranks(ranks);
        }
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub fn drain(&mut self, context: &mut Context) -> io::Result<()> {
        let threads = all_threads();
        self.threads.resize_with(threads.len(), Progress::default);
        let heads: Vec<u64> = threads.iter().map(|thread| thread.kept.head()).collect();
        context.ticks.advance();
        for (thread, head) in threads.into_iter().zip(heads) {
            let mut unpacker = std::mem::take(&mut self.threads[thread.id as usize].unpacker);
            self.write(context, thread.id, thread.kept.drain(head), &mut unpacker)?;
            self.threads[thread.id as usize].unpacker = unpacker;
        }
        Ok(())
    }

    fn write(
        &mut self,
        context: &mut Context,
        thread: u32,
        slots: impl Iterator<Item = [u64; WORDS]>,
        unpacker: &mut Unpacker,
    ) -> io::Result<()> {
        let mut next_index = self.threads[thread as usize].next_index;
        for words in slots {
            let Some(raw) = unpacker.unpack(words, |ticks| context.ticks.time_ns(ticks)) else { continue };
            if raw.index >= next_index {
                next_index = raw.index + 1;
                self.writer.push(&event(context, thread, &raw), &unpacker.parts);
            }
            unpacker.parts.clear();
            if self.writer.is_full() {
                self.seal(context)?;
            }
        }
        self.threads[thread as usize].next_index = next_index;
        Ok(())
    }

    pub fn seal(&mut self, context: &mut Context) -> io::Result<()> {
        let events = self.writer.events();
        if events == 0 {
            return Ok(());
        }
        if self.budget.is_some() && context.output.is_backed_up() {
            self.dropped += events as u64;
            self.writer.clear();
            context.output.try_send();
            return Ok(());
        }
        let before = context.output.backlog.len();
        context.write_definitions()?;
        self.writer.seal(&mut context.output.frames, &mut context.output.backlog)?;
        if let Some(budget) = &mut self.budget {
            budget.charge(context.output.backlog.len() - before, events);
            follow(context, budget.spending());
        }
        match self.budget {
            _ if !context.output.is_worth_a_write() => {}
            Some(_) => context.output.try_send(),
            None => context.output.send(),
        }
        Ok(())
    }

    pub fn replan(&mut self, context: &Context, interval: Span, workload: Workload) {
        if let Some(budget) = &mut self.budget {
            budget.observe(interval, &workload);
            follow(context, budget.spending());
        }
    }

    pub fn keep_calls_before_stalls(&mut self, context: &mut Context, now: u64) -> io::Result<()> {
        for thread in all_threads().into_iter().take(self.threads.len()) {
            let events = thread.events.load(Relaxed);
            let progress = &mut self.threads[thread.id as usize];
            if progress.events != events {
                progress.events = events;
                progress.unchanged_since_ns = now;
            } else if now - progress.unchanged_since_ns >= self.stall_ns
                && progress.next_index < events
                && self.budget.as_ref().is_some_and(Budget::has_credit)
            {
                self.stall_ns = (self.stall_ns * 3 / 2).min(MAX_STALL_NS);
                self.keep_recent(context, thread)?;
            }
        }
        Ok(())
    }

    pub fn keep_last_calls(&mut self, context: &mut Context) -> io::Result<()> {
        all_threads().into_iter().try_for_each(|thread| self.keep_recent(context, thread))
    }

    fn keep_recent(&mut self, context: &mut Context, thread: &ThreadState) -> io::Result<()> {
        let events = thread.events.load(Relaxed);
        let slots = thread.recent.whole_events();
        // Anything older that is due to be kept must be written first.
        self.drain(context)?;
        self.write(context, thread.id, slots.into_iter(), &mut Unpacker::default())?;
        let next_index = &mut self.threads[thread.id as usize].next_index;
        *next_index = (*next_index).max(events.saturating_sub(1));
        Ok(())
    }
}

fn follow(context: &Context, spending: Spending) {
    let gate = &context.recorder.gate;
    match spending {
        Spending::Plan(plan) => gate.follow(plan),
        // The collector wakes at the same multiples of the wall clock, and must not take away a window that is due.
        Spending::EveryNs(_) if gate.is_overdue(context.ticks.tick_after(0)) => {}
        Spending::EveryNs(period) => gate.follow(Plan::AtTick(context.ticks.tick_after(until_multiple(period)))),
    }
}

#[inline(always)]
fn event(context: &mut Context, thread: u32, raw: &RawEvent) -> Event {
    let what = match raw.kind {
        EventKind::Call | EventKind::FailedCall => What::Call {
            function: context.function(raw.subject),
            site: context.site(raw.argument),
            failed: raw.kind == EventKind::FailedCall,
        },
        EventKind::EmptyPolls => What::EmptyPolls {
            function: context.function(raw.subject),
            site: context.site(raw.argument),
            count: raw.polls.into(),
            busy_ns: context.ticks.length_ns(raw.busy),
        },
        EventKind::Region => What::Region { name: raw.subject.into(), depth: raw.argument as u32 },
        EventKind::Value => What::Value { name: raw.subject.into(), value: f64::from_bits(raw.argument) },
    };
    let start_ns = context.ticks.time_ns(raw.start);
    let end_ns = context.ticks.time_ns(raw.end);
    Event { thread, index: raw.index, start_ns, end_ns, what }
}
