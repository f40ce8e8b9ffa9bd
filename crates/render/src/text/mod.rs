//! The report for a terminal. Its first screen says what matters; the tables follow.

mod layout;
mod pictures;
mod saturation;
mod verdict;

use perfmpi_report::Report;
use perfmpi_units::{plural, seconds};

pub use self::layout::{Page, printable};
use crate::tables;

pub fn render(report: &Report, width: usize) -> String {
    let page = &mut Page { width, text: String::new() };
    let shown = tables::ranks_to_show(report);
    opening(page, report);
    crate::notebook::cells(page, &report.cells);
    tables::offload::efficiency(page, report);
    report.saturation.iter().for_each(|found| saturation::saturation(page, found));
    tables::imbalance(page, report, &shown);
    pictures::timeline(page, report, &shown);
    tables::calls(page, report);
    tables::sizes(page, report);
    pictures::matrix(page, report);
    tables::annotations(page, report);
    tables::worlds(page, report);
    tables::hosts(page, report);
    tables::gpus::devices(page, report);
    std::mem::take(&mut page.text)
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
    let facts = [
        Some(extent),
        Some(state),
        tables::data_age(job),
        job.mpi.clone(),
        tables::origin(job),
        tables::scheduling(job),
        Some(format!("job\u{a0}{}", job.id)),
    ];
    page.paragraph("", &facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    page.line("");
    verdict::findings(page, report);
    report.summary.iter().for_each(|sentence| page.paragraph("", sentence));
    tables::steps(report).inspect(|sentence| page.paragraph("", sentence));
    if !report.warnings.is_empty() {
        page.line("");
        report.warnings.iter().for_each(|warning| page.paragraph("! ", warning));
    }
}
