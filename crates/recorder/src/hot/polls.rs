//! Counts polls that found nothing. A run of them becomes one event.
//!
//! In a tight loop, reading the clock costs more than the poll. Every start is still read, since any poll may be the
//! one that succeeds, but only a random few ends are. Those stand for the rest, so counts are exact and times estimated.

use super::counters::OpenCall;
use super::ring::{EventKind, RawEvent};

/// Polls that start less than this many ticks apart, about a microsecond, are in a tight loop.
const TIGHT: u64 = 2048;

/// A loop's first polls are all timed,
const TIMED_AT_FIRST: u32 = 16;
/// and then fewer than this many in a row are not. A fixed number could fall in step with the program.
const MAX_UNTIMED: u64 = 64;

/// A pause after an untimed poll may have lain inside it. Until this many of its size have been seen to tell,
const SEEN_ENOUGH: u32 = 16;
/// all polls are timed for this many times its length.
const TIMED_AFTER_PAUSE: u64 = 64;

/// A nonblocking collective does its work inside polls, so all are timed for about a second after one begins.
const TIMED_AFTER_COLLECTIVE: u64 = 1 << 31;

/// A loop may poll with several functions in turn.
const MAX_RUNS: usize = 4;

struct PollRun {
    event: RawEvent,
    /// Polls that are not in `event` yet, and when the last of them began.
    untimed: u32,
    last_start: u64,
    /// The length of its last short poll that was timed.
    typical: u64,
}

/// Where a tight loop pauses, the pause may lie inside the last poll or after it. This learns which from timed polls,
/// by the pause's power of four.
#[derive(Default)]
struct Pauses([PauseClass; 32]);

/// Both sums are of ticks, and decay.
#[derive(Default)]
struct PauseClass {
    inside: u64,
    total: u64,
    seen: u32,
}

impl Pauses {
    fn class_of(pause: u64) -> usize {
        pause.ilog2() as usize / 2
    }

    fn learn(&mut self, pause: u64, inside: u64) {
        let class = &mut self.0[Self::class_of(pause)];
        class.seen = class.seen.saturating_add(1);
        class.inside = class.inside - class.inside / 16 + inside.min(pause);
        class.total = class.total - class.total / 16 + pause;
    }

    fn is_known(&self, pause: u64) -> bool {
        self.0[Self::class_of(pause)].seen >= SEEN_ENOUGH
    }

    fn inside(&self, pause: u64) -> u64 {
        let PauseClass { inside, total, .. } = self.0[Self::class_of(pause)];
        (u128::from(pause) * u128::from(inside.min(total)) / u128::from(total.max(1))) as u64
    }
}

#[derive(Default)]
pub struct Polls {
    runs: Vec<PollRun>,
    untimed_left: u32,
    last_start: u64,
    tight_in_a_row: u32,
    all_timed_until: u64,
    /// The start and length of a poll that was timed by chance alone.
    sample: Option<(u64, u64)>,
    pauses: Pauses,
}

impl Polls {
    /// Counts the poll if its end need not be read.
    #[inline(always)]
    pub fn count_untimed(&mut self, call: &OpenCall) -> bool {
        if self.untimed_left == 0 || call.start.wrapping_sub(self.last_start) >= TIGHT {
            return false;
        }
        let Some(run) = self.runs.iter_mut().find(|run| run.is_of(call)) else { return false };
        run.untimed += 1;
        run.last_start = call.start;
        self.untimed_left -= 1;
        self.last_start = call.start;
        true
    }

    #[inline(always)]
    pub fn expect_long_polls(&mut self, now: u64) {
        self.all_timed_until = self.all_timed_until.max(now + TIMED_AFTER_COLLECTIVE);
    }

    /// Gives the untimed polls their lengths, now that the thread's next event has begun. Tells `spent` each function's.
    pub fn settle(&mut self, now: u64, mut spent: impl FnMut(u16, u64)) {
        let pause = Some(now.saturating_sub(self.last_start)).filter(|&pause| pause >= TIGHT);
        if let Some((start, length)) = self.sample.take()
            && start == self.last_start
            && let Some(pause) = pause
        {
            self.pauses.learn(pause, length);
        }
        for run in self.runs.iter_mut().filter(|run| run.untimed > 0) {
            let pause = pause.filter(|_| run.last_start == self.last_start);
            if let Some(pause) = pause.filter(|&pause| !self.pauses.is_known(pause)) {
                self.all_timed_until = now + TIMED_AFTER_PAUSE * pause;
            }
            let last = pause
                .map_or(0, |pause| self.pauses.inside(pause))
                .max(run.typical)
                .min(now.saturating_sub(run.last_start));
            let others = (u64::from(run.untimed - 1) * run.typical).min(run.last_start.saturating_sub(run.event.end));
            run.event.polls += std::mem::take(&mut run.untimed);
            run.event.end = run.last_start + last;
            run.event.busy += others + last;
            spent(run.event.subject, others + last);
        }
    }

    /// Whether the poll can be added without closing the runs first. A run lasts less than `max_ticks` ticks.
    pub fn has_room(&self, call: &OpenCall, end: u64, max_ticks: u64) -> bool {
        let is_open = |run: &PollRun| end.saturating_sub(run.event.start) < max_ticks && run.event.polls < u32::MAX / 2;
        self.runs.iter().find(|run| run.is_of(call)).map_or(self.runs.len() < MAX_RUNS, is_open)
    }

