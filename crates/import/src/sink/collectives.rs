//! Numbers each member's collectives, which traces do not.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Sequences {
    /// By process and communicator.
    last: FxHashMap<(u32, u32), u64>,
    /// By communicator: the number and the first end of its last two collectives that hold everyone.
    holding: FxHashMap<u32, [(u64, i64); 2]>,
}

impl Sequences {
    /// Calls come in order of their starts. A trace that begins in mid-run may lack a few of one member's, which shows
    /// when it comes to a collective that the others have already left; if it `may_lag`, it then catches up.
    pub fn next(
        &mut self,
        member: (u32, u32),
        (start_ns, end_ns): (i64, i64),
        synchronises: bool,
        may_lag: bool,
    ) -> u64 {
        let last = self.last.entry(member).or_default();
        *last += 1;
        if synchronises && may_lag {
            let [earlier, latest] = self.holding.entry(member.1).or_default();
            if start_ns <= latest.1 && start_ns > earlier.1 {
                *last = latest.0.max(*last);
            } else if start_ns > latest.1 {
                *last = (latest.0 + 1).max(*last);
            }
            match (*last).cmp(&latest.0) {
                std::cmp::Ordering::Greater => (*earlier, *latest) = (*latest, (*last, end_ns)),
                std::cmp::Ordering::Equal => latest.1 = latest.1.min(end_ns),
                std::cmp::Ordering::Less => {}
            }
        }
        *last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_whose_trace_begins_later_catches_up() {
        let mut sequences = Sequences::default();
        let calls = [(0, 1, 9), (0, 11, 19), (0, 21, 29), (1, 25, 29), (1, 31, 39), (0, 35, 39)];
        let numbers = calls.map(|(process, start, end)| sequences.next((process, 0), (start, end), true, true));
        assert_eq!(numbers, [1, 2, 3, 3, 4, 4]);
    }
}
