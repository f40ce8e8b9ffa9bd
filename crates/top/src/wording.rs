//! What the screen and the plain text both say. Users' text is made printable here.

use perfmpi_diagnosis::{Severity, rules};
use perfmpi_render::{Page, printable};
use perfmpi_report::pulse::{Pulse, RankPulse};
use perfmpi_units::{amount, percent, plural, seconds, size};

use crate::log::Entry;
use crate::watch::Look;

/// Steps that differ by less than this are steady.
const STEADY: f64 = 1.1;

/// A call's age is given from here on.
const LONG_CALL_S: f64 = 1.0;

const PLAIN_WIDTH: usize = 120;
const MOST_PLAIN_RANKS: usize = 32;

/// As [`Page::table`] takes them.
pub const HEADINGS: [&str; 9] = ["rank", "<host", "blame", "waits", "cores", "memory", "GPU", "<call", "<line"];

pub fn job(Look { report, .. }: &Look) -> String {
    let job = &report.job;
    let missing = match job.ranks_missing.len() {
        0 => String::new(),
        missing => format!(" ({missing} without a file)"),
    };
    let (ranks, hosts) = (plural(job.ranks as usize, "rank"), plural(report.hosts.len(), "host"));
    let state = format!("{:?}", job.state).to_lowercase();
    let age = perfmpi_render::data_age(job).map(|age| format!(", {age}")).unwrap_or_default();
    printable(&format!("{state}, {}, {ranks}{missing} on {hosts}, job {}{age}", seconds(job.to_s), job.id))
}

pub fn steps(Look { report, pulse, .. }: &Look) -> String {
    let Pulse { step_s, earlier_step_s, recent_s, .. } = pulse;
    let is_stalled =
        report.findings.iter().any(|finding| [&rules::stalled::CAUSE, &rules::killed::CAUSE].contains(&finding.cause));
    if is_stalled || pulse.silent_s.is_some() {
        let before = step_s.or(*earlier_step_s).map(|step_s| format!("; they took {} before", seconds(step_s)));
        return format!("Steps: none are being recorded{}.", before.unwrap_or_default());
    }
    match (*step_s, *earlier_step_s) {
        (Some(step_s), earlier_s) => {
            let trend = earlier_s.map(|earlier_s| match step_s / earlier_s {
                ratio if ratio > STEADY => format!("; {ratio:.1}x slower than before ({})", seconds(earlier_s)),
                ratio if ratio < 1.0 / STEADY => {
                    format!("; {:.1}x faster than before ({})", 1.0 / ratio, seconds(earlier_s))
                }
                _ => "; steady".into(),
            });
            let rate = match step_s {
                ..1.0 => format!("{} a second", amount(1.0 / step_s)),
                ..60.0 => format!("{} a minute", amount(60.0 / step_s)),
                _ => format!("{} an hour", amount(3600.0 / step_s)),
            };
            format!("Steps: {rate}, {} each{}.", seconds(step_s), trend.unwrap_or_default())
        }
        (None, Some(earlier_s)) => {
            format!("Steps: none in the last {}; they took {} before.", seconds(*recent_s), seconds(earlier_s))
        }
        (None, None) => "Steps: none seen lately.".into(),
    }
}

pub fn no_findings(Look { report, .. }: &Look) -> String {
    format!("No findings in the last {}.", seconds(report.job.duration_s))
}

pub fn headline(Entry { finding, is_current }: &Entry) -> String {
    let label = match finding.severity {
        _ if !is_current => "Earlier",
        Severity::Critical => "Critical",
        Severity::Warning => "Warning",
        Severity::Note => "Note",
    };
    printable(&format!("{label}: {}", finding.headline))
}

/// Each with its label.
pub fn details(Entry { finding, .. }: &Entry) -> impl Iterator<Item = (&'static str, String)> {
    let texts = [Some(&finding.summary), finding.r#where.as_ref(), Some(&finding.advice)];
    ["  Cause  ", "  Where  ", "  Try    "]
        .into_iter()
        .zip(texts)
        .filter_map(|(label, it)| Some((label, printable(it?))))
}

pub fn ranks_title(pulse: &Pulse) -> String {
    format!("Ranks over the last {}. Blame: how much of all waiting is for that rank", seconds(pulse.recent_s))
}

pub fn cells(rank: &RankPulse, is_finished: bool) -> [String; 9] {
    let shown = |value: Option<f64>, format: fn(f64) -> String| value.map_or("-".into(), format);
    let call = match (rank.silent_s, rank.call) {
        _ if is_finished => "finished".into(),
        (Some(silent_s), _) => format!("silent for {}", seconds(silent_s)),
        (None, None) => "outside MPI".into(),
        (None, Some(call)) => {
            let peer = call.peer.map(|peer| format!("({peer})")).unwrap_or_default();
            let age = if call.for_s >= LONG_CALL_S { format!(" for {}", seconds(call.for_s)) } else { String::new() };
            format!("{}{peer}{age}", call.function)
        }
    };
    let cells = [
        rank.rank.to_string(),
        rank.host.to_string(),
        percent(rank.blame),
        shown(rank.waiting, percent),
        shown(rank.cores, |cores| format!("{cores:.2}")),
        shown(rank.memory_bytes, size),
        shown(rank.gpu, percent),
        call,
        rank.line.clone().unwrap_or("-".into()),
    ];
    cells.map(|cell| printable(&cell))
}

/// Also where the driver does not say which rank holds which.
pub fn gpus(Look { report, .. }: &Look) -> Option<String> {
    let lines = &report.timeline.track("gpu_utilisation")?.lines;
    let latest = lines.iter().filter_map(|line| {
        Some(format!("{} {}", line.label, percent(line.values.iter().rev().find_map(|&value| value)?.into())))
    });
    Some(printable(&format!("GPU utilisation: {}.", latest.collect::<Vec<_>>().join(", "))))
}

pub fn is_finished(look: &Look) -> bool {
    look.report.job.state == perfmpi_dataset::JobState::Finished
}

pub fn plain(look: &Look) -> String {
    let mut page = Page { width: PLAIN_WIDTH, text: String::new() };
    page.line(&format!("perfmpi top: {}", look.report.job.command));
    [job(look), steps(look)].into_iter().chain(gpus(look)).for_each(|line| page.paragraph("", &line));
    if look.findings.is_empty() {
        page.heading(&no_findings(look));
    }
    for entry in &look.findings {
        page.heading(&headline(entry));
        details(entry).for_each(|(label, text)| page.paragraph(label, &text));
    }
    page.heading(&ranks_title(&look.pulse));
    let ranks = &look.pulse.ranks;
    page.table(HEADINGS, ranks.iter().take(MOST_PLAIN_RANKS).map(|rank| cells(rank, is_finished(look))));
    if let Some(more @ 1..) = ranks.len().checked_sub(MOST_PLAIN_RANKS) {
        page.line(&format!("  and {more} more"));
    }
    page.text
}
