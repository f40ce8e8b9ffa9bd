//! Puts all hosts on one clock: that of the first process.
//!
//! Collectives give a first `guess` of each host's offset through the run. It is then moved as little as it takes for
//! every message, and the data of every collective, to arrive after it was sent (`fit`). What both leave open is the `error`.

mod collectives;
mod error;
mod fit;
mod guess;
mod orders;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use perfmpi_format::records::Span;
use serde::{Deserialize, Serialize};

use self::guess::Guess;
use self::orders::Orders;
use crate::crew::Crew;
use crate::job::Process;
use crate::survey::Survey;

/// Within a stretch of 2^32 ns, about four seconds, a clock's rate is taken to be steady.
const STRETCH_BITS: u32 = 32;

/// Past 13 days, a clock's stretches are made longer rather than more.
const MOST_STRETCHES: u64 = 1 << 18;

/// 36 years. Times stay within it whatever a file says, so that no difference of two overflows.
const FARTHEST_NS: i64 = 1 << 60;

/// Translates one host's times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The reference is number 0.
    pub number: usize,
    stretch_bits: u32,
    first_stretch: u64,
    /// What to add at the start of each stretch and the end of the last. Between them it is interpolated.
    offsets: Vec<i64>,
    pub error_ns: Option<i64>,
}

impl Clock {
    fn covering(number: usize, (from_ns, to_ns): (u64, u64), offset_at: impl Fn(u64) -> i64) -> Self {
        let fits = |bits: &u32| (to_ns >> bits).saturating_sub(from_ns >> bits) < MOST_STRETCHES;
        let stretch_bits = (STRETCH_BITS..u64::BITS).find(fits).unwrap_or(STRETCH_BITS);
        let knots = from_ns >> stretch_bits..=(to_ns.max(from_ns) >> stretch_bits) + 1;
        let offsets = knots.map(|knot| offset_at(knot.saturating_mul(1 << stretch_bits))).collect();
        Self { number, stretch_bits, first_stretch: from_ns >> stretch_bits, offsets, error_ns: Some(0) }
    }

    /// The stretch that a time lies in, and how many nanoseconds into it.
    #[inline]
    fn stretch_of(&self, local_ns: u64) -> (usize, u64) {
        let (length, last) = (1u64 << self.stretch_bits, self.offsets.len() - 2);
        match (local_ns >> self.stretch_bits).checked_sub(self.first_stretch) {
            None => (0, 0),
            Some(stretch) if stretch > last as u64 => (last, length),
            Some(stretch) => (stretch as usize, local_ns & (length - 1)),
        }
    }

    /// The same, as a share of the stretch.
    fn place(&self, local_ns: u64) -> (usize, f64) {
        let (stretch, into_ns) = self.stretch_of(local_ns);
        (stretch, into_ns as f64 / (1u64 << self.stretch_bits) as f64)
    }

    #[inline]
    pub fn at(&self, local_ns: u64) -> i64 {
        let (stretch, into_ns) = self.stretch_of(local_ns);
        let (before, after) = (self.offsets[stretch], self.offsets[stretch + 1]);
        let drift = (i128::from(after.wrapping_sub(before)) * i128::from(into_ns)) >> (self.stretch_bits % u64::BITS);
        (local_ns as i64).wrapping_add(before).wrapping_add(drift as i64).clamp(-FARTHEST_NS, FARTHEST_NS)
    }

    pub fn span(&self, span: Span) -> (i64, i64) {
        (self.at(span.start_ns()), self.at(span.end_ns))
    }
}

/// The job's clocks while they are being worked out.
pub struct Alignment {
    clocks: Vec<Arc<Clock>>,
    /// The first and last time that each has recorded.
    lives: Vec<(u64, u64)>,
    has_landmarks: Vec<bool>,
    by_landmarks: Orders,
}

