//! Puts all hosts on one clock.
//!
//! Ranks on one host share theirs. Between hosts, a synchronising collective bounds the offset: no member can leave
//! it before every other has entered. The recorded landmarks give such bounds all through the run, so drift is followed.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_format::frame::Kind;
use perfmpi_format::records::{Record, Span};

use crate::survey::Survey;

/// One offset is estimated for each stretch of this length.
const STRETCH_NS: u64 = 5_000_000_000;

const SYNCHRONISING: [&str; 4] = ["MPI_Barrier", "MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall"];

/// Translates one host's times.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    /// Local times, and what to add at each. Between them the offset is interpolated.
    offsets: Vec<(u64, i64)>,
    pub error_ns: Option<i64>,
}

impl Clock {
    pub fn reference() -> Self {
        Self { offsets: vec![(0, 0)], error_ns: Some(0) }
    }

    /// Makes `zero` time 0.
    pub fn start_at(&mut self, zero: i64) {
        self.offsets.iter_mut().for_each(|(_, offset)| *offset -= zero);
    }

    #[inline]
    pub fn at(&self, local_ns: u64) -> i64 {
        let next = self.offsets.partition_point(|&(at, _)| at <= local_ns);
        let (from, before) = self.offsets[next.saturating_sub(1)];
        let drift = match self.offsets.get(next) {
            Some(&(to, after)) if next > 0 => (after - before) as f64 * (local_ns - from) as f64 / (to - from) as f64,
            _ => 0.0,
        };
        (local_ns as i64).wrapping_add(before + drift as i64)
    }

    pub fn span(&self, span: Span) -> (i64, i64) {
        (self.at(span.start_ns()), self.at(span.end_ns))
    }

    /// The clock of `other`'s host, against that of `reference`, whose [`landmarks`] are given.
    pub fn between(reference: &Survey, known: &Landmarks, other: &Survey) -> Result<Self> {
        let same_world = reference.identity.world == other.identity.world;
        let shared = landmarks(other)?
            .into_iter()
            .filter(|_| same_world)
            .filter_map(|(key, span)| Some((*known.get(&key)?, span)));
        let wall_clock = |survey: &Survey| survey.identity.start_unix_ns.wrapping_sub(survey.identity.start_ns) as i64;
        let by_wall_clocks = wall_clock(other).wrapping_sub(wall_clock(reference));
        let init =
            reference.world.zip(other.world).filter(|_| same_world).map(|(ours, theirs)| (ours.init, theirs.init));
        Ok(Self::from_collectives(shared.collect()).unwrap_or_else(|| Self::from_start(by_wall_clocks, init)))
    }

    /// Each pair is one collective, on the reference clock and on this one.
    fn from_collectives(mut pairs: Vec<(Span, Span)>) -> Option<Self> {
        pairs.sort_by_key(|(_, local)| local.end_ns);
        let mut clock = Self { offsets: Vec::new(), error_ns: None };
        for stretch in pairs.chunk_by(|(_, a), (_, b)| a.end_ns / STRETCH_NS == b.end_ns / STRETCH_NS) {
            let lowest = stretch.iter().map(|&pair| bounds(pair).0).max()?;
            let highest = stretch.iter().map(|&pair| bounds(pair).1).min()?;
            // Members leave at nearly the same moment, however long each has waited.
            let mut exits: Vec<i64> =
                stretch.iter().map(|(reference, local)| difference(reference.end_ns, local.end_ns)).collect();
            exits.sort_unstable();
            // Drift within the stretch can make the bounds cross.
            let offset = if lowest <= highest {
                exits[exits.len() / 2].clamp(lowest, highest)
            } else {
                lowest.midpoint(highest)
            };
            clock.error_ns = clock.error_ns.max(Some(distance(offset, (lowest, highest))));
            clock.offsets.push((stretch[stretch.len() / 2].1.end_ns, offset));
        }
        clock.error_ns.is_some().then_some(clock)
    }

    /// Without collectives: the wall clocks, unless `MPI_Init`, which all ranks leave together, proves them wrong.
    fn from_start(by_wall_clocks: i64, init: Option<(Span, Span)>) -> Self {
        let refuted = init.filter(|&init| !(bounds(init).0..=bounds(init).1).contains(&by_wall_clocks));
        let offset = refuted.map_or(by_wall_clocks, |(reference, local)| difference(reference.end_ns, local.end_ns));
        Self { offsets: vec![(0, offset)], error_ns: init.map(|init| distance(offset, bounds(init))) }
    }
}

fn difference(a: u64, b: u64) -> i64 {
    a.wrapping_sub(b) as i64
}

fn bounds((reference, local): (Span, Span)) -> (i64, i64) {
    (difference(reference.start_ns(), local.end_ns), difference(reference.end_ns, local.start_ns()))
}

fn distance(offset: i64, (lowest, highest): (i64, i64)) -> i64 {
    (offset - lowest).abs().max((highest - offset).abs())
}

/// Synchronising collectives, by communicator key and sequence number.
pub type Landmarks = BTreeMap<(u64, u64), Span>;

pub fn landmarks(survey: &Survey) -> Result<Landmarks> {
    let (mut found, definitions) = (Landmarks::new(), &survey.definitions);
    survey.file.records(&[Kind::Counters], |record| {
        let Record::Interval(interval) = record else { return Ok(()) };
        found.extend(interval.landmarks.iter().filter_map(|mark| {
            definitions.functions.get(&mark.function).filter(|function| SYNCHRONISING.contains(&function.name.0))?;
            let span = Span { end_ns: interval.span.end_ns.checked_sub(mark.ago_ns)?, length_ns: mark.length_ns };
            Some(((definitions.communicators.get(&mark.communicator)?.key, mark.sequence), span))
        }));
        Ok(())
    })?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn offset_and_drift_are_followed_while_one_side_always_waits() {
        // The other host is 7 s ahead and runs 50 ppm fast. It waits 10 ms in each collective, which takes 20 µs.
        let local = |true_ns: u64| true_ns + 7 * SECOND + true_ns / 20_000;
        let collective =
            |end: u64| (Span::between(end - 20_000, end), Span::between(local(end - 10_000_000), local(end)));
        let clock = Clock::from_collectives((1..3600).map(|second| collective(second * SECOND)).collect()).unwrap();
        for true_ns in (0..3600).map(|second| second * SECOND + 123_456) {
            let error = (clock.at(local(true_ns)) - true_ns as i64).abs();
            assert!(error <= 200_000 && error <= clock.error_ns.unwrap(), "{error} ns at {true_ns}");
        }
    }

    #[test]
    fn wall_clocks_are_believed_unless_init_refutes_them() {
        let init = Some((Span::between(100, 200), Span::between(1120, 1205)));
        assert_eq!(Clock::from_start(-1000, init).at(1205), 205);
        assert_eq!(Clock::from_start(5000, init).at(1205), 200);
        assert_eq!(Clock::from_start(5000, None).error_ns, None);
    }
}
