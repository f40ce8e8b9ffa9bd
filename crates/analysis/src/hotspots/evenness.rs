//! Whether some ranks spend longer in a function than chance explains, and what an even share would save.

use crate::quantile::quantile;

/// Standard errors, beyond those by which the largest of so many ranks stands out by chance.
const SURE: f64 = 2.5;

/// A smaller excess is of no interest, however sure.
const MIN_EXCESS: f64 = 0.02;

/// Shares of one rank's time.
#[derive(Clone, Copy)]
pub struct OnRank {
    pub in_function: f64,
    /// Not waiting for other ranks.
    pub busy: f64,
    pub samples: f64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Unevenness {
    /// Indices into the ranks that were given.
    pub ranks: Vec<usize>,
    pub gain: f64,
}

pub fn judge(ranks: &[OnRank]) -> Unevenness {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let shares: Vec<f64> = ranks.iter().map(|rank| rank.in_function).collect();
    let even = mean(&shares);
    let by_chance = SURE + (2.0 * (ranks.len() as f64).ln()).sqrt();
    // Where most ranks have the work and a few have none, it is the many that stand out.
    let usual = quantile(shares.iter().copied(), 0.5).min(even);
    let stands_out = |rank: &OnRank| {
        let middle = rank.in_function.midpoint(even);
        let error = (middle * (1.0 - middle) / rank.samples * (1.0 - 1.0 / ranks.len() as f64)).sqrt();
        rank.in_function - usual >= MIN_EXCESS.max(by_chance * error)
    };
    let (heavy, rest): (Vec<usize>, Vec<usize>) = (0..ranks.len()).partition(|&at| stands_out(&ranks[at]));
    if heavy.is_empty() {
        return Unevenness::default();
    }
    // The others differ only by chance, so each is taken to have their mean.
    let of_rest = mean(&rest.iter().map(|&at| shares[at]).collect::<Vec<_>>());
    let evened =
        |at: usize| ranks[at].busy + even - if heavy.binary_search(&at).is_ok() { shares[at] } else { of_rest };
    let longest = ranks.iter().map(|rank| rank.busy).fold(0.0, f64::max);
    let longest_if_even = (0..ranks.len()).map(evened).fold(0.0, f64::max);
    Unevenness { gain: (longest - longest_if_even).max(0.0), ranks: heavy }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(ranks: &[(f64, f64)], samples: f64) -> (Vec<usize>, f64) {
        let ranks: Vec<_> = ranks.iter().map(|&(in_function, busy)| OnRank { in_function, busy, samples }).collect();
        let Unevenness { ranks, gain } = judge(&ranks);
        (ranks, (gain * 100.0).round())
    }

    #[test]
    fn an_excess_counts_once_there_are_samples_enough() {
        let ranks = [(0.2, 0.6), (0.6, 1.0), (0.2, 0.6), (0.2, 0.6)];
        assert_eq!(judged(&ranks, 200.0), (vec![1], 30.0));
        assert_eq!(judged(&ranks, 10.0), (vec![], 0.0));
    }

    #[test]
    fn nothing_is_gained_where_the_others_have_other_work() {
        assert_eq!(judged(&[(0.8, 1.0), (0.0, 1.0)], 200.0), (vec![0], 0.0));
    }

    #[test]
    fn one_rank_is_always_even() {
        assert_eq!(judged(&[(0.8, 1.0)], 200.0), (vec![], 0.0));
    }
}
