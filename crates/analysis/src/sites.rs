//! Totals by the place that calls come from.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{Name, tables};

use crate::places::{Place, Places};
use crate::report::SiteTotal;
use crate::scope::Scope;

const MOST_SITES: usize = 50;

/// Calls and seconds, by function and site.
pub type BySite = Vec<((Name, u32), (u64, f64))>;

/// How the samples of one site fall on the lines behind it: by calls, and by time.
type Behind = BTreeMap<Place, [f64; 2]>;

/// A site inside a binding serves many lines of the program. Its totals are shared out among them as its samples are.
pub fn totals(scope: &Scope, places: &Places, by_site: BySite) -> Result<Vec<SiteTotal>> {
    let behind = lines_behind(scope, places)?;
    let mut by_place: BTreeMap<(Name, Option<Place>), (f64, f64)> = BTreeMap::new();
    for ((function, site), (count, time_s)) in by_site {
        let mut add = |place, [of_count, of_time]: [f64; 2]| {
            let total = by_place.entry((function, place)).or_default();
            *total = (total.0 + count as f64 * of_count, total.1 + time_s * of_time);
        };
        let sum = |lines: &Behind, by: usize| lines.values().map(|weights| weights[by]).sum::<f64>();
        match behind.get(&(function, site)).filter(|lines| sum(lines, 0) > 0.0) {
            Some(lines) => {
                let time_by = usize::from(sum(lines, 1) > 0.0);
                let sums = [sum(lines, 0), sum(lines, time_by)];
                lines
                    .iter()
                    .for_each(|(&line, weights)| add(Some(line), [weights[0] / sums[0], weights[time_by] / sums[1]]));
            }
            None => add(places.site(site), [1.0; 2]),
        }
    }
    let total = |((function, place), (count, time_s)): ((Name, Option<Place>), (f64, f64))| SiteTotal {
        function,
        r#where: place.map_or("unknown".into(), |place| place.to_string()),
        count: (count.round() as u64).max(1),
        time_s,
    };
    let mut sites: Vec<SiteTotal> = by_place.into_iter().map(total).collect();
    sites.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    sites.truncate(MOST_SITES);
    Ok(sites)
}

fn lines_behind(scope: &Scope, places: &Places) -> Result<BTreeMap<(Name, u32), Behind>> {
    // Summed by frame first, since finding a frame's line walks its stack.
    let mut by_frame: BTreeMap<_, [f64; 2]> = BTreeMap::new();
    let is_inside = |process: u32, at_ns: i64| scope.weigh(process, (at_ns, at_ns)).is_some();
    scope.dataset.scan(|call: &tables::CallSample| {
        if let Some(site) = call.site.filter(|_| is_inside(call.process, call.at_ns)) {
            by_frame.entry((call.function, site, call.frame, call.site_past_binding)).or_default()[0] +=
                call.calls as f64;
        }
    })?;
    scope.dataset.scan(|sample: &tables::StackSample| {
        if let (Some(function), Some(site), Some(_)) = (sample.function, sample.site, sample.frame)
            && is_inside(sample.process, sample.at_ns)
        {
            by_frame.entry((function, site, sample.frame, None)).or_default()[1] += sample.weight_ns as f64;
        }
    })?;
    let mut behind: BTreeMap<(Name, u32), Behind> = BTreeMap::new();
    for ((function, site, frame, past_binding), [calls, time]) in by_frame {
        if let Some(line) = places.own_line(frame).or_else(|| places.site(past_binding?)) {
            let weights = behind.entry((function, site)).or_default().entry(line).or_default();
            *weights = [weights[0] + calls, weights[1] + time];
        }
    }
    Ok(behind)
}
