//! Puts all hosts on one clock: that of the first process.
//!
//! Collectives give a first `estimate` of each host's offset through the run. It is then moved as little as it takes for
//! every message, and the data of every collective, to arrive after it was sent (`fit`). What both leave open is the `error`.

mod collectives;
mod constraints;
mod error;
mod estimate;
mod fit;
mod from_detail;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use self::constraints::Constraints;
use self::estimate::Estimate;
use crate::clock::Clock;
use crate::job::Process;
use crate::survey::Survey;
use crate::workers::Workers;

/// The job's clocks while they are being worked out.
#[derive(Default)]
pub struct Alignment {
    clocks: Vec<Arc<Clock>>,
    /// The first and last time that each has recorded.
    lives: Vec<(u64, u64)>,
    has_sync_points: Vec<bool>,
    by_sync_points: Constraints,
}

/// Those of the surveys that are on one clock.
struct Host<'a> {
    first_survey: &'a Survey,
    life: (u64, u64),
}

/// Returns also the number of each survey's host. Hosts are never taken to share a clock, since cloned machines share
/// a boot id.
fn group_by_host<'a>(surveys: &[&'a Survey]) -> (Vec<Host<'a>>, Vec<usize>) {
    let mut numbers = BTreeMap::new();
    let mut hosts: Vec<Host> = Vec::new();
    let mut host_of_survey = Vec::new();
    for &survey in surveys {
        let number = *numbers.entry((&survey.identity.clock_id, &survey.identity.host)).or_insert(hosts.len());
        let life = (survey.identity.start_ns, survey.last_ns);
        match hosts.get_mut(number) {
            Some(host) => host.life = (host.life.0.min(life.0), host.life.1.max(life.1)),
            None => hosts.push(Host { first_survey: survey, life }),
        }
        host_of_survey.push(number);
    }
    (hosts, host_of_survey)
}

impl Alignment {
    /// Returns also each survey's clock.
    pub fn estimate(surveys: &[&Survey], workers: &Workers) -> Result<(Self, Vec<Arc<Clock>>)> {
        let (hosts, host_of_survey) = group_by_host(surveys);
        let reference = surveys[0];
        let known = if hosts.len() > 1 { estimate::sync_points(reference)? } else { Default::default() };
        let estimate_host = |number: usize| {
            let Host { first_survey, life } = hosts[number];
            let estimate =
                if number == 0 { Estimate::none() } else { Estimate::between(reference, &known, first_survey)? };
            let mut constraints = Constraints::default();
            for (on_reference, local) in &estimate.collectives {
                constraints.add((0, on_reference.start_ns()), (number, local.end_ns));
                constraints.add((number, local.start_ns()), (0, on_reference.end_ns));
            }
            let clock = Clock::covering(number, life, |local_ns| estimate.offset_at(local_ns));
            Ok((clock, constraints, estimate.has_sync_points))
        };
        let mut alignment = Self { lives: hosts.iter().map(|host| host.life).collect(), ..Self::default() };
        for (clock, constraints, has_sync_points) in workers.map(hosts.len(), estimate_host)? {
            alignment.clocks.push(Arc::new(clock));
            alignment.by_sync_points.append(constraints);
            alignment.has_sync_points.push(has_sync_points);
        }
        let clocks = host_of_survey.iter().map(|&number| Arc::clone(&alignment.clocks[number])).collect();
        Ok((alignment, clocks))
    }

    /// Gives each process its final clock, on which time 0 is the first return from `MPI_Init`.
    pub fn finish(self, processes: &mut [Process], workers: &Workers) -> Result<()> {
        let mut clocks: Vec<Clock> = self.clocks.iter().map(|clock| Clock::clone(clock)).collect();
        if clocks.len() > 1 {
            self.refine(&mut clocks, processes, workers)?;
        }
        let earliest = |time: fn(&Process) -> Option<u64>| {
            processes.iter().filter_map(|process| Some(clocks[process.clock.number].at(time(process)?))).min()
        };
        let zero = earliest(|process| process.joined_local_ns).or(earliest(|process| Some(process.identity.start_ns)));
        for offset in clocks.iter_mut().flat_map(|clock| &mut clock.offsets) {
            *offset = offset.wrapping_sub(zero.unwrap_or_default());
        }
        let clocks: Vec<Arc<Clock>> = clocks.into_iter().map(Arc::new).collect();
        for process in processes {
            process.clock = Arc::clone(&clocks[process.clock.number]);
        }
        Ok(())
    }

    /// Fits the clocks to the single calls, and bounds their errors.
    fn refine(self, clocks: &mut [Clock], processes: &[Process], workers: &Workers) -> Result<()> {
        let (constraints, samples) = from_detail::read(processes, workers)?;
        // Nonblocking collectives leave no sync point of their end.
        for number in (1..clocks.len()).filter(|&number| !self.has_sync_points[number]) {
            let own = samples.range((number, 0)..(number + 1, 0)).flat_map(|(_, pairs)| pairs.iter().copied());
            if let Some(estimate) = Estimate::from_collectives(own.collect()) {
                clocks[number] = Clock::covering(number, self.lives[number], |local_ns| estimate.offset_at(local_ns));
            }
        }
        let mut constraints = constraints.into_tightest();
        fit::satisfy(clocks, &constraints);
        constraints.extend(self.by_sync_points.into_tightest());
        error::bound(clocks, &self.lives, &constraints);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// Hosts up to a minute apart, at rates up to 80 ppm off that also wander with the temperature.
    fn local(host: usize, true_ns: u64) -> u64 {
        let t = true_ns as f64;
        let host = host as f64;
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
        let messages: Vec<_> = messages.map(ends).collect();
        let mut constraints = Constraints::default();
        for &(sent, received) in &messages {
            constraints.add(sent, received);
        }
        let constraints = constraints.into_tightest();
        fit::satisfy(&mut clocks, &constraints);
        error::bound(&mut clocks, &lives, &constraints);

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
}
