//! Small runs in memory, for the tests of the rules.

use std::any::Any;
use std::ops::Range;

use perfmpi_analysis::axis::Axis;
use perfmpi_analysis::breakdown::activity::Times;
use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::final_state::{Blocked, FinalState};
use perfmpi_analysis::grid::{Column, Grid};
use perfmpi_analysis::history::machines::{Gpu, Host, Machines, OfGpu, OfHost};
use perfmpi_analysis::history::{History, Usage};
use perfmpi_analysis::ids::{Bin, GpuId, HostId, Rank};
use perfmpi_analysis::job::{Job, Member};
use perfmpi_analysis::places::Places;
use perfmpi_analysis::run_model::RunModel;
use perfmpi_analysis::steps::Progress;
use perfmpi_analysis::worlds::World;
use perfmpi_dataset::{CallClass, Ending, JobState, Name, tables};

use crate::driver;
use crate::finding::Finding;
use crate::run::Run;
use crate::tables::{Table, Tables};

pub const SECOND: i64 = 1_000_000_000;

/// In seconds, each of which is a bin.
pub const ALWAYS: Range<usize> = 0..40;
pub const BEFORE: Range<usize> = 0..20;
pub const AFTER: Range<usize> = 20..40;

const END_NS: i64 = ALWAYS.end as i64 * SECOND;

/// A job of 40 s on one host with eight cores. It makes ten steps a second, and each rank computes for half the time.
pub struct TestRun {
    pub job: Job,
    pub history: History,
    pub progress: Progress,
    waits: Grid<Times>,
    rows: Rows,
    blocked: Vec<(Rank, Blocked)>,
    python: Vec<(Rank, i64, Option<i64>)>,
}

#[derive(Default)]
struct Rows(Vec<Box<dyn Any>>);

impl<R: 'static> Table<R> for Rows {
    fn scan_while(&self, visit: &mut dyn FnMut(&R) -> bool) {
        self.0.iter().filter_map(|row| row.downcast_ref()).all(visit);
    }
}

impl Tables for Rows {}

fn fill<C: Column>(grid: &mut Grid<C>, owner: C::Owner, column: C, seconds: Range<usize>, value: f64) {
    grid.add_readings(owner, (0, 0), [(column, Some(0.0))]);
    for second in seconds {
        grid.set(owner, column, Bin::new(second), value);
    }
}

impl TestRun {
    pub fn new(ranks: u32) -> Self {
        let axis = Axis::even((0, END_NS), ALWAYS.end);
        let member = |number| {
            let process =
                tables::Process { process: number, end_ns: END_NS, ending: Ending::Finalize, ..Default::default() };
            Member { process, number, life: (0, END_NS), selected: true }
        };
        let send = tables::Function {
            function: Name::new("MPI_Send"),
            class: CallClass::Send,
            blocking: true,
            ..Default::default()
        };
        let world = World { size: ranks, ..World::default() };
        let job = Job::new(world, (0..ranks).map(member).collect(), axis.clone(), &[send]);
        let host = Host { name: Name("node"), ranks: job.ranks().collect(), cores: Some(8) };
        let mut progress = Progress { by_bin: vec![10.0; axis.bins], active: axis.whole(), ..Progress::default() };
        progress.steps.count = Some(400);
        progress.steps.median_s = Some(0.1);
        let mut run = Self {
            waits: Grid::new(&axis, ranks as usize),
            history: History::empty(&job, axis.clone(), Machines::unsampled(&axis, vec![host], Vec::new())),
            job,
            progress,
            rows: Rows::default(),
            blocked: Vec::new(),
            python: Vec::new(),
        };
        for rank in 0..ranks {
            run.calls(rank, Calls::Alive, ALWAYS, 1.0)
                .calls(rank, Calls::Count, ALWAYS, 10.0)
                .outside(rank, ALWAYS, 0.5);
            run.usage(rank, Usage::Sampled, ALWAYS, 1.0).usage(rank, Usage::Cpu, ALWAYS, 1.0);
            run.usage(rank, Usage::RunDelay, ALWAYS, 0.0).usage(rank, Usage::Asleep, ALWAYS, 0.0);
        }
        run
    }

    /// Steps take twice as long from 20 s on, and the ranks spend the extra time in MPI.
    pub fn slowed(ranks: u32) -> Self {
        let mut run = Self::new(ranks);
        run.progress.by_bin[AFTER].fill(5.0);
        for rank in 0..ranks {
            run.calls(rank, Calls::Count, AFTER, 5.0).outside(rank, AFTER, 0.25);
        }
        run
    }

    /// The same on four ranks, of which rank 1 spends the extra 100 ms a step outside MPI.
    pub fn with_late_rank() -> Self {
        let mut run = Self::slowed(4);
        run.outside(1, AFTER, 0.75);
        run
    }

    /// A job whose ranks have not reached `MPI_Finalize`.
    pub fn unfinished(ranks: u32, state: JobState) -> Self {
        let mut run = Self::new(ranks);
        run.job.state = state;
        for member in &mut run.job.members {
            member.process.ending = if state == JobState::Running { Ending::Running } else { Ending::Unknown };
        }
        run
    }

    /// A command that uses no MPI, shows no steps, and is said to last so long.
    pub fn plain_command(seconds: i64) -> Self {
        let mut run = Self::new(1);
        run.job.axis.span.1 = seconds * SECOND;
        run.job.uses_mpi = false;
        run.progress = Progress { by_bin: vec![0.0; ALWAYS.end], active: run.progress.active, ..Progress::default() };
        run
    }

