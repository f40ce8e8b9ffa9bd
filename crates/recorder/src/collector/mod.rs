//! The thread that turns counters, events and samples into frames.

mod context;
mod detail;
mod intervals;
mod library_threads;
mod python_end;
mod sites;
mod stacks;
mod traffic;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::time::Duration;

use perfmpi_format::frame::Kind;
use perfmpi_format::readings::Losses;
use perfmpi_format::records::{Ending, Process, Record, Span, World};
use perfmpi_launch::task::control;
use perfmpi_runtime::clock::{self, TickMap};
use perfmpi_runtime::fault_injection;
use perfmpi_runtime::status::has_failed;
use perfmpi_runtime::threads::lock;
use perfmpi_sampler::process::ProcessSampler;

use self::context::Context;
use self::detail::DetailCollector;
use self::intervals::Intervals;
use self::library_threads::LibraryThreads;
use self::stacks::StackSampler;
use self::traffic::TrafficCollector;
use crate::hot::counters::Statistic;
use crate::node_leader::{NodeLeader, STUCK_AFTER_NS};
use crate::schedule::{CLOCK_EVERY_NS, SECOND_NS, Schedule, until_next};
use crate::shared::{Notification, Recorder};
use crate::writer::Output;

const MAX_POLL_RUN_NS: u64 = 250_000_000;

pub struct Collector {
    context: Context,
    intervals: Intervals,
    traffic: TrafficCollector,
    detail: DetailCollector,
    process: ProcessSampler,
    library_threads: LibraryThreads,
    stacks: StackSampler,
    node_leader: NodeLeader,
    /// Until it starts MPI, its task's watcher samples the node.
    uses_mpi: bool,
    records: Vec<Record>,
    losses: Losses,
    awaiting_flush: Vec<Sender<()>>,
    flushed_ns: u64,
    next_sample_ns: u64,
    next_clock_ns: u64,
}

impl Collector {
    pub fn new(
        recorder: &'static Recorder,
        schedule: Schedule,
        ticks: TickMap,
        output: Output,
        process: Process,
    ) -> Self {
        let start_ns = schedule.start_ns;
        let ranks = process.launched_as.map_or(1, |(_, size)| size);
        Self {
            uses_mpi: process.fact(perfmpi_format::facts::MPI).is_some(),
            context: Context::new(recorder, schedule.clone(), ticks, output, process),
            intervals: Intervals::new(start_ns),
            traffic: TrafficCollector::new(start_ns),
            detail: DetailCollector::new(&recorder.settings, ranks, schedule.clone()),
            process: ProcessSampler::start(),
            library_threads: LibraryThreads::default(),
            stacks: StackSampler::new(start_ns, ranks),
            node_leader: NodeLeader::new(schedule),
            records: Vec::new(),
            losses: Losses::default(),
            awaiting_flush: Vec::new(),
            flushed_ns: start_ns,
            next_sample_ns: start_ns,
            next_clock_ns: start_ns,
        }
    }

    pub fn run(mut self) -> io::Result<()> {
        self.context.write_definitions()?;
        self.context.output.try_send();
        self.node_leader.may_load_driver = false;
        if self.uses_mpi {
            control::replace_watcher();
            self.node_leader.try_to_lead(&self.context.output)?;
        }
        let mut due_ns = clock::now_ns() + until_next(self.period_ns());
        while !has_failed() {
            let stack_due_ns = self.stacks.due_ns(&self.context);
            self.sleep_until(due_ns.min(stack_due_ns));
            if clock::now_ns() >= stack_due_ns {
                self.stacks.sample(&mut self.context, &self.process, &mut self.records);
            }
            let notifications = std::mem::take(&mut *lock(&self.context.recorder.notifications));
            self.detail.drain(&mut self.context)?;
            let is_notified = !notifications.is_empty();
            if let Some(ending) = self.handle_notifications(notifications)? {
                return self.finish(ending);
            }
            if self.process.is_abandoned() {
                self.context.recorder.end_without_program();
            }
            // With MPI, a rank that ends early waits for the others in `MPI_Finalize`.
            let has_left_python = !self.uses_mpi && self.stacks.python_end.take(clock::now_ns());
            if !self.uses_mpi && self.stacks.python_end.take_suspicion(clock::now_ns()) {
                self.stacks.hasten();
            }
            let is_urgent = is_notified || has_left_python;
            if is_urgent || clock::now_ns() >= due_ns {
                self.tick(is_urgent)?;
                due_ns = clock::now_ns() + until_next(self.period_ns());
            }
        }
        self.node_leader.step_down();
        Ok(())
    }

    /// A notification ends it early.
    fn sleep_until(&mut self, due_ns: u64) {
        let slept_ns = clock::now_ns();
        std::thread::park_timeout(Duration::from_nanos(due_ns.saturating_sub(slept_ns)));
        self.process.suspension.note_wake_up(slept_ns, due_ns, clock::now_ns());
    }

    fn period_ns(&self) -> u64 {
        self.context.schedule.counter_period_ns(clock::now_ns())
    }

