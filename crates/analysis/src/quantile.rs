//! Medians and other quantiles.

/// The value that this share of them lie below. Zero if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let index = ((values.len() as f64 * share) as usize).min(last);
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// Of pairs of a value and its weight.
pub fn weighted_median(values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut values: Vec<(f64, f64)> = values.filter(|&(_, weight)| weight > 0.0).collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|&(_, weight)| weight).sum::<f64>() / 2.0;
    let is_middle = |(_, weight): &&(f64, f64)| {
        left -= weight;
        left <= 0.0
    };
    values.iter().find(is_middle).map(|&(value, _)| value)
}
