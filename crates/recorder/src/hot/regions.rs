//! One thread's open regions, and the totals of its regions and values.

use perfmpi_format::records::ValueSummary;
use rustc_hash::FxHashMap;

/// What one thread has annotated since the collector last read it, by name.
#[derive(Default)]
pub struct AnnotationTotals {
    pub regions: FxHashMap<u16, RegionTotal>,
    pub values: FxHashMap<u16, ValueSummary>,
}

#[derive(Default)]
pub struct RegionTotal {
    pub count: u64,
    pub ticks: u64,
}

impl AnnotationTotals {
    pub fn add_region(&mut self, name: u16, ticks: u64) {
        let total = self.regions.entry(name).or_default();
        total.count += 1;
        total.ticks += ticks;
    }

    pub fn add_value(&mut self, name: u16, value: f64) {
        let empty = ValueSummary { name: name.into(), count: 0, sum: 0.0, min: value, max: value, last: value };
        let summary = self.values.entry(name).or_insert(empty);
        summary.count += 1;
        summary.sum += value;
        summary.min = summary.min.min(value);
        summary.max = summary.max.max(value);
        summary.last = value;
    }
}

pub const MAX_DEPTH: usize = 64;

pub struct OpenRegion {
    /// `None` past the limit on names.
    pub name: Option<u16>,
    pub start: u64,
    /// Regions nest within their own stack only. Each of NVTX's domains has one.
    pub stack: usize,
}

#[derive(Default)]
pub struct OpenRegions {
    /// Outermost first.
    regions: Vec<OpenRegion>,
    /// How many more were opened past `MAX_DEPTH`.
    too_deep: u64,
}

impl OpenRegions {
    /// False if it is too deep to be kept.
    pub fn open(&mut self, region: OpenRegion) -> bool {
        if self.regions.len() == MAX_DEPTH {
            self.too_deep += 1;
            return false;
        }
        self.regions.push(region);
        true
    }

    /// Closes the innermost that matches, and returns it with its depth.
    pub fn close(&mut self, matches: impl Fn(&OpenRegion) -> bool) -> Option<(OpenRegion, usize)> {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return None;
        }
        let depth = self.regions.iter().rposition(matches)?;
        Some((self.regions.remove(depth), depth))
    }

    pub fn contains(&self, name: u16) -> bool {
        self.regions.iter().any(|region| region.name == Some(name))
    }

    pub fn clear(&mut self) {
        self.regions.clear();
        self.too_deep = 0;
    }
}
