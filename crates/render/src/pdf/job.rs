//! The pages of one job.

use anyhow::Result;
use perfmpi_analysis::distribution::Distribution;
use perfmpi_analysis::saturation::Saturation;
use perfmpi_analysis::totals::JobInfo;
use perfmpi_diagnosis::{Finding, Severity};
use perfmpi_report::Report;
use perfmpi_report::explore::{Explorer, Proof};
use perfmpi_units::{energy, percent, plural, seconds};

use super::axis::TimeAxis;
use super::flow::Flow;
use super::plots::{self, PLOT_HEIGHT, Plot};
use super::sheet::{BODY, HINT, MUTED, ORANGE, RED, STRONG, Style};
use super::{grades, map};
use crate::tables::{self, Layout};

const INDENT: f32 = 62.0;
const LONGEST_TITLE: usize = 90;
const LONGEST_COMMAND: usize = 1200;
const MOST_WITH_PLOTS: usize = 3;

/// The layers that are plotted over the ranks.
pub const OF_RANKS: [&str; 4] = ["wait", "cpu", "memory", "io"];

fn cut(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn title(job: &JobInfo) -> String {
    let step = job.step.as_ref().map(|step| format!(", step {step}")).unwrap_or_default();
    let name = job.name.as_ref().map_or(job.command.to_string(), |name| format!("{name}{step}"));
    cut(&name, LONGEST_TITLE)
}

pub fn date(job: &JobInfo) -> Option<String> {
    tables::date(job.start_unix_s?)
}

/// If it fails, it has drawn nothing.
pub fn draw(flow: &mut Flow, explorer: &Explorer) -> Result<()> {
    let (report, proofs) = (explorer.report, explorer.proofs()?);
    let start_up_until_s = report.saturation.as_ref().filter(|it| it.start_up_s > 0.0).map(|it| it.from_s);
    let time = TimeAxis { range: (report.job.from_s, report.job.to_s), start_up_until_s };
    flow.chapter(&title(&report.job));
    facts(flow, report);
    verdicts(flow, report);
    findings(flow, report, &proofs);
    tables::offload::efficiency(flow, report);
    report.saturation.iter().for_each(|saturation| gpus(flow, &time, report, saturation));
    ranks(flow, &TimeAxis { start_up_until_s: None, ..time }, report);
    Ok(())
}

fn facts(flow: &mut Flow, report: &Report) {
    let (job, saturation) = (&report.job, report.saturation.as_ref());
    let own = || report.gpus.iter().filter(|gpu| gpu.in_job && !gpu.is_split);
    let mut models: Vec<&str> = own().map(|gpu| gpu.name.map_or("unnamed", |name| name.0)).collect();
    models.sort_unstable();
    let models: Vec<String> =
        models.chunk_by(|a, b| a == b).map(|same| format!("{} × {}", same.len(), same[0])).collect();
    let of = if job.narrowed { format!("{} of ", report.ranks.len()) } else { String::new() };
    let range =
        if job.narrowed { format!(", from {} to {}", seconds(job.from_s), seconds(job.to_s)) } else { String::new() };
    let state = format!("{:?}", job.state).to_lowercase();
    let facts = [
        ("Command", Some(cut(job.command.0, LONGEST_COMMAND))),
        ("Job", Some(tables::scheduling(job).map_or(job.id.clone(), |scheduled| format!("{scheduled} ({})", job.id)))),
        ("Started", date(job)),
        ("Newest data", job.last_data_unix_s.and_then(tables::date)),
        ("Length", Some(format!("{}{range}; {state}", seconds(job.duration_s)))),
        ("Size", Some(format!("{of}{} on {}", plural(job.ranks as usize, "rank"), plural(report.hosts.len(), "host")))),
        ("GPUs", Some(if models.is_empty() { "none".into() } else { models.join(", ") })),
        ("GPU energy", saturation.and_then(|it| it.energy_j).map(energy)),
        ("MPI", job.mpi.clone()),
        ("Trace", job.imported_from.clone()),
    ];
    flow.gap(4.0);
    for (label, fact) in facts.iter().filter_map(|(label, fact)| Some((label, fact.as_ref()?))) {
        flow.labelled((label, Style { colour: MUTED, ..BODY }), INDENT, fact, BODY);
        flow.gap(-2.0);
    }
}

fn verdicts(flow: &mut Flow, report: &Report) {
    flow.heading("Verdict");
    report.saturation.iter().for_each(|saturation| grades::draw(flow, saturation));
    let notes = report.saturation.iter().flat_map(|saturation| &saturation.notes);
    for sentence in report.summary.iter().chain(notes).chain(&tables::steps(report)) {
        flow.paragraph("", sentence);
    }
    flow.gap(3.0);
    for warning in &report.warnings {
        flow.labelled(("▲", Style { colour: ORANGE, ..BODY }), 12.0, warning, BODY);
    }
}

fn findings(flow: &mut Flow, report: &Report, proofs: &[Proof]) {
    flow.heading("Findings");
    report.all_clear.inspect(|sentence| flow.paragraph("", sentence));
    for (at, (finding, proof)) in report.findings.iter().zip(proofs).enumerate() {
        let Finding { severity, headline, summary, advice, .. } = finding;
        let colour = [MUTED, ORANGE, RED][*severity as usize];
        let is_proved = at == 0 || (at < MOST_WITH_PLOTS && *severity > Severity::Note);
        flow.keep_together(if is_proved && !proof.plots.is_empty() { 150.0 + PLOT_HEIGHT } else { 70.0 });
        flow.gap(3.0);
        flow.labelled((&format!("{severity:?}"), Style { colour, ..STRONG }), INDENT, headline, STRONG);
        let cost = finding.lost_fraction.map(|lost| format!("{} of the run.", percent(lost)));
        let lines = [
            ("Cause", Some(summary)),
            ("Where", finding.r#where.as_ref()),
            ("Cost", cost.as_ref()),
            ("Try", Some(advice)),
        ];
        for (label, line) in lines.into_iter().filter_map(|(label, line)| Some((label, line?))) {
            flow.labelled((label, Style { colour: MUTED, ..BODY }), INDENT, line, BODY);
        }
        if is_proved {
            finding.evidence.iter().for_each(|sentence| flow.words(INDENT, sentence, HINT));
            let plots: Vec<Plot> = proof.plots.iter().map(|track| Plot::Lines(track, finding.onset_s)).collect();
            plots::draw_all(flow, &TimeAxis { range: proof.range, start_up_until_s: None }, &plots);
        }
    }
}

fn bands(flow: &mut Flow, time: &TimeAxis, (count, noun): (usize, &str), plots: &[Plot]) {
    let line = match count {
        1 => String::new(),
        _ => format!(
            "The line is the median of the {count} {noun}s, and the band runs from their 10th to their 90th percentile. "
        ),
    };
    let start_up =
        if time.start_up_until_s.is_some() { " Start-up is hatched, and is in no mean or histogram." } else { "" };
    flow.prefer_together(26.0 + plots.len().div_ceil(2) as f32 * PLOT_HEIGHT, 26.0 + PLOT_HEIGHT);
    flow.words(0.0, &format!("{line}The bars at the right show how much of the time each level held.{start_up}"), HINT);
    plots::draw_all(flow, time, plots);
}

fn gpus(flow: &mut Flow, time: &TimeAxis, report: &Report, saturation: &Saturation) {
    tables::gpus::uses(flow, saturation);
    if !saturation.metrics.is_empty() {
        flow.heading("GPUs over time");
        bands(
            flow,
            time,
            (saturation.gpus.len(), "GPU"),
            &saturation.metrics.iter().map(Plot::Band).collect::<Vec<_>>(),
        );
    }
    let labels: Vec<String> = saturation.gpus.chunks(saturation.gpus_per_row).map(|it| it[0].label.clone()).collect();
    if !saturation.maps.is_empty() {
        flow.heading(&match saturation.gpus_per_row {
            1 => "Each GPU over time".into(),
            group => format!("Each {group} GPUs over time"),
        });
        saturation.maps.iter().for_each(|layer| map::draw(flow, time, layer, &labels));
    }
    tables::gpus::devices(flow, report);
}

fn ranks(flow: &mut Flow, time: &TimeAxis, report: &Report) {
    let timeline = &report.timeline;
    let distributions: Vec<_> =
        OF_RANKS.iter().filter_map(|key| Distribution::of_layer(timeline.layer(key)?)).collect();
    let tracks = ["steps", "node_cpu"].into_iter().filter_map(|key| timeline.track(key));
    let plots: Vec<Plot> = distributions.iter().map(Plot::Band).chain(tracks.map(|it| Plot::Lines(it, None))).collect();
    if !plots.is_empty() {
        flow.heading("Ranks over time");
        bands(flow, time, (report.ranks.len(), "rank"), &plots);
    }
    if let Some(waiting) = timeline.layer("wait").filter(|_| report.job.duration_s > 0.0) {
        flow.heading("MPI imbalance: a pale row among dark ones holds the others up");
        map::draw(flow, time, waiting, &report.ranks.iter().map(|it| format!("rank {}", it.rank)).collect::<Vec<_>>());
    }
    tables::imbalance(flow, report, &tables::ranks_to_show(report));
    tables::calls(flow, report);
    tables::annotations(flow, report);
    tables::worlds(flow, report);
    tables::hosts(flow, report);
}
