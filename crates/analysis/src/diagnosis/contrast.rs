//! Some suspect ranks beside what is typical: their own past, or their peers.

use super::run::{Amount, Run, mean, most};
use crate::history::{Calls, Used};
use crate::steps::Stretch;
use crate::units::seconds;

/// A rank whose share of the job's calls changes by more than this has been given more or less of the work.
const SHIFTED_WORK: f64 = 1.15;

/// A rank whose longest time outside MPI is this share of a slowdown can have caused it alone.
const EXPLAINS: f64 = 0.4;

/// A slowdown, as the rules see it.
pub struct Change {
    pub before: Stretch,
    /// Of creep, only the later part, which shows its cause best.
    pub now: Stretch,
}

impl Change {
    /// What each step takes beyond what it took.
    pub fn extra_s(&self) -> f64 {
        self.now.step_s() - self.before.step_s()
    }

    pub fn factor(&self) -> f64 {
        self.now.step_s() / self.before.step_s()
    }
}

#[derive(Clone)]
pub enum Typical {
    /// With how much work each row has now, for each step, as a multiple of what it had.
    Past(Stretch, Vec<f64>),
    Peers(Vec<usize>),
    Nothing,
}

pub struct Contrast<'a> {
    pub run: &'a Run<'a>,
    pub rows: Vec<usize>,
    pub now: Stretch,
    pub typical: Typical,
}

impl<'a> Contrast<'a> {
    /// The ranks that spend longer outside MPI than they did, and could hold the others up.
    pub fn of_late_ranks(run: &'a Run, change: &Change) -> Self {
        let typical = Typical::Past(change.before.clone(), shares_of_work(run, change));
        let mut contrast = Self { run, rows: Vec::new(), now: change.now.clone(), typical };
        let extra = |row| if polls_meanwhile(run, change, row) { 0.0 } else { contrast.extra_of(row, Calls::Outside) };
        // Ranks that take turns each show only their own turns, of which they get more or fewer by chance.
        let share = if most(run.rows().map(extra)) >= EXPLAINS * change.extra_s() { 0.5 } else { 0.25 };
        let mut rows = run.leaders(extra, share);
        let outside = |&row: &usize| run.per_step(row, Calls::Outside, &change.now);
        let longest = most(rows.iter().map(outside));
        rows.retain(|row| outside(row) >= longest / 2.0);
        contrast.rows = rows;
        contrast
    }

    pub fn of_all_ranks(run: &'a Run, now: &Stretch, before: Option<&Stretch>) -> Self {
        let typical =
            before.map_or(Typical::Nothing, |before| Typical::Past(before.clone(), vec![1.0; run.rows().len()]));
        Self { run, rows: run.rows().collect(), now: now.clone(), typical }
    }

    /// The share of the slowdown that the latest of the ranks is late by.
    pub fn share_of(&self, change: &Change) -> f64 {
        most(self.rows.iter().map(|&row| self.extra_of(row, Calls::Outside))) / change.extra_s()
    }

    /// How many times as long as is typical they are outside MPI.
    pub fn growth(&self) -> f64 {
        self.now(Calls::Outside) / self.typical(Calls::Outside)
    }

    /// Whether one of the ranks alone is late by enough.
    pub fn explains(&self, change: &Change) -> bool {
        self.share_of(change) >= EXPLAINS
    }

    /// Whether they are, if they are late one after another.
    pub fn explains_in_turn(&self, change: &Change) -> bool {
        self.excess_s() * self.rows.len() as f64 >= EXPLAINS * change.extra_s()
    }

    /// For each step, like the next three.
    pub fn typical_of(&self, row: usize, amount: impl Amount) -> f64 {
        match &self.typical {
            Typical::Past(before, work) => self.run.per_step(row, amount, before) * work[row],
            Typical::Peers(peers) => mean(peers.iter().map(|&peer| self.run.per_step(peer, amount, &self.now))),
            Typical::Nothing => 0.0,
        }
    }

    fn extra_of(&self, row: usize, amount: impl Amount) -> f64 {
        self.run.per_step(row, amount, &self.now) - self.typical_of(row, amount)
    }

    pub fn now(&self, amount: impl Amount) -> f64 {
        mean(self.rows.iter().map(|&row| self.run.per_step(row, amount, &self.now)))
    }

    pub fn typical(&self, amount: impl Amount) -> f64 {
        match self.typical {
            Typical::Past(..) => mean(self.rows.iter().map(|&row| self.typical_of(row, amount))),
            _ => self.typical_of(0, amount),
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
        let (now, typical) = (format(self.now(amount).max(0.0)), format(self.typical(amount).max(0.0)));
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
    pub fn is_read(&self, reading: Used) -> bool {
        let peers = if let Typical::Peers(peers) = &self.typical { &peers[..] } else { &[] };
        self.run.is_read(&self.rows, reading) && self.run.is_read(peers, reading)
    }

    /// A line of evidence, unless the reading is missing.
    pub fn evidence(&self, title: &str, reading: Used, format: impl Fn(f64) -> String) -> Option<String> {
        self.is_read(reading).then(|| format!("{title}: {}.", self.compare(reading, format)))
    }

    /// A line of evidence.
    pub fn time_outside(&self) -> String {
        format!("Time{}: {}.", self.run.outside_mpi(), self.compare_time(Calls::Outside))
    }

    pub fn subject(&self, verbs: [&str; 2]) -> String {
        self.run.subject(&self.rows, verbs)
    }

    /// The share of the time that would remain if these ranks were typical, by a replay.
    pub fn replayed(&self) -> Option<f64> {
        let scale =
            |row: usize| self.typical_of(row, Calls::Outside) / self.run.per_step(row, Calls::Outside, &self.now);
        let mut scales = vec![1.0; self.run.rows().len()];
        self.rows.iter().for_each(|&row| scales[row] = scale(row).min(1.0));
        self.run.replay.with_scaled_work(self.now.span, |row| scales[row])
    }
}

/// Where tasks go to whoever is free, a slow worker is as busy as ever, but makes fewer of the calls.
fn shares_of_work(run: &Run, change: &Change) -> Vec<f64> {
    let calls = |row, stretch| run.per_step(row, Calls::Count, stretch);
    let is_alike = |ratio: f64| (1.0 / SHIFTED_WORK..SHIFTED_WORK).contains(&ratio);
    let [now, before] = [&change.now, &change.before].map(|stretch| mean(run.rows().map(|row| calls(row, stretch))));
    // Without a collective to hold them, the first stages of a pipeline run ahead of a slow one.
    let may_shift = is_alike(now / before) || !run.progress.beat().is_none_or(|beat| run.scope.is_collective(beat));
    let share = |row| Some(calls(row, &change.now) / calls(row, &change.before)).filter(|share| share.is_finite());
    run.rows().map(|row| share(row).filter(|&share| may_shift && !is_alike(share)).unwrap_or(1.0)).collect()
}

/// Time between polls that find nothing is waiting, though it passes outside MPI.
fn polls_meanwhile(run: &Run, change: &Change, row: usize) -> bool {
    let [polls, outside] = [Calls::EmptyPolls, Calls::Outside]
        .map(|amount| [&change.before, &change.now].map(|stretch| run.per_step(row, amount, stretch)));
    polls[1] >= polls[0] + 0.5 && polls[1] / polls[0] >= 0.8 * outside[1] / outside[0]
}
