//! The report for a terminal. Its first screen says what matters; the tables follow.

mod layout;
mod pictures;
mod verdict;

use perfmpi_analysis::Report;
use perfmpi_analysis::report::{Efficiency, PhaseKind, Rank, Spread};
use perfmpi_analysis::units::{binary_bytes, bytes, count, percent, plural, seconds};
use perfmpi_dataset::ranges;

pub use self::layout::{Page, printable};

const MOST_RANKS: usize = 16;
const MOST_ROWS: usize = 8;
const MOST_CULPRITS: usize = 3;

pub fn render(report: &Report, width: usize) -> String {
    let page = &mut Page { width, text: String::new() };
    let shown = ranks_to_show(report);
    opening(page, report);
    efficiency(page, report);
    phases(page, report);
    culprits(page, report);
    time(page, report);
    ranks(page, report, &shown);
    pictures::timeline(page, report, &shown);
    calls(page, report);
    sizes(page, report);
    pictures::matrix(page, report);
    annotations(page, report);
    worlds(page, report);
    machines(page, report);
    std::mem::take(&mut page.text)
}

fn or_dash<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map_or("-".into(), format)
}

/// Heads a table that shows the first [`MOST_ROWS`] of `total`.
fn top(title: &str, total: usize) -> String {
    if total > MOST_ROWS { format!("{title} (the first {MOST_ROWS} of {total})") } else { title.into() }
}

