//! The GPU efficiency of an imported trace.

use perfmpi_analysis::offload::{GpuEfficiency, KernelTotal, Overlap, Total, copy_label};
use perfmpi_report::Report;
use perfmpi_units::{bytes, count, percent, seconds};

use super::{Layout, first_of, or_dash};

pub fn efficiency(page: &mut impl Layout, report: &Report) {
    let Some(found) = &report.gpu_efficiency else { return };
    page.heading("GPU efficiency");
    let (elapsed, from, to) = (seconds(found.elapsed_s), seconds(found.from_s), seconds(found.to_s));
    let within = found.range.as_ref().map(|range| format!(" in which {range} is open,")).unwrap_or_default();
    page.paragraph(
        "  ",
        &format!("Of the {elapsed}{within} from {from} to {to}. Each figure is the product of those set in under it."),
    );
    trees(page, found);
    devices(page, found);
    overlap(page, found);
    totals(page, found);
}

fn trees(
    page: &mut impl Layout,
    GpuEfficiency { host, device, device_with_nccl_as_compute: talp, .. }: &GpuEfficiency,
) {
    let factors = [
        (0, "Host efficiency", host.parallel, "outside MPI and the GPU's runtime"),
        (1, "Offload", host.offload, "not launching or waiting for the GPU"),
        (1, "MPI efficiency", host.mpi_parallel, "outside MPI"),
        (2, "Communication", host.communication, "the busiest rank outside MPI"),
        (2, "Load balance", host.load_balance, "the mean rank against the busiest"),
        (3, "Within nodes", host.within_nodes, ""),
        (3, "Between nodes", host.between_nodes, ""),
        (0, "Device efficiency", device.parallel, "in kernels other than NCCL's"),
        (1, "Load balance", device.load_balance, "the mean GPU against the busiest"),
        (1, "Communication", device.communication, "computing, not copying or in NCCL"),
        (1, "Orchestration", device.orchestration, "the busiest GPU has any work"),
    ];
    let row = |(depth, name, value, meaning): (usize, &str, Option<f64>, &str)| {
        Some([format!("{}{name}", "\u{a0}\u{a0}".repeat(depth)), percent(value?), meaning.into()])
    };
    page.table(["<", "", "<"], factors.into_iter().filter_map(row));
    if let Some((parallel, communication)) =
        talp.parallel.zip(talp.communication).filter(|_| talp.parallel != device.parallel)
    {
        let (parallel, communication) = (percent(parallel), percent(communication));
        page.paragraph("  ", &format!("With NCCL counted as computing, as TALP does, the device efficiency is {parallel} and its communication {communication}."));
    }
}

fn devices<L: Layout>(page: &mut L, found: &GpuEfficiency) {
    page.heading(&first_of("Each GPU's time", L::MOST_ROWS, found.gpus.len()));
    let rows = found.gpus.iter().take(L::MOST_ROWS).map(|gpu| {
        let [compute, nccl, copies, idle] =
            [gpu.compute_s, gpu.nccl_s, gpu.copies_s, gpu.idle_s].map(|time_s| percent(time_s / found.elapsed_s));
        [
            format!("{}:{}", gpu.host, gpu.index),
            compute,
            nccl,
            copies,
            idle,
            count(gpu.kernels),
            count(gpu.nccl_kernels),
        ]
    });
    page.table(["<GPU", "computing", "only NCCL", "only copies", "idle", "kernels", "of NCCL"], rows);
}

fn overlap(page: &mut impl Layout, GpuEfficiency { overlap, .. }: &GpuEfficiency) {
    let row = |(name, it): (&str, &Overlap)| {
        Some([
            name.into(),
            seconds(it.time_s),
            percent(it.hidden_fraction?),
            seconds((it.time_s - it.hidden_s).max(0.0)),
        ])
    };
    let kinds =
        [("NCCL", &overlap.nccl), ("copies", &overlap.copies), ("MPI", &overlap.mpi), ("any of these", &overlap.all)];
    let rows: Vec<_> = kinds.into_iter().filter_map(row).collect();
    if !rows.is_empty() {
        page.heading("Overlap of communication with computing, on the mean GPU");
        page.table(["<", "time", "hidden", "exposed"], rows);
    }
}

fn totals<L: Layout>(page: &mut L, found: &GpuEfficiency) {
    let mean = |time_s: f64, count: u64| seconds(time_s / count.max(1) as f64);
    if !found.kernels.is_empty() {
        page.heading("Longest kernels, with the geometry of their longest launch");
        let sides = |sides: Option<[u32; 3]>| {
            or_dash(sides, |[x, y, z]| format!("{x}×{y}×{z}").trim_end_matches("×1").to_owned())
        };
        let row = |it: &KernelTotal| {
            [
                it.name.to_string(),
                count(it.count),
                seconds(it.time_s),
                percent(it.share),
                mean(it.time_s, it.count),
                sides(it.grid),
                sides(it.block),
            ]
        };
        page.table(
            ["<kernel", "count", "time", "share", "mean", "grid", "block"],
            found.kernels.iter().take(L::MOST_ROWS).map(row),
        );
    }
    if !found.copies.is_empty() {
        page.heading("Copies");
        let row = |it: &Total| {
            let rate = it.bytes.filter(|_| it.time_s > 0.0).map(|moved| (moved as f64 / it.time_s) as u64);
            [
                copy_label(it.name),
                count(it.count),
                seconds(it.time_s),
                or_dash(it.bytes, bytes),
                or_dash(rate, |rate| format!("{}/s", bytes(rate))),
            ]
        };
        page.table(["<", "count", "time", "bytes", "rate"], found.copies.iter().map(row));
    }
    if !found.runtime_calls.is_empty() {
        page.heading("Longest calls to the GPU's runtime");
        let row = |it: &Total| {
            [it.name.to_string(), count(it.count), seconds(it.time_s), percent(it.share), mean(it.time_s, it.count)]
        };
        page.table(["<call", "count", "time", "share", "mean"], found.runtime_calls.iter().take(L::MOST_ROWS).map(row));
    }
}
