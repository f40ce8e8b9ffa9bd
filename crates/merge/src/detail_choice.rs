//! Chooses which of the kept calls to merge. A long run's first report needs only a sample of them, taken at the same
//! times on all ranks.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use perfmpi_units::parse_time;
use perfmpi_units::seconds;
use serde::{Deserialize, Serialize};

use crate::detail_index::{Overlap, TimeRanges};
use crate::job::Process;

/// What `auto` merges, decompressed: about a hundred million calls.
const AUTO_BYTES: f64 = 8e8;

/// The run is cut into so many strata, and a slice is taken from the start of each.
const STRATA: usize = 256;
const BINS_PER_STRATUM: usize = 64;

/// What a rank did last is always merged, since it may have hung or died.
const LAST_NS: i64 = 10_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DetailChoice {
    /// Everything, unless there is much and the job was not asked to keep every call.
    #[default]
    Auto,
    All,
    Off,
    /// Everything from one time to another.
    Between(i64, i64),
    /// The same with the calls just outside, which show that none is missing at the edges.
    Around(i64, i64),
}

impl FromStr for DetailChoice {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let Some((from, to)) = typed.split_once("..") else {
            return match typed.trim().to_lowercase().as_str() {
                "auto" => Ok(Self::Auto),
                "all" => Ok(Self::All),
                "off" | "none" => Ok(Self::Off),
                _ => Err("expected auto, all, off, or two times such as 2h..2h30m".into()),
            };
        };
        if to.starts_with('.') {
            return Err("expected two dots between the times, as in 2h..2h30m".into());
        }
        let time = |text: &str, open_end| if text.trim().is_empty() { Ok(open_end) } else { parse_time(text) };
        let from = time(from, i64::MIN)?;
        let to = time(to, i64::MAX)?;
        if from < to { Ok(Self::Between(from, to)) } else { Err("the first time must come before the second".into()) }
    }
}

/// Refuses a range that would replace a dataset by one without calls.
pub fn check(choice: DetailChoice, processes: &[Process], zero_ns: i64) -> Result<()> {
    let length_ns = processes.iter().map(Process::end_ns).max().map_or(0, |end_ns| end_ns.saturating_sub(zero_ns));
    ensure!(
        !matches!(choice, DetailChoice::Between(from, _) | DetailChoice::Around(from, _) if from > length_ns),
        "the range of --detail begins after the run, which lasts {}",
        seconds(length_ns as f64 / 1e9)
    );
    Ok(())
}

/// Narrows each process's detail. `zero_ns` is time 0 on the clocks as they stand. Returns a warning if any is left out.
pub fn apply(choice: DetailChoice, processes: &mut [Process], zero_ns: i64) -> Option<String> {
    let spans = || {
        processes.iter().flat_map(|Process { clock, detail, .. }| {
            detail.runs.iter().map(|run| (clock.at(run.start_ns), clock.at(run.end_ns), run.raw_bytes as f64))
        })
    };
    let keeps_all = |process: &Process| process.identity.facts.contains(&("detail".into(), "all".into()));
    let (slices, merged) = match choice {
        DetailChoice::All => return None,
        DetailChoice::Auto if processes.iter().all(keeps_all) => return None,
        DetailChoice::Auto => {
            let (mut slices, share) = sample(spans, AUTO_BYTES)?;
            let last_ns = |process: &Process| process.detail.runs.iter().map(|run| process.clock.at(run.end_ns)).max();
            slices.extend(processes.iter().filter_map(last_ns).map(|last_ns| (last_ns - LAST_NS, last_ns)));
            (slices, format!("about {:.0} %, from all through the run, were merged", (100.0 * share).max(1.0)))
        }
        DetailChoice::Off => (Vec::new(), "none were merged".into()),
        DetailChoice::Between(from, to) | DetailChoice::Around(from, to) => {
            let end = |ns: i64| if ns == i64::MAX { "the end".into() } else { seconds(ns.max(0) as f64 / 1e9) };
            let merged = format!("only a range was merged, from {} to {}", end(from), end(to));
            (vec![(zero_ns.saturating_add(from), zero_ns.saturating_add(to))], merged)
        }
    };
    let slices = Arc::new(TimeRanges::new(slices));
    spans().find(|&(start_ns, end_ns, _)| slices.overlap(start_ns, end_ns) != Overlap::Whole)?;
    for process in processes {
        let own = matches!(choice, DetailChoice::Around(..)).then(|| Arc::new(widened(slices.0[0], process)));
        process.detail.narrow(own.as_ref().unwrap_or(&slices), &process.clock);
    }
    Some(format!(
        "Of the single calls in the recording, {merged}; the totals are whole. For more, run perfmerge with --detail all, \
         or with a range such as --detail 2h..2h30m."
    ))
}