fn opening(page: &mut Page, report: &Report) {
    let job = &report.job;
    page.line(&format!("perfmpi: {}", job.command));
    let (ranks, hosts) = (plural(job.ranks as usize, "rank"), plural(report.hosts.len(), "host"));
    let state = format!("{:?}", job.state).to_lowercase();
    let extent = match job.narrowed {
        true => format!(
            "{} of {ranks} on {hosts}, from {} to {}",
            report.ranks.len(),
            seconds(job.from_s),
            seconds(job.to_s)
        ),
        false => format!("{ranks} on {hosts}, {}", seconds(job.duration_s)),
    };
    let facts = [Some(extent), Some(state), job.mpi.clone(), Some(format!("job\u{a0}{}", job.id))];
    page.paragraph("", &facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    page.line("");
    verdict::findings(page, report);
    report.summary.iter().for_each(|sentence| page.paragraph("", sentence));
    if let Some((steps, median_s)) = report.steps.count.zip(report.steps.median_s) {
        let how = report.steps.counted_by.map_or("marked".into(), |function| format!("counted by {function}"));
        page.paragraph("", &format!("{} steps were {how}; the median takes {}.", count(steps), seconds(median_s)));
    }
    if !report.warnings.is_empty() {
        page.line("");
        report.warnings.iter().for_each(|warning| page.paragraph("! ", warning));
    }
}

fn efficiency(page: &mut Page, report: &Report) {
    let efficiency = &report.efficiency;
    let rows = [
        ("Parallel", efficiency.parallel, "mean compute time / run time"),
        ("  Load balance", efficiency.load_balance, "mean / longest compute time"),
        ("  Communication", efficiency.communication, "longest compute time / run time"),
        ("    Serialisation", efficiency.serialisation, "longest compute / time on an ideal network"),
        ("    Transfer", efficiency.transfer, "time on an ideal network / run time"),
    ];
    page.heading("Efficiency");
    page.table(
        ["<", "", "<"],
        rows.map(|(name, value, meaning)| [name.into(), or_dash(value, percent), meaning.into()]),
    );
}

fn phases(page: &mut Page, report: &Report) {
    if report.phases.len() < 2 {
        return;
    }
    page.heading("Phases");
    let rows = report.phases.iter().map(|phase| {
        let kind = match phase.kind {
            PhaseKind::StartUp => "start-up",
            PhaseKind::Steady => "steady",
            PhaseKind::Slowed => "slowed",
            PhaseKind::AfterSteps => "after steps",
        };
        let Efficiency { parallel, load_balance, serialisation, transfer, .. } = phase.efficiency;
        let [parallel, balance, serial, transfer] =
            [parallel, load_balance, serialisation, transfer].map(|it| or_dash(it, percent));
        [kind.into(), seconds(phase.from_s), or_dash(phase.step_s, seconds), parallel, balance, serial, transfer]
    });
    page.table(["<", "from", "step", "parallel", "balance", "serialisation", "transfer"], rows);
}

fn culprits(page: &mut Page, report: &Report) {
    let waiting = &report.waiting;
    let Some(measured) = waiting.measured_fraction.filter(|_| !waiting.culprits.is_empty()) else { return };
    let method = match measured {
        0.995.. => "measured call by call".into(),
        ..0.005 => "estimated from counters".into(),
        _ => format!("{} measured call by call, the rest estimated", percent(measured)),
    };
    page.heading(&format!("Who the others wait for ({method})"));
    let named = waiting.culprits.iter().take(MOST_CULPRITS).map(|culprit| {
        [
            format!("rank {}", culprit.rank),
            seconds(culprit.blamed_s),
            percent(culprit.share),
            pictures::bar(culprit.share, 20),
        ]
    });
    let unnamed = waiting.unattributed_fraction.filter(|&share| share >= 0.01);
    let unnamed = unnamed.map(|share| {
        ["no single rank".into(), seconds(share * waiting.total_s), percent(share), pictures::bar(share, 20)]
    });
    page.table(["<", "others' waiting, summed", "share", "<"], named.chain(unnamed));
}

fn time(page: &mut Page, report: &Report) {
    let time = &report.time;
    let row = |(name, spread): (&str, &Spread)| {
        let [least, median, most] = [spread.min_s, spread.median_s, spread.max_s].map(seconds);
        [name.into(), percent(spread.share), least, median, most, format!("rank {}", spread.max_rank)]
    };
    page.heading("Time per rank");
    let rows =
        [("Compute", &time.compute), ("MPI", &time.mpi), ("  Waiting", &time.wait), ("  Transfer", &time.transfer)];
    page.table(["<", "share", "least", "median", "most", "<"], rows.map(row));
}

/// Of many ranks: those most waited for, and those that wait most.
fn ranks_to_show(report: &Report) -> Vec<usize> {
    let mut shown: Vec<usize> = (0..report.ranks.len()).collect();
    if shown.len() > MOST_RANKS {
        let by = |time: fn(&Rank) -> f64| {
            move |&a: &usize, &b: &usize| time(&report.ranks[b]).total_cmp(&time(&report.ranks[a]))
        };
        shown.sort_by(by(|rank| rank.blamed_s));
        shown[MOST_RANKS / 2..].sort_by(by(|rank| rank.wait_s));
        shown.truncate(MOST_RANKS);
        shown.sort_unstable();
    }
    shown
}

fn ranks(page: &mut Page, report: &Report, shown: &[usize]) {
    page.heading(&match report.ranks.len() {
        all if all > shown.len() => format!("Ranks (of {all}, those most waited for and those that wait most)"),
        _ => "Ranks".into(),
    });
    let row = |rank: &Rank| {
        let [compute, mpi, wait, transfer, blamed] =
            [rank.compute_s, rank.mpi_s, rank.wait_s, rank.transfer_s, rank.blamed_s].map(seconds);
        [
            rank.rank.to_string(),
            compute,
            mpi,
            wait,
            transfer,
            blamed,
            or_dash(rank.cpu_s, seconds),
            or_dash(rank.max_rss_bytes, bytes),
        ]
    };
    let headings = ["rank", "compute", "MPI", "waiting", "transfer", "waited for", "CPU", "memory"];
    page.table(headings, shown.iter().map(|&at| row(&report.ranks[at])));
}

fn calls(page: &mut Page, report: &Report) {
    if !report.calls.is_empty() {
        page.heading(&top("Calls, over all ranks", report.calls.len()));
        let rows = report.calls.iter().take(MOST_ROWS).map(|call| {
            let (total, mean) = (call.total, or_dash(call.mean_s, seconds));
            let [sent, received] = [total.bytes_sent, total.bytes_received].map(bytes);
            [
                call.function.to_string(),
                count(total.count),
                seconds(total.time_s),
                percent(call.share),
                mean,
                sent,
                received,
            ]
        });
        page.table(["<function", "calls", "time", "share", "mean", "sent", "received"], rows);
    }
    if !report.sites.is_empty() {
        page.heading("Top call sites, among the calls kept in detail");
        let rows = report
            .sites
            .iter()
            .take(5)
            .map(|site| [site.function.to_string(), count(site.count), seconds(site.time_s), site.r#where.clone()]);
        page.table(["<function", "calls", "time", "<called from"], rows);
    }
}

fn sizes(page: &mut Page, report: &Report) {
    let Some(most) = report.message_sizes.iter().map(|class| class.messages + class.collectives).max() else { return };
    page.heading("Message sizes");
    let rows = report.message_sizes.iter().map(|class| {
        let below =
            if class.min_bytes > 1 { format!("to under {}", binary_bytes(class.min_bytes * 2)) } else { String::new() };
        let bar = pictures::bar((class.messages + class.collectives) as f64 / most as f64, 20);
        [binary_bytes(class.min_bytes), below, count(class.messages), count(class.collectives), bar]
    });
    page.table(["size", "<", "messages", "collectives", "<"], rows);
}

fn annotations(page: &mut Page, report: &Report) {
    if !report.regions.is_empty() {
        page.heading(&top("Regions, in time per rank", report.regions.len()));
        let rows = report.regions.iter().take(MOST_ROWS).map(|region| {
            let Spread { share, median_s, max_s, max_rank, .. } = region.per_rank;
            [
                region.name.to_string(),
                count(region.count),
                percent(share),
                seconds(median_s),
                seconds(max_s),
                format!("rank {max_rank}"),
            ]
        });
        page.table(["<name", "count", "share", "median", "most", "<"], rows);
    }
    if !report.values.is_empty() {
        page.heading(&top("Values", report.values.len()));
        let number = |value: f64| {
            if value == 0.0 || (1e-3..1e5).contains(&value.abs()) {
                format!("{value:.4}")
            } else {
                format!("{value:.3e}")
            }
        };
        let rows = report.values.iter().take(MOST_ROWS).map(|value| {
            let [min, mean, max, last] = [value.min, value.mean, value.max, value.last].map(number);
            [value.name.to_string(), count(value.count), min, mean, max, last]
        });
        page.table(["<name", "count", "least", "mean", "most", "last"], rows);
    }
}

fn worlds(page: &mut Page, report: &Report) {
    if !report.worlds.is_empty() {
        page.heading(&top(
            &format!("Worlds, of which this report covers number {}", report.job.world),
            report.worlds.len(),
        ));
        let rows = report.worlds.iter().take(MOST_ROWS).map(|world| {
            let in_mpi = or_dash((world.wall_s > 0.0).then(|| (world.mpi_s / world.wall_s).min(1.0)), percent);
            let [sent, received] = [world.bytes_sent, world.bytes_received].map(bytes);
            [world.world.to_string(), world.ranks.to_string(), in_mpi, sent, received, world.command.to_string()]
        });
        page.table(["world", "ranks", "in MPI", "sent", "received", "<command"], rows);
    }
}

fn machines(page: &mut Page, report: &Report) {
    page.heading(&top("Hosts", report.hosts.len()));
    let rows = report.hosts.iter().take(MOST_ROWS).map(|host| {
        let [used, total, swap] = [host.max_memory_used_bytes, host.memory_total_bytes, host.max_swap_used_bytes]
            .map(|it| or_dash(it, bytes));
        let (cores, busy) = (or_dash(host.cores, |cores| cores.to_string()), or_dash(host.cpu_busy, percent));
        let throttled = or_dash(host.cgroup_throttled_s, seconds);
        [
            host.host.to_string(),
            host.ranks.len().to_string(),
            cores,
            busy,
            format!("{used} of {total}"),
            swap,
            throttled,
        ]
    });
    page.table(["<host", "ranks", "cores", "busy", "peak memory", "swap", "throttled"], rows);
    if report.job.clock_error_s != Some(0.0) {
        let error =
            report.job.clock_error_s.map_or("an unknown error".into(), |error| format!("within {}", seconds(error)));
        page.paragraph("  ", &format!("The hosts' clocks are aligned to {error}."));
    }
    if report.gpus.is_empty() {
        return page.line("  No GPU was seen.");
    }
    page.heading(&top("GPUs", report.gpus.len()));
    let rows = report.gpus.iter().take(MOST_ROWS).map(|gpu| {
        [
            format!("{}:{}", gpu.host, gpu.index),
            if gpu.ranks.is_empty() { "-".into() } else { ranges::format(gpu.ranks.iter().copied()) },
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
