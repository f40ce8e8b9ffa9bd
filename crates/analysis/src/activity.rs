//! What each rank did in each bin: measured call by call where all calls were kept, and from counters elsewhere.

use anyhow::Result;
use perfmpi_dataset::tables::Gap;

use crate::axis::{Span, clip};
use crate::scope::Scope;
use crate::timeline::rounded;

/// Seconds, but for `bytes_sent`.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub counted_mpi: f64,
    pub traced_mpi: f64,
    pub traced_wait: f64,
    pub estimated_collective_wait: f64,
    pub estimated_other_wait: f64,
    /// How long the selected ranks waited for this one.
    pub blamed: f64,
    pub bytes_sent: f64,
}

/// How a rank spent a bin, in seconds.
#[derive(Clone, Copy)]
pub struct Split {
    pub alive: f64,
    pub mpi: f64,
    pub wait: f64,
}

impl Split {
    pub fn compute(&self) -> f64 {
        self.alive - self.mpi
    }
}

#[derive(Clone)]
pub struct Activity {
    /// For each bin: whether every call of every rank is known.
    pub traced: Vec<bool>,
    /// For each bin: the share of the ranks' time for which single calls were kept.
    pub kept: Vec<f32>,
    cells: Vec<Cell>,
}

fn length_ns(span: Span, limits: Span) -> f64 {
    let (start, end) = clip(span, limits);
    (end - start) as f64
}

impl Activity {
    pub fn new(scope: &Scope) -> Result<Self> {
        let axis = &scope.axis;
        let mut traced = vec![scope.dataset.manifest.ranks_missing.is_empty(); axis.bins];
        let mut untraced = |span| axis.spread(span).for_each(|(bin, _)| traced[bin] = false);
        let lives_ns = |bin| scope.members.iter().map(|member| length_ns(member.life, axis.bin(bin))).sum::<f64>();
        let alive_ns: Vec<f64> = (0..axis.bins).map(lives_ns).collect();
        let mut kept_ns = alive_ns.clone();
        scope.inside().scan(|gap: &Gap| {
            let (Some(row), span) = (scope.row(gap.process), (gap.start_ns, gap.end_ns)) else { return };
            untraced(span);
            let lost = clip(span, scope.members[row].life);
            axis.spread(lost).for_each(|(bin, _)| kept_ns[bin] -= length_ns(lost, axis.bin(bin)));
        })?;
        let share = |(kept_ns, alive_ns): (&f64, &f64)| rounded((kept_ns / alive_ns.max(1.0)).max(0.0) as f32, -7);
        let kept = kept_ns.iter().zip(&alive_ns).map(share).collect();
        for member in scope.members.iter().filter(|member| !member.is_whole()) {
            untraced((member.life.1, axis.span.1.max(member.life.1)));
        }
        Ok(Self { traced, kept, cells: vec![Cell::default(); scope.members.len() * axis.bins] })
    }

    /// Adds what was found in other tables.
    pub fn add(&mut self, other: &Self) {
        for (cell, other) in self.cells.iter_mut().zip(&other.cells) {
            cell.counted_mpi += other.counted_mpi;
            cell.traced_mpi += other.traced_mpi;
            cell.traced_wait += other.traced_wait;
            cell.estimated_collective_wait += other.estimated_collective_wait;
            cell.estimated_other_wait += other.estimated_other_wait;
            cell.blamed += other.blamed;
            cell.bytes_sent += other.bytes_sent;
        }
    }

    #[inline]
    pub fn cell(&self, row: usize, bin: usize) -> &Cell {
        &self.cells[row * self.traced.len() + bin]
    }

    #[inline]
    pub fn cell_mut(&mut self, row: usize, bin: usize) -> &mut Cell {
        &mut self.cells[row * self.traced.len() + bin]
    }

    /// Threads that are in MPI at once add up, but never to more than the time that passed.
    pub fn split(&self, scope: &Scope, row: usize, bin: usize) -> Split {
        let (cell, alive) = (self.cell(row, bin), scope.alive_s(row, bin));
        let (mpi, wait) = match self.traced[bin] {
            true => (cell.traced_mpi, cell.traced_wait),
            false => (cell.counted_mpi, cell.estimated_collective_wait + cell.estimated_other_wait),
        };
        Split { alive, mpi: mpi.min(alive), wait: wait.min(mpi).min(alive) }
    }

    /// The sum over all bins.
    pub fn total(&self, scope: &Scope, row: usize) -> Split {
        let mut total = Split { alive: 0.0, mpi: 0.0, wait: 0.0 };
        for split in (0..self.traced.len()).map(|bin| self.split(scope, row, bin)) {
            total =
                Split { alive: total.alive + split.alive, mpi: total.mpi + split.mpi, wait: total.wait + split.wait };
        }
        total
    }

    pub fn blamed(&self, row: usize) -> f64 {
        (0..self.traced.len()).map(|bin| self.cell(row, bin).blamed).sum()
    }
}
