//! Bounds how much a matcher holds.

/// When more than `limit` entries are open, the time before which they are given up on. After the last batch, all are.
pub fn eviction_cutoff(times: impl ExactSizeIterator<Item = i64>, limit: usize, horizon_ns: i64) -> Option<i64> {
    if horizon_ns == i64::MAX {
        return Some(horizon_ns);
    }
    (times.len() > limit).then(|| {
        let mut times: Vec<i64> = times.collect();
        let excess = times.len() - limit / 2;
        horizon_ns.min(*times.select_nth_unstable(excess - 1).1)
    })
}
