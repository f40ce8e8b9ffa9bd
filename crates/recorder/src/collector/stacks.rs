//! Samples where the program's threads are, at random moments, and takes in the call sites that they have sampled.

use std::sync::atomic::Ordering::Relaxed;

use perfmpi_format::detail::peer;
use perfmpi_format::records::{CallClass, Execution, Record};
use perfmpi_format::stacks::{self, CallSample, NO_FRAME, StackSample};
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::threads::{self, lock};
use perfmpi_sampler::process::ProcessSampler;
use perfmpi_stacks::helpers::{Helpers, Moment};
use perfmpi_stacks::{Look, Native, PATIENCE_MS, PythonThread, Random, Request, Status, Thread};

use super::context::Context;
use super::library_threads;
use super::python_end::PythonEnd;
use crate::hot::call_site_sample::{CallSiteSample, Caller};
use crate::hot::counters::OpenCall;
use crate::hot::state::{ThreadState, all_threads, is_main_thread_awaited};
use crate::schedule::{EARLY_STACKS_NS, brief_stack_period_ns, stretched_for_depth};
use crate::shared::Recorder;

const MILLISECOND_NS: u64 = 1_000_000;

const HASTENED_NS: u64 = 20 * MILLISECOND_NS;

/// A thread in a call may be asleep, and has its call site to fall back on.
const PATIENCE_IN_CALL_MS: i32 = 1;

#[derive(Default)]
pub struct StackSampler {
    helpers: Helpers,
    random: Random,
    ranks: u32,
    started_ns: u64,
    /// The id of this library among the modules.
    own_module: Option<u32>,
    due_ns: u64,
    /// The mean wait for the sample that is due, which is the time that it stands for.
    period_ns: u64,
    next_countdown_ns: u64,
    turn: usize,
    pub python_end: PythonEnd,
}

impl StackSampler {
    /// For a job of so many `ranks`.
    pub fn new(start_ns: u64, ranks: u32) -> Self {
        Self { started_ns: start_ns, ranks, ..Self::default() }
    }

    /// Samples as closely from now on as at the start of a job.
    pub fn start_over(&mut self) {
        self.started_ns = now_ns();
        self.due_ns = 0;
        self.period_ns = 0;
    }

    /// Brings the next sample forward, which then stands for less time.
    pub fn hasten(&mut self) {
        self.period_ns = self.period_ns.min(HASTENED_NS);
        self.due_ns = self.due_ns.min(now_ns() + HASTENED_NS);
    }

    pub fn due_ns(&self, context: &Context) -> u64 {
        if context.recorder.settings.stacks { self.due_ns } else { u64::MAX }
    }

    pub fn sample(&mut self, context: &mut Context, process: &ProcessSampler, records: &mut Vec<Record>) {
        let is_wanted = self.period_ns > 0 && !context.output.is_backed_up();
        let depth = if is_wanted { self.sample_threads(context, process, records) } else { 0 };
        // Compiled programs make more calls, which leave less of the budget for stacks.
        let runs_python = all_threads().first().is_some_and(|main| main.python_thread().is_some());
        let brief_ns = if runs_python { brief_stack_period_ns(self.ranks) } else { EARLY_STACKS_NS };
        let now = now_ns();
        self.period_ns = stretched_for_depth(context.schedule.stack_period_ns(now, self.started_ns, brief_ns), depth);
        self.due_ns = self.random.next_moment_ns(self.due_ns, self.period_ns);
    }

    /// The thread that started MPI is in every sample. The others that call MPI take turns, and are helpers too.
    /// Returns how many Python frames that took.
    fn sample_threads(&mut self, context: &mut Context, process: &ProcessSampler, records: &mut Vec<Record>) -> usize {
        let threads = all_threads();
        let is_of_program =
            |thread: &&&ThreadState| thread.kernel_id.load(Relaxed) != 0 && !thread.is_of_library.load(Relaxed);
        let others: Vec<_> = threads.iter().skip(1).filter(is_of_program).collect();
        if let Some(main) = threads.first().filter(|main| main.python_thread().is_none() && is_main_thread_awaited()) {
            let python = context.stacks.find_python(Thread::main_of(std::process::id()));
            main.set_python_thread(python.map_or(0, |python| python.state));
        }
        self.turn += 1;
        // Each with the number of samples that it stands for.
        let first = threads.first().map(|thread| (thread, 1));
        let other = others.get(self.turn % others.len().max(1)).map(|thread| (*thread, others.len() as u64));
        let mut depth = 0;
        let mut main_is_waiting = false;
        for (thread, turns) in first.into_iter().chain(other) {
            let Some((sample, status, look)) = self.of_thread(context, thread, process.never_sleeps()) else {
                continue;
            };
            if thread.id == 0 {
                self.python_end.note(sample.frame);
            }
            depth += look.python_depth;
            main_is_waiting |= thread.id == 0 && look.is_waiting(status);
            let period_ms = self.period_ns * turns / MILLISECOND_NS;
            records.push(StackSample { period_ms, ..sample }.with(context.stacks.native_stack(&look)));
        }

        let pid = std::process::id();
        if self.helpers.is_survey_due(main_is_waiting) {
            let mut known = threads::ours();
            known.extend(library_threads::ids());
            known.extend(threads.first().map(|thread| thread.kernel_id.load(Relaxed)));
            self.helpers.survey(process.children().chain([pid]), |id| !known.contains(&id));
            context.stacks.keep_only(|its_pid| its_pid == pid || self.helpers.has_process(its_pid));
        }
        let moment = Moment { main: Thread::main_of(pid), main_is_waiting, period_ns: self.period_ns };
        records.extend(self.helpers.sample(&mut context.stacks, &moment).map(Record::HelperSample));
        depth
    }

