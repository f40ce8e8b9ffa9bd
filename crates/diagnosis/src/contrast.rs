//! Some suspect ranks beside what is typical: their own past, or their peers.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::Rank;
use perfmpi_analysis::steps::Window;
use perfmpi_units::seconds;

use crate::run::{Amount, Run, max, mean};

/// A rank whose share of the job's calls changes by more than this has been given more or less of the work.
const SHIFTED_WORK: f64 = 1.15;

/// A rank whose extra time outside MPI is this share of a slowdown can have caused it alone.
const MIN_EXPLAINED: f64 = 0.4;

/// A slowdown, as the rules see it.
pub struct Change<'a> {
    pub before: Window,
    /// Of creep, only the later part, which shows its cause best.
    pub now: Window,
    /// The ranks that spend longer outside MPI than they did, and could hold the others up.
    pub late: Contrast<'a>,
}

impl<'a> Change<'a> {
    pub fn new(run: &'a Run, before: Window, now: Window) -> Self {
        let typical = Typical::Past(before, shares_of_work(run, &before, &now));
        let mut change = Self { before, now, late: Contrast { run, ranks: Vec::new(), now, typical } };
        change.late.ranks = change.late_ranks(run);
        change
    }

    fn late_ranks(&self, run: &Run) -> Vec<Rank> {
        let extra = |rank| if self.only_polls_more(run, rank) { 0.0 } else { self.late.extra_of(rank, Calls::Outside) };
        // Ranks that take turns each show only their own turns, of which they get more or fewer by chance.
        let is_one_enough = max(run.ranks().map(extra)) >= MIN_EXPLAINED * self.extra_s();
        let mut ranks = run.top_ranks(extra, if is_one_enough { 0.5 } else { 0.25 });
        let outside = |&rank: &Rank| run.per_step(rank, Calls::Outside, &self.now);
        let longest = max(ranks.iter().map(outside));
        ranks.retain(|rank| outside(rank) >= longest / 2.0);
        ranks
    }

    /// Time between polls that find nothing is waiting, though it passes outside MPI.
    fn only_polls_more(&self, run: &Run, rank: Rank) -> bool {
        let [polls_before, polls] = self.per_step(run, rank, Calls::EmptyPolls);
        let [outside_before, outside] = self.per_step(run, rank, Calls::Outside);
        polls >= polls_before + 0.5 && polls / polls_before >= 0.8 * outside / outside_before
    }

    /// Before, and now.
    pub fn per_step(&self, run: &Run, rank: Rank, amount: impl Amount) -> [f64; 2] {
        [&self.before, &self.now].map(|window| run.per_step(rank, amount, window))
    }

    /// How much more there is of it in each second.
    pub fn rise(&self, run: &Run, rank: Rank, amount: impl Amount) -> f64 {
        run.per_second(rank, amount, &self.now) - run.per_second(rank, amount, &self.before)
    }

    /// What each step takes beyond what it took.
    pub fn extra_s(&self) -> f64 {
        self.now.step_s() - self.before.step_s()
    }

    pub fn factor(&self) -> f64 {
        self.now.step_s() / self.before.step_s()
    }

    /// The share of the slowdown that the latest rank is late by.
    pub fn lateness(&self) -> f64 {
        max(self.late.ranks.iter().map(|&rank| self.late.extra_of(rank, Calls::Outside))) / self.extra_s()
    }

    /// Whether one rank alone is late by enough.
    pub fn has_late_rank(&self) -> bool {
        self.lateness() >= MIN_EXPLAINED
    }

    /// Whether the late ranks are late by enough, if they are late one after another.
    pub fn is_late_in_sum(&self) -> bool {
        self.late.excess_s() * self.late.ranks.len() as f64 >= MIN_EXPLAINED * self.extra_s()
    }

    /// These ranks against their own past.
    pub fn of_ranks(&self, ranks: Vec<Rank>) -> Contrast<'a> {
        let run = self.late.run;
        Contrast { run, ranks, now: self.now, typical: Typical::Past(self.before, vec![1.0; run.ranks().len()]) }
    }
}