    /// Sets an amount for each of these seconds, like the next five.
    pub fn calls(&mut self, rank: u32, column: Calls, seconds: Range<usize>, value: f64) -> &mut Self {
        fill(&mut self.history.calls, Rank(rank), column, seconds, value);
        self
    }

    pub fn outside(&mut self, rank: u32, seconds: Range<usize>, share: f64) -> &mut Self {
        self.calls(rank, Calls::Outside, seconds.clone(), share).calls(rank, Calls::Mpi, seconds, 1.0 - share)
    }

    pub fn usage(&mut self, rank: u32, column: Usage, seconds: Range<usize>, value: f64) -> &mut Self {
        fill(&mut self.history.usage, Rank(rank), column, seconds, value);
        self
    }

    pub fn waits(&mut self, rank: u32, column: Times, seconds: Range<usize>, value: f64) -> &mut Self {
        fill(&mut self.waits, Rank(rank), column, seconds, value);
        self
    }

    pub fn gpu(&mut self, gpu: u32, column: OfGpu, seconds: Range<usize>, value: f64) -> &mut Self {
        fill(&mut self.history.machines.of_gpus, GpuId(gpu), column, seconds, value);
        self
    }

    pub fn host(&mut self, host: u32, column: OfHost, seconds: Range<usize>, value: f64) -> &mut Self {
        fill(&mut self.history.machines.of_hosts, HostId(host), column, seconds, value);
        self
    }

    pub fn host_for_each_rank(&mut self, names: &[&'static str]) -> &mut Self {
        let host = |(rank, &name)| Host { name: Name(name), ranks: vec![rank], cores: Some(8) };
        let hosts = self.job.ranks().zip(names).map(host).collect();
        self.history.machines = Machines::unsampled(&self.history.axis, hosts, Vec::new());
        self
    }

    /// Sets a level to a function of the time in seconds.
    pub fn level(&mut self, rank: u32, column: Usage, level: impl Fn(f64) -> f64) -> &mut Self {
        for second in ALWAYS {
            self.usage(rank, column, second..second + 1, level(second as f64));
        }
        self
    }

    /// Gives the host a busy GPU for each of these lists of ranks.
    pub fn gpus_held_by(&mut self, holders: &[&[u32]]) -> &mut Self {
        let gpu = |(index, ranks): (u32, &&[u32])| Gpu {
            host: HostId(0),
            index,
            holders: ranks.iter().copied().map(Rank).collect(),
            is_held: !ranks.is_empty(),
            is_shared: false,
            takes_work: true,
            memory_bytes: None,
        };
        let hosts = std::mem::take(&mut self.history.machines.hosts);
        self.history.machines = Machines::unsampled(&self.history.axis, hosts, (0..).zip(holders).map(gpu).collect());
        for gpu in 0..holders.len() as u32 {
            for time_read in [OfGpu::UtilisationRead, OfGpu::ClockRead, OfGpu::ReasonsRead] {
                self.gpu(gpu, time_read, ALWAYS, 1.0);
            }
            self.gpu(gpu, OfGpu::Utilisation, ALWAYS, 0.9).gpu(gpu, OfGpu::Clock, ALWAYS, 1400.0);
        }
        self
    }

    /// Adds a row to its table.
    pub fn row(&mut self, row: impl Any) -> &mut Self {
        self.rows.0.push(Box::new(row));
        self
    }

    pub fn process(&mut self, rank: u32) -> &mut tables::Process {
        &mut self.job.members[Rank(rank)].process
    }

    /// The rank ends in a receive from `peer` that began at this second.
    pub fn receiving(&mut self, rank: u32, peer: u32, since_s: i64) -> &mut Self {
        let call = Blocked {
            function: Name("MPI_Recv"),
            since_ns: since_s * SECOND,
            peer: Some(Rank(peer)),
            ..Blocked::default()
        };
        self.blocked.push((Rank(rank), call));
        self
    }

    /// The seconds of the rank's last sample in Python, and of the next one if it has any.
    pub fn in_python(&mut self, rank: u32, last_s: i64, next_s: Option<i64>) -> &mut Self {
        self.python.push((Rank(rank), last_s * SECOND, next_s.map(|second| second * SECOND)));
        self
    }

    /// What the whole diagnosis finds, worst first.
    pub fn findings(self) -> Vec<Finding> {
        let model = RunModel::new(self.history, self.progress);
        let places = Places::default();
        let run = Run::new(&self.job, &model, &places, &self.waits, &self.rows);
        let mut state = FinalState::unread(&self.job, &places);
        for (rank, call) in self.blocked {
            state.ranks[rank].blocked = Some(call);
        }
        for (rank, last_ns, next_ns) in self.python {
            state.ranks[rank].in_python_ns = Some(last_ns);
            state.ranks[rank].left_python_ns = next_ns;
        }
        driver::findings(&run, &model.changes, (self.job.state != JobState::Finished).then_some(&state))
    }

    /// For a test of one piece of evidence.
    pub fn ask<T>(self, question: impl FnOnce(&Run) -> T) -> T {
        let model = RunModel::new(self.history, self.progress);
        question(&Run::new(&self.job, &model, &Places::default(), &self.waits, &self.rows))
    }

    /// The cause and the ranks of each finding, such as `io on [1]`.
    pub fn causes(self) -> Vec<String> {
        self.findings().iter().map(|finding| format!("{} on {:?}", finding.cause.name, finding.ranks)).collect()
    }
}

#[test]
fn a_plain_run_has_no_finding() {
    assert!(TestRun::new(4).causes().is_empty());
}
