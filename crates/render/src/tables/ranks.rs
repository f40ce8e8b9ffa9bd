//! The tables of ranks and their calls.

use perfmpi_analysis::totals::{Efficiency, PhaseKind, RankTotals, Spread};
use perfmpi_report::Report;
use perfmpi_units::{binary_bytes, bytes, count, percent, seconds};

use super::{Layout, MOST_ROWS, bar, or_dash, top};

const MOST_RANKS: usize = 16;
const MOST_CULPRITS: usize = 3;

/// `shown` are places in the report's ranks.
pub fn imbalance(page: &mut impl Layout, report: &Report, shown: &[usize]) {
    if !report.job.uses_mpi {
        return commands(page, report, shown);
    }
    efficiency(page, report);
    phases(page, report);
    culprits(page, report);
    time(page, report);
    ranks(page, report, shown);
}

fn commands(page: &mut impl Layout, report: &Report, shown: &[usize]) {
    if report.job.imported_from.is_some() && report.ranks.iter().all(|rank| rank.cpu_s.is_none()) {
        return;
    }
    page.heading(&match report.ranks.len() {
        all if all > shown.len() => format!("Ranks, each with its descendants (the first {} of {all})", shown.len()),
        _ => "Ranks, each with its descendants".into(),
    });
    let row = |rank: &RankTotals| {
        let [cpu, delay] = [rank.cpu_s, rank.run_delay_s].map(|time| or_dash(time, seconds));
        let (memory, status) = (or_dash(rank.max_rss_bytes, bytes), or_dash(rank.exit_status, |it| it.to_string()));
        [rank.rank.to_string(), rank.host.to_string(), seconds(rank.wall_s), cpu, delay, memory, status]
    };
    let headings = ["rank", "<host", "length", "CPU", "no core", "memory", "exit status"];
    page.table(headings, shown.iter().map(|&at| row(&report.ranks[at])));
}

fn efficiency(page: &mut impl Layout, report: &Report) {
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

fn phases(page: &mut impl Layout, report: &Report) {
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

fn culprits(page: &mut impl Layout, report: &Report) {
    let waiting = &report.waiting;
    let Some(measured) = waiting.measured_fraction.filter(|_| !waiting.culprits.is_empty()) else { return };
    let method = match measured {
        0.995.. => "measured call by call".into(),
        ..0.005 => "estimated from counters".into(),
        _ => format!("{} measured call by call, the rest estimated", percent(measured)),
    };
    page.heading(&format!("Who the others wait for ({method})"));
    let named = waiting.culprits.iter().take(MOST_CULPRITS).map(|culprit| {
        [format!("rank {}", culprit.rank), seconds(culprit.blamed_s), percent(culprit.share), bar(culprit.share, 20)]
    });
    let unnamed = waiting.unattributed_fraction.filter(|&share| share >= 0.01);
    let unnamed = unnamed
        .map(|share| ["no single rank".into(), seconds(share * waiting.total_s), percent(share), bar(share, 20)]);
    page.table(["<", "others' waiting, summed", "share", "<"], named.chain(unnamed));
}

fn time(page: &mut impl Layout, report: &Report) {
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
pub fn ranks_to_show(report: &Report) -> Vec<usize> {
    let mut shown: Vec<usize> = (0..report.ranks.len()).collect();
    if shown.len() > MOST_RANKS {
        let by = |time: fn(&RankTotals) -> f64| {
            move |&a: &usize, &b: &usize| time(&report.ranks[b]).total_cmp(&time(&report.ranks[a]))
        };
        shown.sort_by(by(|rank| rank.blamed_s));
        shown[MOST_RANKS / 2..].sort_by(by(|rank| rank.wait_s));
        shown.truncate(MOST_RANKS);
        shown.sort_unstable();
    }
    shown
}

fn ranks(page: &mut impl Layout, report: &Report, shown: &[usize]) {
    page.heading(&match report.ranks.len() {
        all if all > shown.len() => format!("Ranks (of {all}, those most waited for and those that wait most)"),
        _ => "Ranks".into(),
    });
    let row = |rank: &RankTotals| {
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

pub fn calls(page: &mut impl Layout, report: &Report) {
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

pub fn sizes(page: &mut impl Layout, report: &Report) {
    let Some(most) = report.message_sizes.iter().map(|class| class.messages + class.collectives).max() else { return };
    page.heading("Message sizes");
    let rows = report.message_sizes.iter().map(|class| {
        let below =
            if class.min_bytes > 1 { format!("to under {}", binary_bytes(class.min_bytes * 2)) } else { String::new() };
        let bar = bar((class.messages + class.collectives) as f64 / most as f64, 20);
        [binary_bytes(class.min_bytes), below, count(class.messages), count(class.collectives), bar]
    });
    page.table(["size", "<", "messages", "collectives", "<"], rows);
}
