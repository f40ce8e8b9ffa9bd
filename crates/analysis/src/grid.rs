//! Amounts by rank, host or GPU, and by bin.

use std::marker::PhantomData;

use crate::axis::{Axis, Span};
use crate::ids::{Bin, Bins, Id};

/// An enum whose variants name the amounts.
pub trait Column: Copy {
    /// What has such amounts: a rank, a host or a GPU.
    type Owner: Id;
    const COUNT: usize;
    fn index(self) -> usize;
}

macro_rules! columns {
    ($(#[$doc:meta])* $name:ident of $owner:ty { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $crate::grid::Column for $name {
            type Owner = $owner;
            const COUNT: usize = [$(Self::$variant),*].len();

            fn index(self) -> usize {
                self as usize
            }
        }
    };
}

pub(crate) use columns;

pub struct Grid<C> {
    axis: Axis,
    values: Vec<f64>,
    /// By owner and column: whether `add_readings` was ever given a value for it.
    is_read: Vec<bool>,
    columns: PhantomData<C>,
}

impl<C: Column> Grid<C> {
    pub fn new(axis: &Axis, owners: usize) -> Self {
        let values = vec![0.0; owners * axis.bins * C::COUNT];
        let is_read = vec![false; owners * C::COUNT];
        Self { axis: axis.clone(), values, is_read, columns: PhantomData }
    }

    #[inline]
    fn place(&self, owner: C::Owner, column: C, bin: Bin) -> usize {
        (owner.index() * self.axis.bins + bin.index()) * C::COUNT + column.index()
    }

    /// Shares out amounts that accrued during `span`.
    #[inline]
    pub fn add<const N: usize>(&mut self, owner: C::Owner, span: Span, amounts: [(C, f64); N]) {
        for (bin, share) in self.axis.spread(span) {
            for (column, amount) in amounts {
                let place = self.place(owner, column, bin);
                self.values[place] += amount * share;
            }
        }
    }

    /// The same for readings that a system may not give. Sums take a missing one as nothing, so ask [`Self::is_read`]
    /// before stating a sum.
    #[inline]
    pub fn add_readings<const N: usize>(&mut self, owner: C::Owner, span: Span, readings: [(C, Option<f64>); N]) {
        for (column, reading) in readings {
            self.is_read[owner.index() * C::COUNT + column.index()] |= reading.is_some();
        }
        self.add(owner, span, readings.map(|(column, reading)| (column, reading.unwrap_or(0.0))));
    }

    pub fn is_read(&self, owner: C::Owner, column: C) -> bool {
        self.is_read[owner.index() * C::COUNT + column.index()]
    }

    /// The [`Self::ratio`] of a column of readings. `None` if it was never read.
    pub fn reading(&self, owner: C::Owner, [part, whole]: [C; 2], bins: Bins) -> Option<f64> {
        self.ratio(owner, [part, whole], bins).filter(|_| self.is_read(owner, part))
    }

    #[inline]
    pub fn add_in_bin(&mut self, owner: C::Owner, column: C, bin: Bin, amount: f64) {
        let place = self.place(owner, column, bin);
        self.values[place] += amount;
    }

    /// For a grid of the same shape.
    pub fn add_all(&mut self, other: &Self) {
        for (value, other) in self.values.iter_mut().zip(&other.values) {
            *value += other;
        }
    }

    pub fn set(&mut self, owner: C::Owner, column: C, bin: Bin, value: f64) {
        let place = self.place(owner, column, bin);
        self.values[place] = value;
    }

    #[inline]
    pub fn get(&self, owner: C::Owner, column: C, bin: Bin) -> f64 {
        self.values[self.place(owner, column, bin)]
    }

    pub fn sum(&self, owner: C::Owner, column: C, bins: Bins) -> f64 {
        bins.iter().map(|bin| self.get(owner, column, bin)).sum()
    }

    /// One amount over another, such as a level's mean: its sum over time, over that time. `None` without the latter.
    pub fn ratio(&self, owner: C::Owner, [part, whole]: [C; 2], bins: Bins) -> Option<f64> {
        Some(self.sum(owner, whole, bins)).filter(|&whole| whole > 0.0).map(|whole| self.sum(owner, part, bins) / whole)
    }
}