/// Where tasks go to whoever is free, a slow worker is as busy as ever, but makes fewer of the calls.
fn shares_of_work(run: &Run, before: &Window, now: &Window) -> Vec<f64> {
    let is_alike = |ratio: f64| (1.0 / SHIFTED_WORK..SHIFTED_WORK).contains(&ratio);
    let mean_calls = |window| run.mean_per_step(&run.all_ranks(), Calls::Count, window);
    // Without a collective to hold them, the first stages of a pipeline run ahead of a slow one.
    let may_run_ahead = run.progress.marker().is_some_and(|function| !run.job.is_collective(function));
    let may_shift = is_alike(mean_calls(now) / mean_calls(before)) || may_run_ahead;
    let share = |rank| {
        let ratio = run.per_step(rank, Calls::Count, now) / run.per_step(rank, Calls::Count, before);
        if may_shift && ratio.is_finite() && !is_alike(ratio) { ratio } else { 1.0 }
    };
    run.ranks().map(share).collect()
}

pub enum Typical {
    /// With how much work each rank has now, for each step, as a multiple of what it had.
    Past(Window, Vec<f64>),
    Peers(Vec<Rank>),
    Nothing,
}

pub struct Contrast<'a> {
    pub run: &'a Run<'a>,
    pub ranks: Vec<Rank>,
    pub now: Window,
    pub typical: Typical,
}

impl<'a> Contrast<'a> {
    /// With nothing to compare them with.
    pub fn alone(run: &'a Run, ranks: Vec<Rank>, now: &Window) -> Self {
        Self { run, ranks, now: *now, typical: Typical::Nothing }
    }

    /// How many times as long as is typical they are outside MPI.
    pub fn growth(&self) -> f64 {
        self.now(Calls::Outside) / self.typical(Calls::Outside)
    }

    /// For each step, like the next four.
    fn typical_of(&self, rank: Rank, amount: impl Amount) -> f64 {
        match &self.typical {
            Typical::Past(before, work) => self.run.per_step(rank, amount, before) * work[rank],
            _ => self.typical(amount),
        }
    }

    fn extra_of(&self, rank: Rank, amount: impl Amount) -> f64 {
        self.run.per_step(rank, amount, &self.now) - self.typical_of(rank, amount)
    }

    pub fn now(&self, amount: impl Amount) -> f64 {
        self.run.mean_per_step(&self.ranks, amount, &self.now)
    }

    pub fn typical(&self, amount: impl Amount) -> f64 {
        match &self.typical {
            Typical::Past(..) => mean(self.ranks.iter().map(|&rank| self.typical_of(rank, amount))),
            Typical::Peers(peers) => self.run.mean_per_step(peers, amount, &self.now),
            Typical::Nothing => 0.0,
        }
    }

    pub fn extra(&self, amount: impl Amount) -> f64 {
        self.now(amount) - self.typical(amount)
    }

    /// The time outside MPI that is to be explained.
    pub fn excess_s(&self) -> f64 {
        self.extra(Calls::Outside)
    }

    /// As in `8 ms a step, against 2 ms before`.
    pub fn compare(&self, amount: impl Amount, format: impl Fn(f64) -> String) -> String {
        let now = format(self.now(amount).max(0.0));
        let typical = format(self.typical(amount).max(0.0));
        let step = self.run.each_step();
        match self.typical {
            Typical::Past(..) => format!("{now} {step}, against {typical} before"),
            Typical::Peers(_) => format!("{now} {step}, against {typical} on the other ranks"),
            Typical::Nothing => format!("{now} {step}"),
        }
    }

    pub fn compare_time(&self, amount: impl Amount) -> String {
        self.compare(amount, seconds)
    }

    /// Whether the reading is there on both sides of the comparison.
    pub fn is_read(&self, reading: Usage) -> bool {
        let peers = if let Typical::Peers(peers) = &self.typical { &peers[..] } else { &[] };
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
            let scale = self.typical_of(rank, Calls::Outside) / self.run.per_step(rank, Calls::Outside, &self.now);
            scales[rank] = scale.min(1.0);
        }
        self.run.replay.with_scaled_work(self.now.span, |rank| scales[rank])
    }
}
