//! The tables of GPUs.

use perfmpi_analysis::saturation::{Idle, Saturation};
use perfmpi_dataset::ranges;
use perfmpi_report::Report;
use perfmpi_units::{bytes, energy, percent};

use super::{Layout, MOST_ROWS, or_dash, top};

pub const MOST_GPUS: usize = 16;

fn ranks(ranks: &[u32]) -> String {
    if ranks.is_empty() { "-".into() } else { ranges::format(ranks.iter().copied()) }
}

pub fn uses(page: &mut impl Layout, saturation: &Saturation) {
    if saturation.idle.is_none() && saturation.energy_j.is_none() {
        return;
    }
    page.heading(&match saturation.gpus.len() {
        all if all > MOST_GPUS => format!("Why each GPU is idle (of {all}, the least busy and the busiest)"),
        _ => "Why each GPU is idle".into(),
    });
    let rows = saturation.notable(MOST_GPUS).into_iter().map(|at| {
        let gpu = &saturation.gpus[at];
        let idle = |part: fn(Idle) -> f64| or_dash(gpu.idle.map(part), percent);
        [
            gpu.label.clone(),
            ranks(&gpu.ranks),
            or_dash(gpu.utilisation, percent),
            idle(|it| it.mpi),
            idle(|it| it.computing),
            idle(|it| it.off_cpu),
            idle(|it| it.unused),
            or_dash(gpu.arithmetic, percent),
            or_dash(gpu.energy_j, energy),
        ]
    });
    page.table(["<GPU", "<ranks", "busy", "MPI", "host", "off CPU", "unused", "arithmetic", "energy"], rows);
}

pub fn devices(page: &mut impl Layout, report: &Report) {
    if report.gpus.is_empty() {
        return page.paragraph("  ", "No GPU was seen.");
    }
    page.heading(&top("GPUs, with start-up and other jobs", report.gpus.len()));
    let rows = report.gpus.iter().take(MOST_ROWS).map(|gpu| {
        [
            gpu.label(),
            ranks(&gpu.ranks),
            or_dash(gpu.utilisation, percent),
            or_dash(gpu.max_memory_used_bytes, bytes),
            or_dash(gpu.mean_power_w, |watts| format!("{watts:.0} W")),
            or_dash(gpu.max_temperature_c, |celsius| format!("{celsius} °C")),
            or_dash(gpu.slowed_fraction, percent),
            or_dash(gpu.name, |name| name.to_string()),
        ]
    });
    page.table(["<GPU", "<ranks", "busy", "memory", "power", "hottest", "slowed", "<model"], rows);
}
