//! The quickest call of each function and size has had to wait least, so it shows the transfer alone.

use std::collections::BTreeMap;

use perfmpi_analysis::axis;
use perfmpi_analysis::ids::{Bin, Rank};
use perfmpi_analysis::quantile::median;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::{Name, tables};
use perfmpi_units::{binary_bytes, seconds};

use crate::run::Run;

/// Calls of one function and size.
#[derive(Default)]
struct SizeClass {
    /// The shortest on any rank, which has had to wait least.
    shortest_s: BTreeMap<Bin, f64>,
    /// In each step: now, and before.
    calls: BTreeMap<Rank, [f64; 2]>,
}

impl SizeClass {
    fn median_s(&self, window: &Window) -> Option<f64> {
        let times: Vec<f64> = window.each_bin().filter_map(|bin| self.shortest_s.get(&bin).copied()).collect();
        (!times.is_empty()).then(|| median(times))
    }
}

/// What the quickest calls say of the transfers.
pub struct Quickest {
    /// By rank: what its transfers take in a step beyond what they did.
    pub slower_s: Vec<f64>,
    /// On the calls that have lost most.
    pub evidence: Option<String>,
}

fn size_classes(run: &Run, windows: [&Window; 2]) -> BTreeMap<(Name, u64), SizeClass> {
    let mut classes: BTreeMap<(Name, u64), SizeClass> = BTreeMap::new();
    run.scan(|size: &tables::Size| {
        let Some((rank, shortest_ns)) = run.job.rank(size.process).zip(size.shortest_ns) else { return };
        if !run.moves_messages(size.function) {
            return;
        }
        let class = classes.entry((size.function, size.min_bytes)).or_default();
        for (bin, share) in run.history.axis.spread((size.start_ns, size.end_ns)) {
            let shortest_s = class.shortest_s.entry(bin).or_insert(f64::MAX);
            *shortest_s = shortest_s.min(axis::seconds(shortest_ns));
            for (side, window) in
                windows.into_iter().enumerate().filter(|(_, it)| it.holds(run.history.axis.bin(bin).0))
            {
                class.calls.entry(rank).or_default()[side] += size.calls as f64 * share / window.steps;
            }
        }
    });
    classes
}

pub fn measure(run: &Run, now: &Window, before: &Window) -> Quickest {
    let mut quickest = Quickest { slower_s: vec![0.0; run.ranks().len()], evidence: None };
    let mut most_lost_s = 0.0;
    for ((function, bytes), class) in size_classes(run, [now, before]) {
        let Some((now_s, before_s)) = class.median_s(now).zip(class.median_s(before)) else { continue };
        let mut lost_s = 0.0;
        for (&rank, [calls_now, calls_before]) in &class.calls {
            // Calls that are new to a class may be larger than the old ones in it.
            let slower_s = (now_s - before_s) * calls_now.min(*calls_before);
            quickest.slower_s[rank] += slower_s;
            lost_s += slower_s;
        }
        if lost_s > most_lost_s {
            most_lost_s = lost_s;
            quickest.evidence = Some(format!(
                "Even the quickest {function} of about {} takes {}, against {} before.",
                binary_bytes(bytes),
                seconds(now_s),
                seconds(before_s)
            ));
        }
    }
    quickest
}
