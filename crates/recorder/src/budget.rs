//! Spends the bytes allowed for detail: half of the credit on keeping the start whole, a quarter on windows that
//! thin out with age, and the last quarter only on slowdowns and stalls. The daily budget keeps topping it up.

use std::collections::BTreeMap;

use perfmpi_format::records::Span;

use crate::schedule::Schedule;
use crate::shared::gate::{Plan, WINDOW_COLLECTIVES, WINDOW_EVENTS};

const DAY_S: f64 = 86_400.0;

const MAX_CREDIT: f64 = 14e6;
/// A job's ranks share this much credit.
const JOB_CREDIT: f64 = 1e9;

/// Counters may borrow this share of the daily budget.
const MAX_LENT_FRACTION: f64 = 0.75;

/// The cost of a window beyond its events: a frame header, and columns that start from nothing.
const WINDOW_OVERHEAD_BYTES: f64 = 150.0;

/// A communicator size stops setting the pace after this long without a collective.
const PACING_MEMORY_S: f64 = 60.0;

/// The time constants of the recent and the usual rate of events.
const RECENT_S: f64 = 5.0;
const USUAL_S: f64 = 300.0;

/// What the program did in one interval.
#[derive(Default)]
pub struct Workload {
    pub events: u64,
    /// Collectives by the size of their communicator.
    pub collectives: BTreeMap<u32, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spending {
    Plan(Plan),
    /// A window at each multiple of this period on the wall clock, for a program without collectives.
    EveryNs(u64),
}

/// A moving average that is unbiased from its first value on.
#[derive(Default)]
struct Rate {
    count: f64,
    seconds: f64,
}

impl Rate {
    fn add(&mut self, count: u64, seconds: f64, time_constant: f64) {
        let decay = time_constant / (time_constant + seconds);
        self.count = self.count * decay + count as f64;
        self.seconds = self.seconds * decay + seconds;
    }

    fn per_second(&self) -> f64 {
        self.count / self.seconds.max(1e-3)
    }
}

/// The largest communicator in use, at whose collectives windows open.
struct Pacing {
    size: u32,
    rate: Rate,
    /// The run's age at its last collective.
    used_s: f64,
}

pub struct Budget {
    per_day: f64,
    schedule: Schedule,
    age_s: f64,
    full_credit: f64,
    credit: f64,
    /// Everything is kept while the credit is above this.
    whole_above: f64,
    starting: bool,
    bytes_per_event: f64,
    recent: Rate,
    usual: Rate,
    /// Bytes that the counters borrow.
    lent: Rate,
    pacing: Option<Pacing>,
}

impl Budget {
    pub fn new(per_day: u64, ranks: u32, schedule: Schedule) -> Self {
        let mut budget = Self {
            per_day: per_day as f64,
            schedule,
            age_s: 0.0,
            full_credit: 0.0,
            credit: 0.0,
            whole_above: 0.0,
            starting: true,
            bytes_per_event: 5.0,
            recent: Rate::default(),
            usual: Rate::default(),
            lent: Rate::default(),
            pacing: None,
        };
        budget.set_ranks(ranks);
        budget
    }

    pub fn set_ranks(&mut self, ranks: u32) {
        let spent = self.full_credit - self.credit;
        self.full_credit = self.per_day.min(MAX_CREDIT).min(JOB_CREDIT / f64::from(ranks));
        self.credit = self.full_credit - spent;
        self.whole_above = self.full_credit / 2.0;
    }

    pub fn has_credit(&self) -> bool {
        self.credit > 0.0
    }

    pub fn charge(&mut self, bytes: usize, events: usize) {
        self.credit -= bytes as f64;
        self.starting &= self.credit > self.whole_above;
        let weight = events as f64 / (events as f64 + 1000.0);
        self.bytes_per_event += weight * (bytes as f64 / events as f64 - self.bytes_per_event);
    }

    pub fn observe(&mut self, interval: Span, workload: &Workload) {
        let seconds = interval.length_ns as f64 / 1e9;
        let age_ns = self.schedule.age_ns(interval.end_ns);
        self.age_s = age_ns as f64 / 1e9;
        let mut refill = self.per_day / DAY_S * seconds;
        self.schedule.counter_budget.borrow(age_ns, |wanted| {
            let lent = wanted.min((refill * MAX_LENT_FRACTION) as u64);
            self.lent.add(lent, seconds, USUAL_S);
            refill -= lent as f64;
            lent
        });
        self.credit = (self.credit + refill).min(self.full_credit.max(self.per_day));
        self.recent.add(workload.events, seconds, RECENT_S);
        self.usual.add(workload.events, seconds, USUAL_S);
        self.update_pacing(&workload.collectives, seconds);
        if !self.starting {
            // A program that is slow enough keeps everything, but a burst must not get far.
            let affordable = self.recent.per_second() * self.bytes_per_event <= self.allowed_rate();
            self.whole_above = if affordable { (self.credit - 8.0 * self.allowed_rate()).max(0.0) } else { f64::MAX };
        }
    }

    fn update_pacing(&mut self, collectives: &BTreeMap<u32, u64>, seconds: f64) {
        self.pacing.take_if(|pacing| self.age_s - pacing.used_s > PACING_MEMORY_S);
        // A rank's collectives with itself alone say nothing of where the others are.
        if let Some((&size, _)) = collectives.last_key_value()
            && size > self.pacing.as_ref().map_or(1, |pacing| pacing.size)
        {
            self.pacing = Some(Pacing { size, rate: Rate::default(), used_s: self.age_s });
        }
        let Some(pacing) = &mut self.pacing else { return };
        let calls = collectives.get(&pacing.size).copied();
        pacing.rate.add(calls.unwrap_or(0), seconds, RECENT_S);
        if calls.is_some() {
            pacing.used_s = self.age_s;
        }
    }