    fn handle_notifications(&mut self, notifications: Vec<Notification>) -> io::Result<Option<Ending>> {
        for notification in notifications {
            match notification {
                Notification::Joined { rank, size, spawned, start, end } => {
                    let init = self.context.span(start, end);
                    self.context.definitions.push(Record::World(World { rank, size, spawned, init }));
                    self.detail.set_world_size(size);
                    self.node_leader.may_load_driver = true;
                }
                Notification::JoinedTask { rank, size, start_ns } => {
                    let init = Span::between(start_ns, start_ns);
                    self.context.definitions.push(Record::World(World { rank, size, spawned: false, init }));
                }
                Notification::JoinedGroup { rank, size } => {
                    self.context.definitions.push(Record::Member { rank, size });
                    self.detail.set_world_size(size);
                }
                Notification::Kernels(_) if self.context.output.is_backed_up() => {}
                Notification::Kernels(window) => {
                    let now = clock::now_ns();
                    self.context.output.add(Kind::Node, Span::between(now, now), &[Record::Kernels(window)])?;
                }
                Notification::StartedMpi(process) => {
                    self.context.definitions.push(Record::Process(process));
                    self.uses_mpi = true;
                    control::replace_watcher();
                }
                Notification::Note(sentence) => self.context.definitions.push(Record::Note(sentence)),
                Notification::Flush(done) => {
                    self.awaiting_flush.push(done);
                    // It is asked for before a traced cell, and after a failed collective. What follows matters in both.
                    self.stacks.start_over();
                }
                Notification::Ended { how, start, end } => {
                    return Ok(Some(Ending { how, span: self.context.span(start, end) }));
                }
            }
        }
        Ok(None)
    }

    fn tick(&mut self, urgent: bool) -> io::Result<()> {
        fault_injection::panic_if_asked("collector");
        if !self.context.output.is_backed_up() {
            self.context.definitions.extend(self.node_leader.newly_stuck(STUCK_AFTER_NS));
            let now = self.sample(urgent);
            self.detail.keep_calls_before_stalls(&mut self.context, now)?;
            if urgent || self.context.schedule.is_flush_due(now, self.flushed_ns) {
                self.flush(now, false)?;
            }
            if self.uses_mpi {
                self.node_leader.try_to_lead(&self.context.output)?;
            }
        }
        self.context.output.try_send();
        for done in self.awaiting_flush.drain(..) {
            self.context.output.send();
            self.context.output.send_and_drop(done);
        }
        Ok(())
    }

    fn sample(&mut self, urgent: bool) -> u64 {
        let context = &mut self.context;
        self.stacks.take_call_sites(context, &mut self.records);
        let (interval, workload) = self.intervals.collect(context);
        let now = interval.span.end_ns;
        context.recorder.max_poll_run_ticks.store(context.ticks.length_ticks(MAX_POLL_RUN_NS), Relaxed);
        crate::objects::collectives::set_tick_length(context.ticks.length_ns(1 << 32));
        self.detail.replan(context, interval.span, workload);
        self.records.push(Record::Interval(Box::new(interval)));

        if urgent || now >= self.next_sample_ns {
            self.process.sample(&mut self.records);
            self.records.extend(self.library_threads.sample(now));
            self.node_leader.alarm.set(self.process.lacks_core());
            let period = context.schedule.sample_period_ns(now);
            self.next_sample_ns = now + until_next(period).saturating_sub(period.min(SECOND_NS) / 4);
        }
        if urgent || now >= self.next_clock_ns {
            let (at_ns, unix_ns) = clock::read_together(clock::now_ns, clock::unix_ns);
            self.records.push(Record::Clock { at_ns, unix_ns });
            self.next_clock_ns = now + CLOCK_EVERY_NS;
        }
        now
    }

    fn flush(&mut self, now: u64, last: bool) -> io::Result<()> {
        let context = &mut self.context;
        if last || self.traffic.is_due(context, now) {
            self.records.extend(self.traffic.collect(context, now));
        }
        self.detail.seal(context)?;
        let losses = self.count_losses();
        let context = &mut self.context;
        if std::mem::replace(&mut self.losses, losses) != losses {
            self.records.push(Record::Losses(losses));
        }
        let span = Span::between(std::mem::replace(&mut self.flushed_ns, now), now);
        let bytes = context.write_definitions()? + context.output.add(Kind::Counters, span, &self.records)?;
        context.schedule.counter_budget.charge(bytes);
        self.records.clear();
        Ok(())
    }

    fn count_losses(&self) -> Losses {
        let context = &self.context;
        let nonzero = |count: u64| Some(count).filter(|&count| count > 0);
        let requests = context.recorder.requests.overflow().losses;
        Losses {
            dropped_events: nonzero(context.total_of(Statistic::DroppedEvents) + self.detail.dropped()),
            forgotten_requests: nonzero(requests.forgotten),
            unattributed_messages: nonzero(context.total_of(Statistic::UnattributedMessages)),
            dropped_annotations: nonzero(context.total_of(Statistic::DroppedAnnotations)),
            requests_without_detail: nonzero(requests.without_detail),
            incomplete_stacks: nonzero(context.stacks.incomplete_stacks()),
        }
    }

    fn finish(mut self, ending: Ending) -> io::Result<()> {
        let now = self.sample(true);
        self.detail.keep_last_calls(&mut self.context)?;
        self.flush(now, true)?;
        self.context.output.send();
        let notes = self.node_leader.step_down();
        self.context.output.add(Kind::Definitions, ending.span, &notes)?;
        // Last of all, so that a file with an ending is known to be whole.
        self.context.output.add(Kind::Definitions, ending.span, &[Record::Ending(ending)])?;
        self.context.output.close();
        Ok(())
    }
}
