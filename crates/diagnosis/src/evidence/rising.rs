//! The ranks on which one level keeps rising, and the calls that make it rise.

use std::collections::BTreeMap;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::ids::{Bin, Bins, Rank};
use perfmpi_analysis::places::Place;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{Call, CallSample, Message};

use crate::claim::{Claim, Leak};
use crate::evidence::growth::Growth;
use crate::evidence::location;
use crate::finding::Severity;
use crate::run::{Run, max};

pub const DAY_S: f64 = 86_400.0;

/// A program may release everything after its last step.
pub fn before_clean_up(run: &Run) -> Bins {
    let active = run.progress.active;
    Bins::new(active.start, active.last().max(active.start))
}

pub struct Rising<'a> {
    run: &'a Run<'a>,
    pub bins: Bins,
    pub by_rank: BTreeMap<Rank, Growth>,
}

impl<'a> Rising<'a> {
    /// `levels` gives a rank's level in every bin of the history.
    pub fn find(
        run: &'a Run,
        bins: Bins,
        levels: impl Fn(Rank) -> Vec<f64>,
        matters: impl Fn(Rank, &Growth) -> bool,
    ) -> Option<Self> {
        let growth = |rank| {
            let growth = Growth::of(&levels(rank)[bins.indices()])?;
            matters(rank, &growth).then_some((rank, growth))
        };
        let mut by_rank: BTreeMap<Rank, Growth> = run.ranks().filter_map(growth).collect();
        let largest = max(by_rank.values().map(Growth::amount));
        by_rank.retain(|_, growth| growth.amount() >= largest / 10.0);
        (!by_rank.is_empty()).then_some(Self { run, bins, by_rank })
    }

    /// For the sum of some levels. A bin without a sample keeps the level before it.
    pub fn of_levels(run: &'a Run, levels: &[Usage], matters: impl Fn(&Growth) -> bool) -> Option<Self> {
        let sums = |rank| {
            let mut last = 0.0;
            let in_bin = |bin| {
                let sum: Option<f64> = levels.iter().map(|&level| run.history.level(rank, level, bin)).sum();
                last = sum.unwrap_or(last);
                last
            };
            run.history.axis.all_bins().map(in_bin).collect()
        };
        Self::find(run, before_clean_up(run), sums, |_, growth| matters(growth))
    }

    pub fn ranks(&self) -> Vec<Rank> {
        self.by_rank.keys().copied().collect()
    }

    /// Of the rank on which it rose most.
    pub fn worst(&self) -> Growth {
        *self.by_rank.values().max_by(|a, b| a.amount().total_cmp(&b.amount())).expect("it rises on some rank")
    }

    pub fn per_second(&self, growth: &Growth) -> f64 {
        growth.per_bin / seconds(self.run.history.axis.bin_ns)
    }

    fn onset(&self) -> Option<Bin> {
        self.worst().onset.map(|onset| self.bins.start + onset)
    }

    /// `up to 40` where the ranks differ.
    pub fn reached(&self, format: fn(f64) -> String) -> String {
        format!("{}{}", if self.by_rank.len() > 1 { "up to " } else { "" }, format(self.worst().to))
    }

    /// A line of evidence.
    pub fn in_a_day(&self, format: fn(f64) -> String) -> String {
        let worst = self.worst();
        let rate = self.per_second(&worst);
        format!(
            "They rise by {} a second, which makes {} in another day.",
            format(rate),
            format(worst.to + rate * DAY_S)
        )
    }

    /// Where the suspect calls come from: those with the `tag`, or else those that began with the leak. `is_suspect`
    /// takes a function and its peer.
    pub fn place(
        &self,
        ranks: &[Rank],
        tag: Option<i32>,
        is_suspect: impl Fn(Name, Option<u32>) -> bool,
    ) -> Option<Place> {
        let run = self.run;
        let now = run.window(Bins::new(self.onset().unwrap_or(self.bins.start), self.bins.end));
        let before = self.onset().map(|onset| run.window(Bins::new(self.bins.start, onset)));
        let among = |test: &dyn Fn(&CallSample) -> bool| {
            let weight = |call: &CallSample| f64::from(is_suspect(call.function, call.peer) && test(call));
            location::most_called(run, ranks, now.span, before.as_ref().map(|before| (before, now.steps)), weight)
        };
        if tag.is_none() {
            return among(&|_| true);
        }
        if let Some(place) = among(&|call| call.tag == tag) {
            return Some(place);
        }
        // A rare call may have no sample. The single calls still know its site, which is enough outside a binding.
        let mut site = None;
        run.scan_while(|call: &Call| {
            if call.tag == tag && run.is_process_among(call.process, ranks) && is_suspect(call.function, call.peer) {
                site = call.site;
            }
            site.is_none()
        });
        among(&|call| site.is_none_or(|site| call.site == Some(site))).or_else(|| run.places.site(site?))
    }

    pub fn leak(&self, what: &str, claim: Claim) -> Leak {
        let onset_s = self.onset().map(|bin| self.run.start_s(bin));
        Leak {
            claim,
            severity: Severity::Warning,
            onset_s,
            reached: self.worst().to,
            per_second: self.per_second(&self.worst()),
            headline: format!("{what} since {}.", self.run.since(onset_s)),
        }
    }
}

#[derive(Default)]
pub struct TagCounts(BTreeMap<i32, u64>);

impl TagCounts {
    /// Tags may be as many as messages, and then none is the usual one.
    pub fn count(&mut self, tag: i32) {
        const MAX_TAGS: usize = 64;
        let has_room = self.0.len() < MAX_TAGS || self.0.contains_key(&tag);
        *self.0.entry(if has_room { tag } else { i32::MIN + (tag & 7) }).or_default() += 1;
    }

    /// The tag that most have, if one does.
    pub fn usual(&self) -> Option<i32> {
        let total: u64 = self.0.values().sum();
        self.0.iter().find(|&(_, &count)| 2 * count > total).map(|(&tag, _)| tag)
    }
}

/// The usual tag of the messages that were sent and pass the test.
pub fn usual_tag(run: &Run, test: impl Fn(&Message) -> bool) -> Option<i32> {
    let mut tags = TagCounts::default();
    run.scan(|message: &Message| {
        if message.send_start_ns.is_some() && test(message) {
            tags.count(message.tag);
        }
    });
    tags.usual()
}
