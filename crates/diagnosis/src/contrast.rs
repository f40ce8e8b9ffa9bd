//! Some suspect ranks beside what is typical: their own past, or their peers.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::states::{State, States};
use perfmpi_analysis::window::Window;
use perfmpi_units::seconds;

use crate::run::{Amount, Run, mean};

/// A rank whose share of the job's calls changes by more than this has been given more or less of the work.
const SHIFTED_WORK: f64 = 1.15;

/// The steps that slower ones are compared with.
pub struct Past {
    pub window: Window,
    /// Of creep, its earlier half. A cause of creep has itself grown since then.
    pub on_the_way: Option<Window>,
    /// By rank: how much work it has now in each step, as a multiple of what it had.
    work: Vec<f64>,
}

impl Past {
    pub fn new(run: &Run, window: Window, on_the_way: Option<Window>, now: &Window) -> Self {
        Self { work: shares_of_work(run, &window, now), window, on_the_way }
    }
}

/// Where tasks go to whoever is free, a slow worker is as busy as ever, but makes fewer of the calls.
fn shares_of_work(run: &Run, before: &Window, now: &Window) -> Vec<f64> {
    let is_alike = |ratio: f64| (1.0 / SHIFTED_WORK..SHIFTED_WORK).contains(&ratio);
    let mean_calls = |window| run.mean_per_step(&run.all_ranks(), Calls::Count, window);
    // Without a collective to hold them, the first stages of a pipeline run ahead of a slow one.
    let may_run_ahead = run.progress.marker().is_some_and(|function| !run.job.is_collective(function));
    let may_shift = is_alike(mean_calls(now) / mean_calls(before)) || may_run_ahead || run.progress.counts_tasks();
    let share = |rank| {
        let ratio = run.per_step(rank, Calls::Count, now) / run.per_step(rank, Calls::Count, before);
        if may_shift && ratio.is_finite() && !is_alike(ratio) { ratio } else { 1.0 }
    };
    run.ranks().map(share).collect()
}

#[derive(Clone, Copy)]
pub enum Typical<'a> {
    Past(&'a Past),
    Peers(&'a [Rank]),
    Nothing,
}

#[derive(Clone)]
pub struct Contrast<'a> {
    pub run: &'a Run<'a>,
    pub ranks: Vec<Rank>,
    pub now: &'a Window,
    pub typical: Typical<'a>,
}

impl<'a> Contrast<'a> {
    /// With nothing to compare them with.
    pub fn alone(run: &'a Run, ranks: Vec<Rank>, now: &'a Window) -> Self {
        Self { run, ranks, now, typical: Typical::Nothing }
    }

    /// The same comparison for other ranks.
    pub fn of(&self, ranks: Vec<Rank>) -> Self {
        Self { run: self.run, ranks, now: self.now, typical: self.typical }
    }

    pub fn past(&self) -> Option<&'a Past> {
        if let Typical::Past(past) = self.typical { Some(past) } else { None }
    }

    pub fn before(&self) -> Option<&'a Window> {
        self.past().map(|past| &past.window)
    }

    /// How many times as long as is typical they are outside MPI.
    pub fn growth(&self) -> f64 {
        self.now(Calls::Outside) / self.typical(Calls::Outside)
    }

    /// For each step, like the next five.
    fn typical_of(&self, rank: Rank, amount: impl Amount) -> f64 {
        match self.typical {
            Typical::Past(past) => self.run.per_step(rank, amount, &past.window) * past.work[rank],
            _ => self.typical(amount),
        }
    }

    pub fn now(&self, amount: impl Amount) -> f64 {
        self.run.mean_per_step(&self.ranks, amount, self.now)
    }

    pub fn typical(&self, amount: impl Amount) -> f64 {
        match self.typical {
            Typical::Past(_) => mean(self.ranks.iter().map(|&rank| self.typical_of(rank, amount))),
            Typical::Peers(peers) => self.run.mean_per_step(peers, amount, self.now),
            Typical::Nothing => 0.0,
        }
    }

    pub fn extra(&self, amount: impl Amount) -> f64 {
        self.now(amount) - self.typical(amount)
    }

    pub fn states_now(&self) -> States {
        States::mean(self.ranks.iter().map(|&rank| self.run.states(rank, self.now)))
    }

    pub fn typical_states(&self) -> States {
        match self.typical {
            Typical::Past(past) => States::mean(
                self.ranks
                    .iter()
                    .map(|&rank| States::default().plus(&self.run.states(rank, &past.window), past.work[rank])),
            ),
            Typical::Peers(peers) => States::mean(peers.iter().map(|&rank| self.run.states(rank, self.now))),
            Typical::Nothing => States::default(),
        }
    }

    fn sentence(&self, now: String, typical: String) -> String {
        let step = self.run.each_step();
        match self.typical {
            Typical::Past(_) => format!("{now} {step}, against {typical} before"),
            Typical::Peers(_) => format!("{now} {step}, against {typical} on the other ranks"),
            Typical::Nothing => format!("{now} {step}"),
        }
    }

    /// As in `8 ms a step, against 2 ms before`.
    pub fn compare(&self, amount: impl Amount, format: impl Fn(f64) -> String) -> String {
        self.sentence(format(self.now(amount).max(0.0)), format(self.typical(amount).max(0.0)))
    }

    pub fn compare_time(&self, amount: impl Amount) -> String {
        self.compare(amount, seconds)
    }

    /// For the sum of some states.
    pub fn compare_states(&self, states: &[State]) -> String {
        let sum = |all: States| seconds(states.iter().map(|&state| all[state]).sum());
        self.sentence(sum(self.states_now()), sum(self.typical_states()))
    }

    /// Whether the reading is there on both sides of the comparison.
    pub fn is_read(&self, reading: Usage) -> bool {
        let peers = if let Typical::Peers(peers) = self.typical { peers } else { &[] };
        self.run.is_read(&self.ranks, reading) && self.run.is_read(peers, reading)
    }

    /// A line of evidence, unless the reading is missing.
    pub fn evidence(&self, title: &str, reading: Usage, format: impl Fn(f64) -> String) -> Option<String> {
        self.is_read(reading).then(|| format!("{title}: {}.", self.compare(reading, format)))
    }

    /// A line of evidence.
    pub fn time_outside(&self) -> String {
        format!("Time{}: {}.", self.run.outside_mpi(), self.compare_time(Calls::Outside))
    }

    pub fn subject(&self, verbs: [&str; 2]) -> String {
        self.run.subject(&self.ranks, verbs)
    }

    /// The share of the time that would remain if these ranks were typical, by a replay.
    pub fn replayed(&self) -> Option<f64> {
        let mut scales = vec![1.0; self.run.ranks().len()];
        for &rank in &self.ranks {
            let scale = self.typical_of(rank, Calls::Outside) / self.run.per_step(rank, Calls::Outside, self.now);
            scales[rank] = scale.min(1.0);
        }
        self.run.replay.with_scaled_work(self.now.unbroken(), |rank| scales[rank])
    }
}
