//! The hottest functions, in sentences.

use perfmpi_analysis::hotspots::{Hotspot, Profile};
use perfmpi_analysis::states::State;
use perfmpi_analysis::totals::Waiting;
use perfmpi_dataset::ranges::name_ranks;
use perfmpi_diagnosis::Finding;
use perfmpi_units::percent;

const MAX_NAMED: usize = 3;
const MIN_SHARE: f64 = 0.1;

/// Of all the waiting, and of a rank's time.
const MIN_BLAME: f64 = 0.5;
const MIN_EXCESS: f64 = 0.05;

/// With a larger margin, the samples cannot even put the functions in order.
const MAX_MARGIN: f64 = 0.25;

pub fn sentence(profile: &Profile, hotspots: &[Hotspot]) -> Option<String> {
    profile.margin.filter(|&margin| margin <= MAX_MARGIN)?;
    let is_named = |hotspot: &&Hotspot| hotspot.share >= MIN_SHARE && hotspot.is_known() && !hotspot.before_call;
    let describe = |hotspot: &Hotspot| {
        let state = if hotspot.state == State::WaitingForPeer { ", mostly waiting" } else { "" };
        format!("{} ({}{state})", hotspot.function, percent(hotspot.share))
    };
    let named: Vec<String> = hotspots.iter().filter(is_named).take(MAX_NAMED).map(describe).collect();
    (!named.is_empty()).then(|| format!("The hottest code: {}.", named.join(", ")))
}

/// The function in which ranks that the others wait for differ most from those, unless a finding has named it.
pub fn unevenness(hotspots: &[Hotspot], waiting: &Waiting, findings: &[Finding]) -> Option<String> {
    let blame_of =
        |ranks: &[u32]| waiting.culprits.iter().filter(|it| ranks.contains(&it.rank)).map(|it| it.share).sum::<f64>();
    let excess = |hotspot: &Hotspot| hotspot.spread[2] - hotspot.share;
    let awaited = hotspots.iter().filter(|hotspot| hotspot.is_known() && blame_of(&hotspot.ranks) >= MIN_BLAME);
    let worst = awaited.max_by(|a, b| excess(a).total_cmp(&excess(b))).filter(|worst| excess(worst) >= MIN_EXCESS)?;
    if findings.iter().any(|finding| finding.r#where.is_some() && finding.ranks == worst.ranks) {
        return None;
    }
    Some(format!(
        "The largest difference is at {}: it takes up to {} of the time on {}, against {} on average.",
        worst.r#where,
        percent(worst.spread[2]),
        name_ranks(&worst.ranks),
        percent(worst.share)
    ))
}