impl Alignment {
    /// Returns also each survey's clock. Hosts are never taken to share one, since cloned machines share a boot id.
    pub fn guess(surveys: &[&Survey], crew: &Crew) -> Result<(Self, Vec<Arc<Clock>>)> {
        let (mut numbers, mut hosts) = (BTreeMap::new(), Vec::<(&Survey, (u64, u64))>::new());
        let number_of = surveys.iter().map(|&survey| {
            let number = *numbers.entry((&survey.identity.clock_id, &survey.identity.host)).or_insert(hosts.len());
            let (from_ns, to_ns) = (survey.identity.start_ns, survey.last_ns);
            match hosts.get_mut(number) {
                Some((_, life)) => *life = (life.0.min(from_ns), life.1.max(to_ns)),
                None => hosts.push((survey, (from_ns, to_ns))),
            }
            number
        });
        let number_of: Vec<usize> = number_of.collect();

        let reference = surveys[0];
        let known = if hosts.len() > 1 { guess::landmarks(reference)? } else { Default::default() };
        let guess_host = |number: usize| {
            let (survey, life) = hosts[number];
            let guess = if number == 0 { Guess::none() } else { Guess::between(reference, &known, survey)? };
            let mut orders = Orders::default();
            for (on_reference, local) in &guess.collectives {
                orders.add((0, on_reference.start_ns()), (number, local.end_ns));
                orders.add((number, local.start_ns()), (0, on_reference.end_ns));
            }
            Ok((Clock::covering(number, life, |local_ns| guess.offset_at(local_ns)), orders, guess.has_landmarks))
        };
        let guesses = crew.map_then(hosts.len(), guess_host, |_, guess| Ok((Arc::new(guess.0), guess.1, guess.2)))?;
        let (clocks, orders, has_landmarks): (Vec<_>, Vec<_>, _) = guesses.into_iter().collect();
        let own = number_of.iter().map(|&number| Arc::clone(&clocks[number])).collect();
        let lives = hosts.iter().map(|&(_, life)| life).collect();
        Ok((Self { clocks, lives, has_landmarks, by_landmarks: orders.into_iter().collect() }, own))
    }

