//! Totals by the place that calls come from.
//!
//! A site inside a binding serves many lines of the program. Its totals are shared out among them as its samples are.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, Name, tables};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::ids::Bin;
use crate::keyed_series::KeyedSeries;
use crate::places::{Place, Places};
use crate::scope::Scope;
use crate::totals::SiteTotal;

const MAX_SITES: usize = 50;

/// Through the run, the samples are taken in so many parts: enough to show a change, with enough samples in each.
const PARTS: usize = 24;

/// Calls and seconds, by function, site and bin, in that order.
pub type BySite = Vec<((Name, u32, Bin), [f64; 2])>;

/// How the samples of one site fall on the lines behind it: by calls, and by time.
type Behind = BTreeMap<Place, [f64; 2]>;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SiteSeries {
    pub function: Name,
    pub r#where: String,
    pub count: Vec<f32>,
    pub time_s: Vec<f32>,
}

pub struct Sites {
    /// Longest first, like the next.
    pub totals: Vec<SiteTotal>,
    pub series: Vec<SiteSeries>,
}

impl Sites {
    pub fn read(scope: &Scope, places: &Places, by_site: BySite) -> Result<Self> {
        let lines = Lines::read(scope, places)?;
        let mut by_place: BTreeMap<(Name, Option<Place>), [f64; 2]> = BTreeMap::new();
        let mut by_bin = KeyedSeries::new(&scope.axis);
        for ((function, site, bin), [count, time_s]) in by_site {
            for (place, [of_count, of_time]) in lines.shares(function, site, None) {
                let total = by_place.entry((function, place)).or_default();
                *total = [total[0] + count * of_count, total[1] + time_s * of_time];
            }
            for (place, [of_count, of_time]) in lines.shares(function, site, Some(part_of(scope, bin))) {
                by_bin.add((function, place), scope.axis.bin(bin), [count * of_count, time_s * of_time]);
            }
        }
        let name = |place: Option<Place>| place.map_or("unknown".into(), |place| place.to_string());
        let mut longest: Vec<_> = by_place.into_iter().collect();
        longest.sort_by(|a, b| b.1[1].total_cmp(&a.1[1]));
        longest.truncate(MAX_SITES);
        let mut by_bin: BTreeMap<_, _> = by_bin.series().collect();
        let series = longest.iter().filter_map(|(key, _)| {
            let [count, time_s] = by_bin.remove(key)?;
            Some(SiteSeries { function: key.0, r#where: name(key.1), count, time_s })
        });
        let total = |&((function, place), [count, time_s]): &((Name, Option<Place>), [f64; 2])| SiteTotal {
            function,
            r#where: name(place),
            count: (count.round() as u64).max(1),
            time_s,
        };
        Ok(Self { series: series.collect(), totals: longest.iter().map(total).collect() })
    }
}

fn part_of(scope: &Scope, bin: Bin) -> usize {
    bin.index() * PARTS / scope.axis.bins
}

/// The lines behind each site.
pub struct Lines<'a> {
    places: &'a Places,
    /// By function, site and part of the run, or none for all of it.
    behind: BTreeMap<(Name, u32, Option<usize>), Behind>,
}

impl<'a> Lines<'a> {
    pub fn read(scope: &Scope, places: &'a Places) -> Result<Self> {
        // Summed by frame first, since finding a frame's line walks its stack.
        let mut by_frame: FxHashMap<_, BTreeMap<usize, [f64; 2]>> = FxHashMap::default();
        let part = |process: u32, at_ns: i64| {
            let (bin, _) =
                scope.axis.spread(scope.within_life(scope.selected_rank(process)?, (at_ns, at_ns))).next()?;
            Some(part_of(scope, bin))
        };
        scope.inside().scan(|call: &tables::CallSample| {
            if let Some((site, part)) = call.site.zip(part(call.process, call.at_ns)) {
                let key = (ByAddress(call.function), site, call.frame, call.site_past_binding);
                by_frame.entry(key).or_default().entry(part).or_default()[0] += call.calls as f64;
            }
        })?;
        scope.inside().scan(|sample: &tables::StackSample| {
            if let (Some(function), Some(site), Some(_)) = (sample.function, sample.site, sample.frame)
                && let Some(part) = part(sample.process, sample.at_ns)
            {
                let key = (ByAddress(function), site, sample.frame, None);
                by_frame.entry(key).or_default().entry(part).or_default()[1] += sample.weight_ns as f64;
            }
        })?;
        // Addresses differ from run to run, and the order of a sum must not.
        let in_order: BTreeMap<_, _> =
            by_frame.into_iter().map(|((function, a, b, c), parts)| ((function.0, a, b, c), parts)).collect();
        let mut behind: BTreeMap<_, Behind> = BTreeMap::new();
        for ((function, site, frame, past_binding), parts) in in_order {
            let Some(line) = places.own_line(frame).or_else(|| places.site(past_binding?)) else { continue };
            for (part, [calls, time]) in parts.into_iter().flat_map(|(part, it)| [(Some(part), it), (None, it)]) {
                let weights = behind.entry((function, site, part)).or_default().entry(line).or_default();
                *weights = [weights[0] + calls, weights[1] + time];
            }
        }
        Ok(Self { places, behind })
    }

    /// Each line's share of the site's calls and of its time.
    pub fn shares(&self, function: Name, site: u32, part: Option<usize>) -> Vec<(Option<Place>, [f64; 2])> {
        let sum = |lines: &Behind, by: usize| lines.values().map(|weights| weights[by]).sum::<f64>();
        let sampled = |part| self.behind.get(&(function, site, part)).filter(|lines| sum(lines, 0) > 0.0);
        let Some(lines) = sampled(part).or_else(|| sampled(None)) else {
            return vec![(self.places.site(site), [1.0; 2])];
        };
        let time_by = usize::from(sum(lines, 1) > 0.0);
        let sums = [sum(lines, 0), sum(lines, time_by)];
        lines.iter().map(|(&line, weights)| (Some(line), [weights[0] / sums[0], weights[time_by] / sums[1]])).collect()
    }
}
