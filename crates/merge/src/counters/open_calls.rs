//! The recorder counts a call's time when it returns. Here it goes to the intervals in which it was spent.

use std::collections::BTreeMap;

use perfmpi_dataset::tables::Counter;

/// By function: its row as the recorder counted it, and how long its open calls had lasted at the interval's end.
pub type Rows = BTreeMap<u16, (Counter, u64)>;

#[derive(Default)]
pub struct OpenCallTime {
    /// By function: time that earlier intervals have been given for calls that had not returned yet.
    given: BTreeMap<u16, u64>,
    previous: Rows,
}

impl OpenCallTime {
    /// After a lost frame, what does not fit in this interval is taken to have lain in the lost ones.
    pub fn restart(&mut self, rows: &Rows, length_ns: u64) {
        let beyond = |(&function, (row, open_ns)): (&u16, &(Counter, u64))| {
            (function, (row.time_ns + open_ns).saturating_sub(length_ns))
        };
        self.given = rows.iter().map(beyond).collect();
    }

    /// Returns the rows of the interval before, since a call may be counted as shorter than it was seen to last:
    /// an untimed poll, whose length is a guess.
    pub fn next(&mut self, mut rows: Rows) -> impl Iterator<Item = Counter> + use<> {
        for (function, (row, open_ns)) in &mut rows {
            let given = self.given.entry(*function).or_default();
            let spent_ns = row.time_ns + *open_ns;
            if let Some((before, _)) = self.previous.get_mut(function).filter(|_| row.calls > 0) {
                let surplus_ns = given.saturating_sub(spent_ns).min(before.time_ns);
                before.time_ns -= surplus_ns;
                *given -= surplus_ns;
            }
            let time_ns = spent_ns.saturating_sub(*given);
            *given = *given + time_ns - row.time_ns;
            row.time_ns = time_ns;
        }
        std::mem::replace(&mut self.previous, rows).into_values().map(|(row, _)| row)
    }

    pub fn finish(&mut self) -> impl Iterator<Item = Counter> + use<> {
        self.next(Rows::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each interval has the calls that returned, their time, and that of an open one.
    fn times(intervals: &[(u64, u64, u64)]) -> Vec<u64> {
        let mut open_call_time = OpenCallTime::default();
        let mut rows = Vec::new();
        for &(calls, time_ns, open_ns) in intervals {
            rows.extend(open_call_time.next([(7, (Counter { calls, time_ns, ..Counter::default() }, open_ns))].into()));
        }
        rows.extend(open_call_time.finish());
        rows.iter().map(|row| row.time_ns).collect()
    }

    #[test]
    fn a_long_call_is_spread_over_its_intervals() {
        assert_eq!(times(&[(1, 5, 30), (0, 0, 130), (1, 150, 10)]), [35, 100, 30]);
    }

    #[test]
    fn a_call_that_has_returned_keeps_its_time_while_it_is_accounted_for() {
        assert_eq!(times(&[(0, 0, 30), (0, 0, 0), (1, 50, 0)]), [30, 0, 20]);
    }

    #[test]
    fn a_call_that_is_counted_as_shorter_than_it_was_seen_gives_the_rest_back() {
        assert_eq!(times(&[(9, 9, 40), (3, 3, 0), (2, 2, 0)]), [12, 0, 2]);
    }
}