    /// Gives each process its final clock, on which time 0 is the first return from `MPI_Init`.
    pub fn settle(self, processes: &mut [Process], crew: &Crew) -> Result<()> {
        let mut clocks: Vec<Clock> = self.clocks.iter().map(|clock| Clock::clone(clock)).collect();
        if clocks.len() > 1 {
            let (orders, samples) = Orders::of_detail(processes, crew)?;
            // Nonblocking collectives leave no landmark of their end.
            for number in (1..clocks.len()).filter(|&number| !self.has_landmarks[number]) {
                let own = samples.range((number, 0)..(number + 1, 0)).flat_map(|(_, pairs)| pairs.iter().copied());
                if let Some(guess) = Guess::from_collectives(own.collect()) {
                    clocks[number] = Clock::covering(number, self.lives[number], |local_ns| guess.offset_at(local_ns));
                }
            }
            let mut orders = orders.into_tightest();
            fit::satisfy(&mut clocks, &orders);
            orders.extend(self.by_landmarks.into_tightest());
            error::bound(&mut clocks, &self.lives, &orders);
        }
        let earliest = |time: fn(&Process) -> Option<u64>| {
            processes.iter().filter_map(|process| Some(clocks[process.clock.number].at(time(process)?))).min()
        };
        let zero = earliest(|process| process.joined_local_ns).or(earliest(|process| Some(process.identity.start_ns)));
        for offset in clocks.iter_mut().flat_map(|clock| &mut clock.offsets) {
            *offset = offset.wrapping_sub(zero.unwrap_or_default());
        }
        let clocks: Vec<Arc<Clock>> = clocks.into_iter().map(Arc::new).collect();
        processes.iter_mut().for_each(|process| process.clock = Arc::clone(&clocks[process.clock.number]));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// Hosts up to a minute apart, at rates up to 80 ppm off that also wander with the temperature.
    fn local(host: usize, true_ns: u64) -> u64 {
        let (t, host) = (true_ns as f64, host as f64);
        let wander_ns = 20_000.0 * (t / 2e11 + host).sin() * host.min(1.0);
        (1e12 + t + 6e10 * (7.0 * host).sin() + t * 80e-6 * (3.0 * host).sin() + wander_ns) as u64
    }

    /// Fits clocks that start out wrong to these messages, which take 1 to 3 µs. Returns the worst stated and true error.
    fn errors(hosts: usize, seconds: u64, messages: impl Iterator<Item = (usize, usize, u64)>) -> (Option<i64>, i64) {
        let lives: Vec<_> = (0..hosts).map(|host| (local(host, 0), local(host, seconds * SECOND))).collect();
        let at_start = |host: usize| local(0, 0) as i64 - local(host, 0) as i64 + 3_000_000 * (host % 3) as i64;
        let mut clocks: Vec<_> =
            (0..hosts).map(|host| Clock::covering(host, lives[host], |_| at_start(host))).collect();
        let ends = |(from, to, at_ns)| ((from, local(from, at_ns)), (to, local(to, at_ns + 1000 + at_ns % 1999)));
        let (messages, mut orders): (Vec<_>, _) = (messages.map(ends).collect(), Orders::default());
        messages.iter().for_each(|&(sent, received)| orders.add(sent, received));
        let orders = orders.into_tightest();
        fit::satisfy(&mut clocks, &orders);
        error::bound(&mut clocks, &lives, &orders);

        let at = |(host, local_ns): (usize, u64)| clocks[host].at(local_ns);
        assert_eq!(messages.iter().filter(|&&(sent, received)| at(received) < at(sent)).count(), 0);
        let worst = |host| {
            (0..=seconds).map(|s| at((host, local(host, s * SECOND))) - local(0, s * SECOND) as i64).map(i64::abs).max()
        };
        let worst: Vec<i64> = (0..hosts).filter_map(worst).collect();
        assert!(clocks.iter().zip(&worst).all(|(clock, &worst)| clock.error_ns.is_none_or(|stated| worst <= stated)));
        let stated: Option<Vec<i64>> = clocks.iter().map(|clock| clock.error_ns).collect();
        (stated.and_then(|stated| stated.into_iter().max()), worst.into_iter().max().unwrap())
    }

    fn ring(hosts: usize, times: impl Iterator<Item = u64>) -> impl Iterator<Item = (usize, usize, u64)> {
        times.flat_map(move |at_ns| (0..hosts).map(move |host| (host, (host + 1) % hosts, at_ns + 37 * host as u64)))
    }

    #[test]
    fn messages_alone_align_a_ring_of_drifting_hosts() {
        let (stated, actual) = errors(8, 600, ring(8, (0..600 * SECOND).step_by(50_000_017)));
        assert!(actual < 50_000 && stated.unwrap() < 20_000_000, "{actual} {stated:?}");
    }

    #[test]
    fn short_windows_far_apart_do_too() {
        let windows = (0..40).flat_map(|window| (0..200).map(move |at| window * 35 * SECOND + at * 500_009));
        let (stated, actual) = errors(3, 1370, ring(3, windows));
        assert!(actual < 5_000_000 && stated.unwrap() < 20_000_000, "{actual} {stated:?}");
    }

    #[test]
    fn traffic_in_one_direction_is_put_in_order_but_bounds_nothing() {
        let pipeline = ring(4, (0..60 * SECOND).step_by(10_000_019)).filter(|&(_, to, _)| to != 0);
        assert_eq!(errors(4, 60, pipeline).0, None);
    }

    #[test]
    fn times_that_span_centuries_take_no_more_memory() {
        assert!(Clock::covering(0, (0, u64::MAX), |_| 0).offsets.len() as u64 <= MOST_STRETCHES + 1);
    }
}
