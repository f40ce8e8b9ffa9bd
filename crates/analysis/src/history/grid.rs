//! Amounts by entity and bin.

use std::marker::PhantomData;
use std::ops::Range;

use crate::axis::{Axis, Span};

/// An enum whose variants name the amounts.
pub trait Column: Copy {
    const COUNT: usize;
    fn index(self) -> usize;
}

macro_rules! columns {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $crate::history::grid::Column for $name {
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
    /// By entity and column: whether `add_readings` was ever given a value for it.
    is_read: Vec<bool>,
    columns: PhantomData<C>,
}

impl<C: Column> Grid<C> {
    pub fn new(axis: &Axis, entities: usize) -> Self {
        let (values, is_read) = (vec![0.0; entities * axis.bins * C::COUNT], vec![false; entities * C::COUNT]);
        Self { axis: axis.clone(), values, is_read, columns: PhantomData }
    }

    #[inline]
    fn place(&self, entity: usize, column: C, bin: usize) -> usize {
        (entity * self.axis.bins + bin) * C::COUNT + column.index()
    }

    /// Shares out amounts that accrued during `span`.
    #[inline]
    pub fn add<const N: usize>(&mut self, entity: usize, span: Span, amounts: [(C, f64); N]) {
        for (bin, share) in self.axis.spread(span) {
            for (column, amount) in amounts {
                let place = self.place(entity, column, bin);
                self.values[place] += amount * share;
            }
        }
    }

    /// The same for readings that a system may not give. Sums take a missing one as nothing, so ask [`Self::is_read`]
    /// before stating a sum.
    #[inline]
    pub fn add_readings<const N: usize>(&mut self, entity: usize, span: Span, readings: [(C, Option<f64>); N]) {
        for (column, reading) in readings {
            self.is_read[entity * C::COUNT + column.index()] |= reading.is_some();
        }
        self.add(entity, span, readings.map(|(column, reading)| (column, reading.unwrap_or(0.0))));
    }

    pub fn is_read(&self, entity: usize, column: C) -> bool {
        self.is_read[entity * C::COUNT + column.index()]
    }

    /// The [`Self::ratio`] of a column of readings. `None` if it was never read.
    pub fn reading(&self, entity: usize, [part, whole]: [C; 2], bins: &Range<usize>) -> Option<f64> {
        self.ratio(entity, [part, whole], bins).filter(|_| self.is_read(entity, part))
    }

    pub fn set(&mut self, entity: usize, column: C, bin: usize, value: f64) {
        let place = self.place(entity, column, bin);
        self.values[place] = value;
    }

    pub fn get(&self, entity: usize, column: C, bin: usize) -> f64 {
        self.values[self.place(entity, column, bin)]
    }

    pub fn sum(&self, entity: usize, column: C, bins: &Range<usize>) -> f64 {
        bins.clone().map(|bin| self.get(entity, column, bin)).sum()
    }

    /// One amount over another, such as a level's mean: its sum over time, over that time. `None` without the latter.
    pub fn ratio(&self, entity: usize, [part, whole]: [C; 2], bins: &Range<usize>) -> Option<f64> {
        Some(self.sum(entity, whole, bins))
            .filter(|&whole| whole > 0.0)
            .map(|whole| self.sum(entity, part, bins) / whole)
    }
}
