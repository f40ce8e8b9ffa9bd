//! Gives each sample a place: from its stack, or else from the calls around it.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{Name, NativeReading, tables};
use rustc_hash::FxHashMap;

use super::result::UNKNOWN_NAME;
use crate::places::{Leaf, Place, Places};
use crate::scope::Scope;

pub const UNKNOWN: Place = Place::Native(Name(UNKNOWN_NAME));

pub struct Locator<'a> {
    pub places: &'a Places,
    /// A cache, since finding a leaf's place walks its stack.
    of_leaves: FxHashMap<Leaf, Option<Place>>,
    /// By site: where most of its calls come from, and where the call after it mostly does.
    origins: BTreeMap<u32, Place>,
    next_calls: BTreeMap<u32, Place>,
}

fn commonest(calls: BTreeMap<(u32, Place), u64>) -> BTreeMap<u32, Place> {
    let mut rarest_first: Vec<_> = calls.into_iter().collect();
    rarest_first.sort_by_key(|&(_, calls)| calls);
    rarest_first.into_iter().map(|(site_and_place, _)| site_and_place).collect()
}

impl<'a> Locator<'a> {
    pub fn new(scope: &Scope, places: &'a Places) -> Result<Self> {
        let mut origins = BTreeMap::new();
        let mut next_calls = BTreeMap::new();
        scope.inside().scan(|call: &tables::CallSample| {
            // A line of Python comes from the sample's own stack or not at all.
            let Some(origin) = call.frame.is_none().then(|| places.origin(call)).flatten() else { return };
            for (site, calls) in [(call.site, &mut origins), (call.previous_site, &mut next_calls)] {
                if let Some(site) = site {
                    let count: &mut u64 = calls.entry((site, origin)).or_default();
                    *count = count.saturating_add(call.calls);
                }
            }
        })?;
        let next_calls = commonest(next_calls).into_iter().map(|(site, call)| (site, Place::before(call))).collect();
        Ok(Self { places, of_leaves: FxHashMap::default(), origins: commonest(origins), next_calls })
    }

    pub fn of_leaf(&mut self, leaf: Option<Leaf>) -> Option<Place> {
        *self.of_leaves.entry(leaf?).or_insert_with(|| self.places.own_place(leaf))
    }

    /// `None` for a sample that was lost by chance, and so is best stood for by the others.
    pub fn of_sample(&mut self, sample: &tables::StackSample) -> Option<Place> {
        if let Some(place) = self.of_leaf(Leaf::of(sample)) {
            return Some(place);
        }
        let is_missed = sample.native == Some(NativeReading::Missed);
        let by_calls = match (sample.function, sample.site) {
            (_, Some(site)) if self.places.hides_python(site) => return None,
            (None, _) | (_, None) if is_missed => return None,
            (Some(_), Some(site)) => {
                let origin = self.origins.get(&site).copied().or(self.places.site(site));
                origin.map(|origin| self.places.as_in_stack(origin))
            }
            (None, Some(site)) => self.next_calls.get(&site).copied(),
            (_, None) => None,
        };
        Some(by_calls.unwrap_or(UNKNOWN))
    }
}