    fn refill_rate(&self) -> f64 {
        self.per_day / DAY_S - self.lent.per_second()
    }

    /// Bytes per second.
    fn allowed_rate(&self) -> f64 {
        let spare = self.credit - self.full_credit / 4.0;
        let ordinary = if spare > 0.0 {
            self.refill_rate() + spare / (4.0 * self.age_s.max(30.0))
        } else {
            self.refill_rate() / 2.0
        };
        let slowed = self.recent.per_second() < self.usual.per_second() * 2.0 / 3.0;
        if slowed { ordinary.max(self.credit.min(self.full_credit / 4.0) / 1000.0) } else { ordinary }
    }

    pub fn spending(&self) -> Spending {
        if self.credit > self.whole_above {
            return Spending::Plan(Plan::Everything);
        }
        // Until the first interval has been observed, there is no rate to plan by.
        if !self.has_credit() || self.recent.seconds == 0.0 {
            return Spending::Plan(Plan::Nothing);
        }
        let seconds_per_window = |events: f64| {
            (events.min(WINDOW_EVENTS.into()) * self.bytes_per_event + WINDOW_OVERHEAD_BYTES) / self.allowed_rate()
        };
        let power_of_two = |value: f64| (value.clamp(1.0, 1e15) as u64).next_power_of_two();
        match &self.pacing {
            Some(Pacing { size, rate, .. }) => {
                let collectives = rate.per_second().max(1e-6);
                let events = (WINDOW_COLLECTIVES + 1) as f64 * self.recent.per_second() / collectives;
                let stride = power_of_two(collectives * seconds_per_window(events));
                Spending::Plan(Plan::AtCollectives { size: *size, stride })
            }
            None => Spending::EveryNs(power_of_two(seconds_per_window(f64::MAX).min(1e6)) * 1_000_000_000),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES_PER_EVENT: u64 = 4;

    /// Plays a program with ten events per collective, and returns the bytes spent in each second.
    fn play(seconds: u64, events_in: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut budget = Budget::new(16_000_000, 4, Schedule::new(0, None));
        let mut sequence = 0;
        let second = |second: u64| {
            let events = events_in(second);
            let mut spent = 0;
            // Frames are sealed, and the plan renewed, every 10,000 events.
            for chunk in (0..events).step_by(10_000).map(|done| (events - done).min(10_000)) {
                let kept = match budget.spending() {
                    Spending::Plan(Plan::Everything) => chunk,
                    Spending::Plan(Plan::AtCollectives { stride, .. }) => {
                        (((sequence + chunk / 10) / stride - sequence / stride) * 330).min(chunk)
                    }
                    _ => 0,
                };
                sequence += chunk / 10;
                if kept > 0 {
                    budget.charge((kept * BYTES_PER_EVENT) as usize, kept as usize);
                    spent += kept * BYTES_PER_EVENT;
                }
            }
            let workload = Workload { events, collectives: BTreeMap::from([(4, events / 10)]) };
            budget.observe(Span::between(second * 1_000_000_000, (second + 1) * 1_000_000_000), &workload);
            spent
        };
        (0..seconds).map(second).collect()
    }

    #[test]
    fn a_short_run_and_a_slow_one_are_kept_whole() {
        assert!(play(60, |_| 10_000).iter().all(|&spent| spent == 40_000));
        assert!(play(200_000, |_| 30).iter().all(|&spent| spent == 120));
    }

    #[test]
    fn two_busy_days_stay_in_budget_and_every_hour_has_windows() {
        let spent = play(2 * 86_400, |_| 20_000);
        assert!(spent.iter().sum::<u64>() <= 14_000_000 + 2 * 16_000_000);
        assert!(spent.chunks(3600).all(|hour| hour.iter().sum::<u64>() > 200_000));
    }

    #[test]
    fn a_slowdown_draws_on_the_reserve() {
        let spent = play(86_400 + 120, |second| if second < 86_400 { 20_000 } else { 5_000 });
        let (before, after) = spent[86_400 - 120..].split_at(120);
        assert!(after.iter().sum::<u64>() > 5 * before.iter().sum::<u64>());
    }

    #[test]
    fn what_counters_overdraw_comes_out_of_detail() {
        let schedule = Schedule::new(0, None);
        let mut budget = Budget::new(16_000_000, 4, schedule.clone());
        let mut written = 0;
        for second in 0..86_400 {
            schedule.counter_budget.charge(300);
            budget.observe(Span::between(second * 1_000_000_000, (second + 1) * 1_000_000_000), &Workload::default());
            let detail = budget.credit as usize;
            budget.charge(detail, 1000);
            written += 300 + detail;
        }
        assert!((47_500_000..=48_000_000).contains(&written), "{written}");
    }

    #[test]
    fn without_collectives_windows_follow_the_wall_clock() {
        let mut budget = Budget::new(16_000_000, 4, Schedule::new(0, None));
        budget.charge(9_000_000, 2_000_000);
        budget.observe(Span::between(0, 1_000_000_000), &Workload { events: 2_000_000, ..Workload::default() });
        assert_eq!(budget.spending(), Spending::EveryNs(1_000_000_000));
    }
}