    /// Comes after `settle`.
    pub fn count_timed(&mut self, call: &OpenCall, end: u64) {
        let length = end.saturating_sub(call.start);
        let at = self.runs.iter().position(|run| run.is_of(call)).unwrap_or_else(|| {
            let event = RawEvent::new(EventKind::EmptyPolls, call.function, call.start, end, call.site);
            self.runs.push(PollRun { event, untimed: 0, last_start: 0, typical: 0 });
            self.runs.len() - 1
        });
        let PollRun { event, typical, .. } = &mut self.runs[at];
        event.end = end;
        event.polls += 1;
        event.busy += length;
        *typical = if length < TIGHT { length } else { *typical };

        let is_tight = call.start.wrapping_sub(std::mem::replace(&mut self.last_start, call.start)) < TIGHT;
        self.sample = (is_tight && self.tight_in_a_row == TIMED_AT_FIRST).then_some((call.start, length));
        self.tight_in_a_row =
            if is_tight && length < TIGHT { (self.tight_in_a_row + 1).min(TIMED_AT_FIRST) } else { 0 };
        let random = (end.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % MAX_UNTIMED;
        let may_skip = self.tight_in_a_row == TIMED_AT_FIRST && end >= self.all_timed_until;
        self.untimed_left = if may_skip { random as u32 } else { 0 };
    }

    /// Ends the oldest run. Comes after `settle`.
    pub fn close_one(&mut self) -> Option<RawEvent> {
        self.untimed_left = 0;
        self.tight_in_a_row = 0;
        (!self.runs.is_empty()).then(|| self.runs.remove(0).event)
    }
}

impl PollRun {
    #[inline(always)]
    fn is_of(&self, call: &OpenCall) -> bool {
        self.event.argument == call.site && self.event.subject == call.function
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays polls, each a site, a length and the gap after it. Returns the runs, and how many ends were read.
    fn play(polls_made: impl Iterator<Item = (u64, u64, u64)>) -> (Vec<RawEvent>, u64) {
        let mut polls = Polls::default();
        let mut now = 1_000_000;
        let mut timed = 0;
        let mut told = 0;
        for (site, length, gap) in polls_made {
            let call = OpenCall { function: 1, site, start: now, communicator: 0, peer: 0, sequence: 0 };
            if !polls.count_untimed(&call) {
                polls.settle(now, |_, ticks| told += ticks);
                polls.count_timed(&call, now + length);
                timed += 1;
                told += length;
            }
            now += length + gap;
        }
        polls.settle(now, |_, ticks| told += ticks);
        let runs: Vec<_> = std::iter::from_fn(|| polls.close_one()).collect();
        assert_eq!(runs.iter().map(|run| run.busy).sum::<u64>(), told);
        assert!(runs.iter().all(|run| run.end <= now && run.busy <= run.end - run.start));
        (runs, timed)
    }

    fn counts_and_times(runs: &[RawEvent]) -> Vec<(u32, u64)> {
        runs.iter().map(|run| (run.polls, run.busy)).collect()
    }

    #[test]
    fn a_tight_loop_is_counted_exactly_with_few_readings() {
        let (runs, timed) = play((0..100_000).map(|n| if n % 2 == 0 { (7, 60, 11) } else { (8, 200, 30) }));
        assert_eq!(counts_and_times(&runs), [(50_000, 3_000_000), (50_000, 10_000_000)]);
        assert!(timed < 5000, "{timed}");
    }

    #[test]
    fn polls_between_pieces_of_work_are_all_timed() {
        let (runs, timed) = play((0..1000).map(|n| (7, 50 + n, 5000)));
        assert_eq!((counts_and_times(&runs), timed), (vec![(1000, 549_500)], 1000));
    }

    #[test]
    fn work_between_bursts_is_not_taken_for_polling() {
        let (runs, _) = play((1..=1_024_000).map(|n| (7, 60, if n % 1024 == 0 { 2_000_000 } else { 11 })));
        assert_eq!(counts_and_times(&runs), [(1_024_000, 61_440_000)]);
    }

    #[test]
    fn of_a_few_long_polls_only_the_first_is_missed() {
        let poll = |n: u64| (7, if n % 5000 == 2500 { 1_000_000 + n * 20 } else { 60 }, 11);
        let (runs, _) = play((0..100_000).map(poll));
        let truth = (0..100_000).map(|n| poll(n).1).sum::<u64>();
        assert!((truth - poll(2500).1..=truth).contains(&runs[0].busy), "{} for {truth}", runs[0].busy);
    }

    #[test]
    fn rare_long_polls_are_found_beside_longer_work() {
        let poll = |n: u64| {
            (7, if n % 500 == 250 { 1_000_003 } else { 60 }, if n.is_multiple_of(500) { 50_000_017 } else { 11 })
        };
        let (runs, _) = play((1..=1_000_000).map(poll));
        let truth = (1..=1_000_000).map(|n| poll(n).1).sum::<u64>();
        assert!(runs[0].busy.abs_diff(truth) < truth / 20, "{} for {truth}", runs[0].busy);
    }
}
