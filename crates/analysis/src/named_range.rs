//! Narrows a selection to the regions or NVTX ranges that a user names.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use perfmpi_dataset::{ByAddress, Dataset, Name, tables};
use perfmpi_format::range_names::{StepRange, without_number};
use rustc_hash::FxHashMap;

use crate::axis::{Span, clip};
use crate::scope::Scope;
use crate::selection::{NamedRange, Selection};

const MAX_SUGGESTED: usize = 8;

/// A name counts with or without its number and its domain.
fn spellings(name: Name) -> [&'static str; 4] {
    let own = name.0.split_once(": ").map_or(name.0, |(_, own)| own);
    let number = own.len() - without_number(own.as_bytes(), &StepRange::Auto).len();
    [name.0, own, &name.0[..name.0.len() - number], &own[..own.len() - number]]
}

impl Selection {
    /// Narrows it to the time from the first range of this name to the last. `NAME#3` is only the third on each rank.
    pub fn within_range(self, dataset: &Dataset, typed: &str) -> Result<Self> {
        let scope = Scope::new(dataset, &self)?;
        let typed = typed.trim();
        let mut lengths_ns: FxHashMap<ByAddress, i64> = FxHashMap::default();
        let is_inside = |region: &tables::Region| {
            scope.selected_rank(region.process).is_some()
                && region.start_ns < scope.axis.span.1
                && region.end_ns > scope.axis.span.0
        };
        scope.inside().scan(|region: &tables::Region| {
            if is_inside(region) {
                let length_ns = lengths_ns.entry(ByAddress(region.name)).or_default();
                *length_ns = length_ns.saturating_add(region.end_ns - region.start_ns);
            }
        })?;
        let called = |wanted: &str| -> Vec<ByAddress> {
            let alike = |is_same: &dyn Fn(&str) -> bool| -> Vec<ByAddress> {
                lengths_ns.keys().copied().filter(|name| spellings(name.0).into_iter().any(is_same)).collect()
            };
            Some(alike(&|name| name == wanted))
                .filter(|exact| !exact.is_empty())
                .unwrap_or_else(|| alike(&|name| name.to_lowercase() == wanted.to_lowercase()))
        };
        let numbered =
            typed.rsplit_once('#').and_then(|(name, number)| Some((name.trim(), number.trim().parse::<usize>().ok()?)));
        let (names, instance) = match (called(typed), numbered) {
            (names, Some((name, number))) if names.is_empty() => (called(name), Some(number)),
            (names, _) => (names, None),
        };
        if names.is_empty() {
            bail!("there is no range named {typed:?}; {}", suggestions(&lengths_ns));
        }

        let names: rustc_hash::FxHashSet<_> = names.into_iter().collect();
        let mut by_rank: BTreeMap<u32, Vec<Span>> = BTreeMap::new();
        scope.inside().scan(|region: &tables::Region| {
            if is_inside(region) && names.contains(&ByAddress(region.name)) {
                by_rank
                    .entry(region.process)
                    .or_default()
                    .push(clip((region.start_ns, region.end_ns), scope.axis.span));
            }
        })?;
        let most = by_rank.values().map(Vec::len).max().unwrap_or(0);
        let mut spans = Vec::new();
        let mut starts = Vec::new();
        for mut own in by_rank.into_values() {
            own.sort_unstable();
            let own: Vec<Span> = (1..)
                .zip(own)
                .filter(|(number, _)| instance.is_none_or(|it| it == *number))
                .map(|(_, span)| span)
                .collect();
            if own.len() > starts.len() {
                starts = own.iter().map(|span| span.0).collect();
            }
            spans.extend(own);
        }
        let spans = united(spans);
        let Some((first, last)) = spans.first().zip(spans.last()) else {
            match instance.filter(|&number| number == 0 || number > most) {
                Some(_) => bail!("there is no {typed:?}; those ranges are numbered from 1 to {most}"),
                None => bail!("{typed:?} only marks moments, and has no length"),
            }
        };
        let from_ns = Some(first.0);
        let to_ns = Some(last.1);
        Ok(Self {
            from_ns,
            to_ns,
            range: Some(NamedRange { name: typed.into(), spans: spans.into(), starts: starts.into() }),
            ..self
        })
    }
}

fn united(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|span| span.0 < span.1);
    spans.sort_unstable();
    spans.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1;
        earlier.1 = if touches { earlier.1.max(later.1) } else { earlier.1 };
        touches
    });
    spans
}

fn suggestions(lengths_ns: &FxHashMap<ByAddress, i64>) -> String {
    let mut by_stem: BTreeMap<&str, i64> = BTreeMap::new();
    lengths_ns.iter().for_each(|(name, &length_ns)| {
        _ = by_stem.entry(spellings(name.0)[2]).and_modify(|it| *it = it.saturating_add(length_ns)).or_insert(length_ns)
    });
    let mut longest: Vec<_> = by_stem.into_iter().collect();
    longest.sort_by_key(|&(_, length_ns)| std::cmp::Reverse(length_ns));
    let names: Vec<String> = longest.iter().take(MAX_SUGGESTED).map(|(name, _)| format!("{name:?}")).collect();
    if names.is_empty() {
        "no single region or NVTX range was kept there".into()
    } else {
        format!("the longest are {}", names.join(", "))
    }
}
