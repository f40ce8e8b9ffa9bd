//! Amounts by key and bin, which add up over any range of bins.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::axis::{Axis, Span};

pub struct KeyedSeries<K, const N: usize> {
    pub axis: Axis,
    by_key: FxHashMap<K, Vec<[f64; N]>>,
}

impl<K: Hash + Eq, const N: usize> KeyedSeries<K, N> {
    pub fn new(axis: &Axis) -> Self {
        Self { axis: axis.clone(), by_key: FxHashMap::default() }
    }

    /// Shares out amounts that accrued during `span`.
    #[inline]
    pub fn add(&mut self, key: K, span: Span, amounts: [f64; N]) {
        let bins = self.by_key.entry(key).or_insert_with(|| vec![[0.0; N]; self.axis.bins]);
        for (bin, share) in self.axis.spread(span) {
            bins[bin].iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += amount * share);
        }
    }

    /// For each key that has any amount, a series of each.
    pub fn series(&self) -> impl Iterator<Item = (&K, [Vec<f32>; N])> {
        let used = self.by_key.iter().filter(|(_, bins)| bins.as_flattened().iter().any(|&amount| amount > 0.0));
        used.map(|(key, bins)| (key, std::array::from_fn(|at| bins.iter().map(|bin| bin[at] as f32).collect())))
    }
}
