//! Samples where the program's threads are, at random moments, and takes in the call sites that they have sampled.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use perfmpi_format::detail::peer;
use perfmpi_format::records::Record;
use perfmpi_format::stacks::{CallSample, NO_FRAME, StackSample};
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::threads::lock;
use perfmpi_stacks::python::Interpreter;
use perfmpi_stacks::python::frames::Frames;
use perfmpi_stacks::thread_state;

use super::context::Context;
use crate::hot::call_site_sample::{CallSiteSample, Caller};
use crate::hot::state::{ThreadState, all_threads};

const MAX_FRAMES: usize = 128;

/// A stack that changes while it is read is read again, so many times in all.
const ATTEMPTS: usize = 3;

/// A stack of more frames than this is sampled less often in proportion, so that the cost stays the same.
const USUAL_FRAMES: u64 = 24;

const MILLISECOND_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct StackSampler {
    frames: Frames,
    /// Hashing a count with it gives random numbers.
    random_state: RandomState,
    random_count: u64,
    due_ns: u64,
    /// The mean wait for the sample that is due, which is the time that it stands for.
    period_ns: u64,
    next_countdown_ns: u64,
    turn: usize,
}

impl StackSampler {
    pub fn due_ns(&self, context: &Context) -> u64 {
        if context.recorder.settings.stacks { self.due_ns } else { u64::MAX }
    }

    pub fn incomplete_stacks(&self) -> u64 {
        self.frames.incomplete_stacks()
    }

    fn random(&mut self) -> u64 {
        self.random_count += 1;
        self.random_state.hash_one(self.random_count)
    }

    /// The thread that started MPI is in every sample, and the others take turns. Asking the kernel what a thread does
    /// costs more than all the rest, so it is not asked about a main thread that `never_sleeps`.
    pub fn sample(&mut self, context: &mut Context, never_sleeps: bool, records: &mut Vec<Record>) {
        let threads = all_threads();
        let others: Vec<_> = threads.iter().skip(1).filter(|thread| thread.kernel_id.load(Relaxed) != 0).collect();
        self.turn += 1;
        // Each with the number of samples that it stands for.
        let first = threads.first().map(|thread| (thread, 1));
        let other = others.get(self.turn % others.len().max(1)).map(|thread| (*thread, others.len() as u64));
        let mut depth = 0;
        if self.period_ns > 0 && !context.output.is_backed_up() {
            for (thread, turns) in first.into_iter().chain(other) {
                let Some(sample) = self.of_thread(context, thread, never_sleeps, &mut depth) else { continue };
                let period_ms = self.period_ns * turns / MILLISECOND_NS;
                records.push(Record::StackSample(StackSample { period_ms, ..sample }));
            }
        }
        let now = now_ns();
        self.period_ns = context.schedule.stack_period_ns(now) * depth.max(USUAL_FRAMES) / USUAL_FRAMES;
        // A fixed period could fall in step with the program.
        self.due_ns = now + self.period_ns / 2 + self.random() % self.period_ns;
    }

    fn of_thread(
        &mut self,
        context: &mut Context,
        thread: &ThreadState,
        never_sleeps: bool,
        depth: &mut u64,
    ) -> Option<StackSample> {
        let kernel_id = Some(thread.kernel_id.load(Relaxed)).filter(|&id| id != 0)?;
        let call = thread.counters.open_call.get();
        let site = thread.counters.open_call.last_site();
        let python =
            thread.python_thread().and_then(|address| Some((context.recorder.python.as_ref()?.reader()?, address)));
        let python = python.as_ref().map(|(reader, address)| (reader, *address));
        let collecting = python.and_then(|(python, thread)| python.is_collecting(thread));
        let mut read = || {
            let stack = python.and_then(|(python, thread)| python.stack(thread, MAX_FRAMES))?;
            *depth += stack.frames.len() as u64;
            self.frames.id(python?.0, &stack, &mut context.definitions)
        };
        let frame = (0..ATTEMPTS).find_map(|_| read()).unwrap_or(NO_FRAME);
        let is_asked = call.is_none() && !(never_sleeps && kernel_id == std::process::id());
        Some(StackSample {
            at_ms: now_ns() / MILLISECOND_NS,
            period_ms: 0,
            thread: thread.id,
            function: call.map(|call| context.function(call.function)),
            site: context.site(call.map_or(site, |call| call.site)),
            frame,
            state: is_asked.then(|| thread_state::state_of(kernel_id)).flatten(),
            collecting,
        })
    }

    /// Comes before the counters are taken, since the calls that those hold say how many to expect.
    pub fn take_call_sites(&mut self, context: &mut Context, records: &mut Vec<Record>) {
        let now = now_ns();
        let restarts_countdowns = now >= self.next_countdown_ns && context.recorder.settings.stacks;
        if restarts_countdowns {
            self.next_countdown_ns = now + context.schedule.call_site_period_ns(now);
        }
        for thread in all_threads() {
            let samples = std::mem::take(&mut *lock(&thread.call_site_samples));
            records
                .extend(samples.iter().map(|sample| Record::CallSample(self.of_call_site(context, thread.id, sample))));
            for (_, counters) in thread.counters.functions.used().filter(|_| restarts_countdowns) {
                counters.countdown.restart(counters.calls.total(), counters.calls.untaken(), self.random());
            }
        }
    }

    fn of_call_site(&mut self, context: &mut Context, thread: u32, sample: &CallSiteSample) -> CallSample {
        let Caller { function, site, past_binding, peer, tag, count } = sample.caller;
        let python = context.recorder.python.as_ref().and_then(Interpreter::reader);
        let frame = python.and_then(|python| self.frames.id(&python, &sample.stack, &mut context.definitions));
        CallSample {
            at_ms: context.ticks.time_ns(sample.at) / MILLISECOND_NS,
            calls: sample.calls,
            thread,
            function: context.function(function),
            site: context.site(site),
            past_binding: past_binding.map(|site| context.site(site)),
            previous_site: context.site(sample.previous_site),
            frame: frame.unwrap_or(NO_FRAME),
            peer: peer.and_then(peer::rank),
            tag,
            count,
            probe_ns: context.ticks.length_ns(sample.probe),
        }
    }
}
