//! The table of jobs that opens a PDF of several.

use perfmpi_report::Report;
use perfmpi_units::NumberFormat::{Integer, Joules, Seconds};

use super::flow::Flow;
use super::{grades, job};
use crate::document::Document;
use crate::sections::job::date;
use crate::table::{Column, Table};

pub struct Entry {
    title: String,
    started: Option<String>,
    duration_s: f64,
    ranks: u32,
    gpus: Option<usize>,
    utilisation: Option<String>,
    arithmetic: Option<String>,
    energy_j: Option<f64>,
    /// An index into the jobs' pages.
    first_page: usize,
}

impl Entry {
    pub fn new(report: &Report, first_page: usize) -> Self {
        let saturation = report.saturation.as_ref();
        let to_the_minute = |date: String| date[.."2000-01-01 00:00".len()].to_owned();
        Self {
            title: job::title(&report.job),
            started: report.job.start_unix_s.and_then(date).map(to_the_minute),
            duration_s: report.job.duration_s,
            ranks: report.job.ranks,
            gpus: saturation.map(|saturation| saturation.gpus.len()),
            utilisation: saturation.and_then(|saturation| grades::describe(&saturation.utilisation)),
            arithmetic: saturation.and_then(|saturation| grades::describe(&saturation.arithmetic)),
            energy_j: saturation.and_then(|saturation| saturation.energy_j),
            first_page,
        }
    }
}

/// It has no pages if there is only one job.
pub fn lay_out(entries: &[Entry]) -> Flow {
    if entries.len() < 2 {
        return Flow::default();
    }
    // The numbers of the jobs' pages depend on the length of the table.
    let own_pages = lay_out_with(entries, 0).pages.len();
    lay_out_with(entries, own_pages)
}

fn lay_out_with(entries: &[Entry], own_pages: usize) -> Flow {
    type C<'a> = Column<'a, Entry>;
    let columns = [
        C::text("job", |entry| entry.title.clone()),
        C::text("started, UTC", |entry| entry.started.clone()),
        C::number("length", Seconds, |entry| entry.duration_s),
        C::number("ranks", Integer, |entry| entry.ranks),
        C::number("GPUs", Integer, |entry| entry.gpus),
        C::text("utilisation", |entry| entry.utilisation.clone()),
        C::text("arithmetic", |entry| entry.arithmetic.clone()),
        C::number("energy", Joules, |entry| entry.energy_j),
        C::number("page", Integer, |entry| own_pages + entry.first_page + 1),
    ];
    let mut flow = Flow::default();
    flow.chapter(&format!("{} jobs", entries.len()));
    flow.gap(6.0);
    flow.table(Table::for_print(&columns, entries));
    flow
}