fn widened((from_ns, to_ns): (i64, i64), Process { clock, detail, .. }: &Process) -> TimeRanges {
    let before = detail.runs.iter().map(|run| clock.at(run.start_ns)).filter(|&start_ns| start_ns < from_ns).max();
    let after = detail.runs.iter().map(|run| clock.at(run.end_ns)).filter(|&end_ns| end_ns > to_ns).min();
    TimeRanges(vec![(before.unwrap_or(from_ns), after.unwrap_or(to_ns))])
}

/// Ranges that hold about `max_bytes` of these spans, as evenly over time as the spans allow, and the share of all
/// bytes that this is. `None` if there are no more than that.
fn sample<I: Iterator<Item = (i64, i64, f64)>>(
    spans: impl Fn() -> I,
    max_bytes: f64,
) -> Option<(Vec<(i64, i64)>, f64)> {
    let share = Some(max_bytes / spans().map(|span| span.2).sum::<f64>()).filter(|&share| share < 1.0)?;
    let first_ns = spans().map(|span| span.0).min()?;
    let last_ns = spans().map(|span| span.1).max()?;
    let mut bins = vec![0.0; STRATA * BINS_PER_STRATUM];
    let bin_ns = (last_ns - first_ns).max(0) / bins.len() as i64 + 1;
    for (start_ns, end_ns, bytes) in spans() {
        let bin = |at_ns: i64| ((at_ns.clamp(first_ns, last_ns.max(first_ns)) - first_ns) / bin_ns) as usize;
        let touched = &mut bins[bin(start_ns)..=bin(end_ns.max(start_ns))];
        let each = bytes / touched.len() as f64;
        for bin in touched.iter_mut() {
            *bin += each;
        }
    }
    // What a thin stratum leaves of its share goes to the fuller ones.
    let mut strata: Vec<(usize, &[f64])> = bins.chunks(BINS_PER_STRATUM).enumerate().collect();
    strata.sort_by(|a, b| a.1.iter().sum::<f64>().total_cmp(&b.1.iter().sum()));
    let mut bytes_left = max_bytes;
    let slice = |(done, (stratum, bins)): (usize, (usize, &[f64]))| {
        let mut allowed = bytes_left / (STRATA - done) as f64;
        let mut taken_bins = 0.0;
        for &bytes in bins {
            let taken = bytes.min(allowed);
            allowed -= taken;
            bytes_left -= taken;
            taken_bins += if taken < bytes { taken / bytes } else { 1.0 };
            if taken < bytes {
                break;
            }
        }
        let start_ns = first_ns + (stratum * BINS_PER_STRATUM) as i64 * bin_ns;
        (start_ns, start_ns + (taken_bins * bin_ns as f64) as i64)
    };
    Some((strata.into_iter().enumerate().map(slice).collect(), share))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: i64 = 1_000_000_000;

    /// A day in which the first three minutes are kept whole and the rest in windows.
    fn day() -> impl Iterator<Item = (i64, i64, f64)> {
        (0..86_400).map(|s| (s * SECOND, (s + 1) * SECOND - 1, if s < 180 { 2e7 } else { 8e4 }))
    }

    #[test]
    fn a_sample_has_the_size_asked_for_and_comes_from_every_hour() {
        let slices = TimeRanges::new(sample(day, 2e9).unwrap().0);
        let taken = |(start, end, bytes): (i64, i64, f64)| {
            let inside: i64 = slices.0.iter().map(|&(from, to)| (end.min(to) - start.max(from)).max(0)).sum();
            bytes * inside as f64 / SECOND as f64
        };
        let taken: Vec<f64> = day().map(taken).collect();
        assert!((1.95e9..2.05e9).contains(&taken.iter().sum::<f64>()));
        assert!(taken.chunks(3600).all(|hour| (7e7..1e8).contains(&hour.iter().sum::<f64>())));
    }

    #[test]
    fn thin_strata_are_taken_whole_and_a_small_run_is_not_sampled() {
        let slices = TimeRanges::new(sample(day, 8e9).unwrap().0);
        assert_eq!(slices.0.len(), 2);
        assert_eq!(slices.overlap(400 * SECOND, 86_399 * SECOND), Overlap::Whole);
        assert_eq!(slices.overlap(0, 180 * SECOND), Overlap::Part);
        assert_eq!(slices.overlap(100 * SECOND, 180 * SECOND), Overlap::None);
        assert_eq!(sample(day, 11e9), None);
    }

    #[test]
    fn a_choice_is_read_as_people_type_it() {
        assert_eq!(" ALL\r".parse(), Ok(DetailChoice::All));
        assert_eq!("1m .. 1h 30m".parse(), Ok(DetailChoice::Between(60 * SECOND, 5400 * SECOND)));
        assert_eq!("1.5..".parse(), Ok(DetailChoice::Between(3 * SECOND / 2, i64::MAX)));
        for typed in ["", "some", "2h..1h", "1-2", "0...5", "1..2..3"] {
            assert!(typed.parse::<DetailChoice>().is_err(), "{typed:?}");
        }
    }
}