    /// Asking the kernel what a thread does is dear, so it is not asked about a main thread that `never_sleeps`.
    fn of_thread(
        &mut self,
        context: &mut Context,
        state: &ThreadState,
        never_sleeps: bool,
    ) -> Option<(StackSample, Option<Status>, Look)> {
        let thread = Thread { pid: std::process::id(), id: Some(state.kernel_id.load(Relaxed)).filter(|&id| id != 0)? };
        let at_ms = now_ns() / MILLISECOND_NS;
        let call = state.counters.open_call.get();
        let is_on_device =
            call.is_some_and(|call| context.recorder.function(call.function).class == CallClass::DeviceWait);
        let offloaded = || offloaded_call(context.recorder).filter(|_| state.id == 0);
        let communication = call.filter(|_| !is_on_device).or_else(offloaded);
        let site = state.counters.open_call.last_site();
        let is_asked = call.or(communication).is_none() && !(never_sleeps && thread.id == thread.pid);
        let status = is_asked.then(|| thread.status()).flatten();
        let python = context.recorder.python.as_ref().zip(state.python_thread());
        let python = python.map(|(own, state)| PythonThread { interpreter: own.interpreter, state });
        let patience_ms = match (call, python) {
            (None, None) => Some(PATIENCE_MS),
            (None, Some(_)) => self.random.looks_below_python().then_some(PATIENCE_MS),
            (Some(_), None) => Some(PATIENCE_IN_CALL_MS),
            (Some(_), Some(_)) => None,
        };
        let mut look = context.stacks.look(Request { thread, status, python, patience_ms });
        let find_own = || Some(context.stacks.own_module(end_at_wrapper as *const () as u64)?.id);
        self.own_module = self.own_module.or_else(find_own);
        end_at_wrapper(&mut look, self.own_module, call.is_some());
        let device_state = (is_on_device && communication.is_none()).then_some(stacks::ThreadState::OnDevice);
        let sample = StackSample {
            at_ms,
            period_ms: 0,
            thread: state.id,
            function: communication.map(|call| context.function(call.function)),
            site: context.site(communication.or(call).map_or(site, |call| call.site)),
            frame: look.frame,
            state: status.map(|status| status.state).or(device_state),
            collecting: look.collecting,
        };
        Some((sample, status, look))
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
                counters.countdown.restart(counters.calls.total(), counters.calls.untaken(), self.random.number());
            }
        }
    }

    fn of_call_site(&mut self, context: &mut Context, thread: u32, sample: &CallSiteSample) -> CallSample {
        let Caller { function, site, past_binding, peer, tag, count } = sample.caller;
        let python = context.recorder.python.as_ref();
        let frame = python.and_then(|python| context.stacks.own_python_frame(python.interpreter, &sample.stack));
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

/// A call on the GPU or on a library's thread, which stands for the main thread's wait.
fn offloaded_call(recorder: &Recorder) -> Option<OpenCall> {
    let mut open = all_threads().into_iter().skip(1).filter_map(|thread| thread.counters.open_call.get());
    open.find(|call| recorder.function(call.function).execution == Execution::Offloaded)
}

/// Drops the frames inside an MPI call. The native stack is a moment younger than the rest of a sample, so it is no use
/// if the thread has entered or left a call in between.
fn end_at_wrapper(look: &mut Look, own_module: Option<u32>, is_in_call: bool) {
    let Some(Native::Frames(frames)) = &mut look.native else { return };
    match frames.iter().rposition(|frame| Some(frame.module.id) == own_module) {
        Some(wrapper) if is_in_call => drop(frames.drain(..=wrapper)),
        None if !is_in_call => {}
        _ => look.native = Some(Native::Missed),
    }
}
