//! What the rules have to go by, and how they speak of ranks.

use std::ops::Range;

use perfmpi_dataset::ranges::name_ranks;

use crate::activity::Activity;
use crate::history::grid::{Column, Grid};
use crate::history::{Calls, History, Used};
use crate::places::Places;
use crate::replay::Replay;
use crate::scope::Scope;
use crate::steps::{Progress, Stretch};

/// Ranks that lack a core for this share of the time are crowded, and their times say less.
pub const CROWDED: f64 = 0.2;

pub trait Amount: Column {
    fn grid(history: &History) -> &Grid<Self>;
}

impl Amount for Calls {
    fn grid(history: &History) -> &Grid<Self> {
        &history.calls
    }
}

impl Amount for Used {
    fn grid(history: &History) -> &Grid<Self> {
        &history.used
    }
}

pub struct Run<'a> {
    pub scope: &'a Scope<'a>,
    pub history: &'a History,
    pub progress: &'a Progress,
    pub replay: &'a Replay,
    pub places: &'a Places,
    pub activity: &'a Activity,
    /// The steps after warm-up.
    pub steady: Stretch,
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}

pub fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

impl Run<'_> {
    pub fn rows(&self) -> Range<usize> {
        0..self.scope.members.len()
    }

    pub fn rows_where(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        self.rows().filter(|&row| test(row)).collect()
    }

    /// The rows whose value is positive, and at least this share of the largest.
    pub fn leaders(&self, value: impl Fn(usize) -> f64, share: f64) -> Vec<usize> {
        let least = share * most(self.rows().map(&value));
        self.rows_where(|row| value(row) > 0.0 && value(row) >= least)
    }

    pub fn stretch(&self, bins: Range<usize>) -> Stretch {
        self.progress.stretch(&self.history.axis, bins)
    }

    pub fn duration_s(&self) -> f64 {
        crate::axis::seconds(self.scope.axis.span.1 - self.scope.axis.span.0)
    }

    pub fn sum<A: Amount>(&self, row: usize, amount: A, stretch: &Stretch) -> f64 {
        A::grid(self.history).sum(row, amount, &stretch.bins)
    }

    pub fn per_step(&self, row: usize, amount: impl Amount, stretch: &Stretch) -> f64 {
        self.sum(row, amount, stretch) / stretch.steps
    }

    pub fn per_second(&self, row: usize, amount: impl Amount, stretch: &Stretch) -> f64 {
        self.sum(row, amount, stretch) / stretch.seconds
    }

    pub fn mean_per_second(&self, rows: &[usize], amount: impl Amount, stretch: &Stretch) -> f64 {
        mean(rows.iter().map(|&row| self.per_second(row, amount, stretch)))
    }

    /// Whether the system gave this reading on all of these rows. Otherwise their mean is no fact to state.
    pub fn is_read(&self, rows: &[usize], reading: Used) -> bool {
        rows.iter().all(|&row| self.history.used.is_read(row, reading))
    }

    pub fn is_crowded(&self, stretch: &Stretch) -> bool {
        mean(self.rows().map(|row| self.per_second(row, Used::RunDelay, stretch))) >= CROWDED
    }

    /// By row: its share of the waiting that has a culprit.
    pub fn blame(&self, stretch: &Stretch) -> Vec<f64> {
        let blamed =
            |row| self.scope.axis.spread(stretch.span).map(|(bin, _)| self.activity.cell(row, bin).blamed).sum();
        let blamed: Vec<f64> = self.rows().map(blamed).collect();
        let all: f64 = blamed.iter().sum();
        blamed.iter().map(|blamed| if all > 0.0 { blamed / all } else { 0.0 }).collect()
    }

    pub fn ranks(&self, rows: &[usize]) -> Vec<u32> {
        rows.iter().map(|&row| self.scope.members[row].rank).collect()
    }

    /// `rank 3`, `ranks 1-2` or `all 8 ranks`.
    pub fn name(&self, rows: &[usize]) -> String {
        match rows.len() {
            2 if self.scope.world.size == 2 => "both ranks".into(),
            count @ 3.. if count == self.scope.world.size as usize => format!("all {count} ranks"),
            _ => name_ranks(&self.ranks(rows)),
        }
    }

    /// The start of a sentence: the ranks, and the one of two verbs that agrees with them.
    pub fn subject(&self, rows: &[usize], [one, several]: [&str; 2]) -> String {
        format!("{} {}", capitalised(&self.name(rows)), if rows.len() == 1 { one } else { several })
    }

    /// To follow a verb or a noun of time. A command without MPI has no inside.
    pub fn outside_mpi(&self) -> &'static str {
        if self.scope.uses_mpi() { " outside MPI" } else { "" }
    }

    /// What amounts are counted over.
    pub fn each_step(&self) -> &'static str {
        if self.progress.is_known() { "a step" } else { "in all" }
    }
}

pub fn capitalised(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}
