//! Kernels, copies and runtime calls by name.

use perfmpi_dataset::tables::Kernel;
use perfmpi_dataset::{ByAddress, Name};
use rustc_hash::FxHashMap;

use super::{KernelTotal, Total};

const MAX_LISTED: usize = 100;

#[derive(Default)]
pub struct Totals(FxHashMap<ByAddress, Total>);

impl Totals {
    pub fn add(&mut self, name: Name, (count, time_s): (u64, f64), bytes: Option<u64>) {
        if count > 0 || time_s > 0.0 {
            let total = self.0.entry(ByAddress(name)).or_insert(Total { name, ..Total::default() });
            (total.count, total.time_s) = (total.count + count, total.time_s + time_s);
            total.bytes = bytes.map(|bytes| total.bytes.unwrap_or(0).saturating_add(bytes * count)).or(total.bytes);
        }
    }

    pub fn longest(self) -> Vec<Total> {
        let mut totals: Vec<Total> = self.0.into_values().collect();
        totals.sort_by(|a, b| b.time_s.total_cmp(&a.time_s).then(a.name.cmp(&b.name)));
        let all_s: f64 = totals.iter().map(|total| total.time_s).sum();
        let with_share = |total: Total| Total { share: if all_s > 0.0 { total.time_s / all_s } else { 0.0 }, ..total };
        totals.into_iter().take(MAX_LISTED).map(with_share).collect()
    }
}

#[derive(Default)]
pub struct KernelTotals {
    totals: Totals,
    longest: FxHashMap<ByAddress, Kernel>,
}

impl KernelTotals {
    pub fn add(&mut self, kernel: &Kernel, tally: (u64, f64)) {
        self.totals.add(kernel.name, tally, None);
        if tally != (0, 0.0) {
            let longest = self.longest.entry(ByAddress(kernel.name)).or_insert(*kernel);
            if kernel.end_ns - kernel.start_ns > longest.end_ns - longest.start_ns {
                *longest = *kernel;
            }
        }
    }

    pub fn longest(self) -> Vec<KernelTotal> {
        let describe = |Total { name, count, time_s, share, .. }| {
            let it = &self.longest[&ByAddress(name)];
            let sides = |x: Option<u32>, y: Option<u32>, z: Option<u32>| Some([x?, y?, z?]);
            KernelTotal {
                name,
                kind: it.kind.unwrap_or(Kernel::COMPUTE),
                count,
                time_s,
                share,
                longest_s: crate::axis::seconds(it.end_ns - it.start_ns),
                grid: sides(it.grid_x, it.grid_y, it.grid_z),
                block: sides(it.block_x, it.block_y, it.block_z),
                registers: it.registers,
            }
        };
        self.totals.longest().into_iter().map(describe).collect()
    }
}
