//! Samples the stacks of a task from outside: its leading thread's, and its helpers'.

use perfmpi_format::records::Record;
use perfmpi_format::stacks::StackSample;
use perfmpi_recorder::schedule::{brief_stack_period_ns, stretched_for_depth};
use perfmpi_runtime::clock::now_ns;
use perfmpi_stacks::helpers::{Helpers, Moment};
use perfmpi_stacks::{Look, PATIENCE_MS, Random, Request, StackReader, Status, Thread};

use crate::recording::TaskRecording;

const MILLISECOND_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct TaskStacks {
    pub reader: StackReader,
    helpers: Helpers,
    pub random: Random,
    has_noted_python: bool,
}

/// The leading thread, as it was just seen.
pub struct Lead {
    pub thread: Thread,
    status: Status,
    pub look: Look,
}

impl TaskStacks {
    /// `None` if it has ended, or may not be read.
    pub fn look_at_lead(&mut self, recording: &TaskRecording, always_native: bool) -> Option<Lead> {
        let thread = Thread::main_of(recording.tree.lead());
        let status = thread.status()?;
        let python = self.reader.find_python(thread);
        let wants_native = always_native || python.is_none() || self.random.looks_below_python();
        let look = self.reader.look(Request {
            thread,
            status: Some(status),
            python,
            patience_ms: wants_native.then_some(PATIENCE_MS),
        });
        Some(Lead { thread, status, look })
    }

    /// Adds that sample, which was in the call `function`, and one of a helper.
    pub fn record(&mut self, recording: &mut TaskRecording, lead: Lead, function: Option<u16>, period_ns: u64) {
        let Lead { thread, status, look } = lead;
        let sample = StackSample {
            at_ms: now_ns() / MILLISECOND_NS,
            period_ms: period_ns / MILLISECOND_NS,
            function,
            frame: look.frame,
            state: function.is_none().then_some(status.state),
            collecting: look.collecting,
            ..StackSample::default()
        };
        recording.records.push(sample.with(self.reader.native_stack(&look)));

        let main_is_waiting = function.is_none() && look.is_waiting(Some(status));
        if self.helpers.is_survey_due(main_is_waiting) {
            self.helpers.survey(recording.tree.pids(), |id| id != thread.id);
            self.reader.keep_only(|pid| pid == thread.pid || self.helpers.has_process(pid));
        }
        let moment = Moment { main: thread, main_is_waiting, period_ns };
        recording.records.extend(self.helpers.sample(&mut self.reader, &moment).map(Record::HelperSample));

        recording.definitions.extend(self.reader.take_definitions());
        if let Some(problem) = self.reader.python_problem(thread.pid).filter(|_| !self.has_noted_python) {
            recording.definitions.push(Record::Note(problem.into()));
            self.has_noted_python = true;
        }
    }
}

/// For a command of `perfmpi run`, which is sampled as often as a rank is.
#[derive(Default)]
pub struct CommandStacks {
    stacks: TaskStacks,
    pub due_ns: u64,
    /// The mean wait for the sample that is due.
    period_ns: u64,
}

impl CommandStacks {
    /// Also plans the next.
    pub fn sample(&mut self, recording: &mut TaskRecording, ranks: u32, is_wanted: bool) {
        let is_wanted = is_wanted && self.period_ns > 0 && !recording.output.is_backed_up();
        let mut depth = 0;
        if let Some(lead) = is_wanted.then(|| self.stacks.look_at_lead(recording, false)).flatten() {
            depth = lead.look.python_depth;
            self.stacks.record(recording, lead, None, self.period_ns);
        }
        let now = now_ns();
        let schedule = &recording.schedule;
        self.period_ns =
            stretched_for_depth(schedule.stack_period_ns(now, schedule.start_ns, brief_stack_period_ns(ranks)), depth);
        self.due_ns = self.stacks.random.next_moment_ns(self.due_ns, self.period_ns);
    }
}
