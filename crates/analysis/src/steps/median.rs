//! The median of values that have weights.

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
