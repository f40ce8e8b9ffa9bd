//! Whether a change is more than the steps differ among themselves.

use super::Part;

const STANDARD_ERRORS: f64 = 3.0;

/// Two runs of one program differ by more than the steps of either show. These are shares of the part and of the whole.
const LEAST_OF_PART: f64 = 0.02;
const LEAST_OF_WHOLE: f64 = 0.002;

const MIN_BATCHES: usize = 3;

/// Seconds a step, and the variance of that mean.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub mean_s: f64,
    variance: Option<f64>,
}

impl Estimate {
    /// The variance comes from the differences between neighbours, so that a trend does not count as noise.
    pub fn of(times_s: &[f64], steps: &[f64]) -> Self {
        let each: Vec<f64> = times_s
            .iter()
            .zip(steps)
            .filter(|(_, steps)| **steps > 0.0)
            .map(|(time_s, steps)| time_s / steps)
            .collect();
        let squares = each.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>();
        let count = each.len() as f64;
        let variance = (each.len() >= MIN_BATCHES).then(|| squares / (2.0 * (count - 1.0) * count));
        Self { mean_s: times_s.iter().sum::<f64>() / steps.iter().sum::<f64>(), variance }
    }
}

pub fn part(name: String, [a, b]: [Estimate; 2], whole_s: f64) -> Part {
    let least_s = (LEAST_OF_PART * a.mean_s.abs().max(b.mean_s.abs())).max(LEAST_OF_WHOLE * whole_s);
    let noise_s = a.variance.zip(b.variance).map(|(a, b)| (STANDARD_ERRORS * (a + b).sqrt()).max(least_s));
    let change_s = b.mean_s - a.mean_s;
    let within_noise = noise_s.map(|noise_s| change_s.abs() <= noise_s).or((change_s.abs() <= least_s).then_some(true));
    Part { name, a_s: a.mean_s, b_s: b.mean_s, change_s, noise_s, within_noise }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_noise_only_if_the_steps_scatter_as_much() {
        let judge = |a: &[f64], b: &[f64]| {
            part(String::new(), [a, b].map(|it| Estimate::of(it, &vec![1.0; it.len()])), 1.0).within_noise
        };
        assert_eq!(judge(&[1.0, 1.01, 0.99, 1.0], &[1.1, 1.11, 1.09, 1.1]), Some(false));
        assert_eq!(judge(&[0.7, 1.3, 0.8, 1.2], &[1.4, 0.8, 1.3, 0.9]), Some(true));
        assert_eq!([judge(&[1.0], &[1.1]), judge(&[1.0], &[1.01])], [None, Some(true)]);
    }
}
