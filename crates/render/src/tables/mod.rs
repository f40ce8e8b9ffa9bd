//! The tables and sentences that the text and the PDF both have.

pub mod diff;
pub mod gpus;
pub mod offload;
mod ranks;

use perfmpi_analysis::totals::{JobInfo, Spread};
use perfmpi_report::Report;
use perfmpi_units::{bytes, count, percent, seconds};

pub use self::ranks::{calls, imbalance, ranks_to_show, sizes};

const MOST_ROWS: usize = 8;
const UNITS: [&str; 7] = [" %", " s ", " s.", " s,", " s;", " ms", " µs"];

/// A cell that holds only these is a bar.
pub const BAR: char = '█';

pub trait Layout {
    /// For tables that can have many.
    const MOST_ROWS: usize = MOST_ROWS;

    fn heading(&mut self, heading: &str);
    /// `lead` is for a terminal.
    fn paragraph(&mut self, lead: &str, text: &str);
    /// A heading that starts with `<` is for a left-aligned column.
    fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>);
}

/// So that no line ends between a number and its unit.
pub fn with_units_bound(text: &str) -> String {
    UNITS.iter().fold(text.to_owned(), |text, unit| text.replace(unit, &unit.replacen(' ', "\u{a0}", 1)))
}

fn bar(share: f64, width: usize) -> String {
    BAR.to_string().repeat((share * width as f64).round() as usize)
}

pub fn or_dash<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map_or("-".into(), format)
}

/// Heads a table that shows the first [`MOST_ROWS`] of `total`.
fn top(title: &str, total: usize) -> String {
    first_of(title, MOST_ROWS, total)
}

fn first_of(title: &str, shown: usize, total: usize) -> String {
    if total > shown { format!("{title} (the first {shown} of {total})") } else { title.into() }
}

/// What Slurm calls the job.
pub fn scheduling(job: &JobInfo) -> Option<String> {
    let part =
        |before: &str, fact: &Option<String>| fact.as_ref().map(|it| format!("{before}{it}")).unwrap_or_default();
    let (step, name, cluster) = (part(".", &job.step), part(" named ", &job.name), part(" on ", &job.cluster));
    Some(format!("Slurm job {}{step}{name}{cluster}", job.scheduler_job.as_ref()?))
}

pub fn date(unix_s: f64) -> Option<String> {
    const YEAR_10000: f64 = 253_402_300_800.0;
    let since_1970 = (0.0..YEAR_10000).contains(&unix_s).then(|| std::time::Duration::from_secs_f64(unix_s))?;
    let stamp = humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since_1970).to_string();
    Some(stamp.replace('T', " ").replace('Z', " UTC"))
}

/// How old the newest data is.
pub fn data_age(job: &JobInfo) -> Option<String> {
    match job.data_age_s {
        Some(age_s) => Some(format!("newest data {} old", perfmpi_units::seconds(age_s))),
        None => Some(format!("data until {}", date(job.last_data_unix_s?)?)),
    }
}

pub fn origin(job: &JobInfo) -> Option<String> {
    job.imported_from.as_ref().map(|source| format!("with a trace of {source}"))
}

/// The phases give mean steps, which would seem to contradict a median that is this many times shorter.
const UNEVEN_STEPS: f64 = 2.0;

pub fn steps(Report { steps, .. }: &Report) -> Option<String> {
    let how = steps.counted_by.map_or("marked".into(), |function| format!("counted by {function}"));
    let were = if steps.count == Some(1) { "step was" } else { "steps were" };
    let median_s = steps.median_s?;
    let mean = steps.mean_s.filter(|&mean_s| mean_s > UNEVEN_STEPS * median_s);
    let mean = mean.map(|mean_s| format!(" They are uneven: the mean is {}.", seconds(mean_s))).unwrap_or_default();
    Some(format!("{} {were} {how}; the median takes {}.{mean}", count(steps.count?), seconds(median_s)))
}

pub fn annotations(page: &mut impl Layout, report: &Report) {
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

pub fn worlds(page: &mut impl Layout, report: &Report) {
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

pub fn hosts(page: &mut impl Layout, report: &Report) {
    let is_only_traced = report.job.imported_from.is_some() && report.hosts.iter().all(|host| host.cores.is_none());
    if is_only_traced && report.hosts.len() == 1 {
        return;
    }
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
        let within = |error| format!("to within {}", seconds(error));
        let how = report.job.clock_error_s.map_or("by the time of day, with an unknown error".into(), within);
        page.paragraph("  ", &format!("The hosts' clocks are aligned {how}."));
    }
}
