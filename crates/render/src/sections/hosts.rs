//! The hosts and the worlds of a job.

use perfmpi_analysis::totals::{Host, JobInfo, WorldTotal};
use perfmpi_report::Report;
use perfmpi_units::NumberFormat::{Bytes, Integer, Percent, Seconds};
use perfmpi_units::{bytes, seconds};

use super::{print_first_rows, ranks_column};
use crate::blocks::Section;
use crate::document::Document;
use crate::table::{Column, Table, View};

fn columns() -> Vec<Column<'static, Host>> {
    type C = Column<'static, Host>;
    vec![
        C::text("host", |host| host.host.to_string()),
        C::number("ranks", Integer, |host| host.ranks.len()).only(View::Print),
        ranks_column(|host: &Host| &host.ranks).only(View::Page),
        C::number("cores", Integer, |host| host.cores),
        C::number("busy", Percent, |host| host.cpu_busy).meaning("The share of all cores' time that was in use."),
        C::text("peak memory", memory_used_of_total).align_right().only(View::Print),
        C::number("peak memory", Bytes, |host| host.max_memory_used_bytes)
            .meaning("The most in use, not counting caches.")
            .only(View::Page),
        C::number("of", Bytes, |host| host.memory_total_bytes).only(View::Page),
        C::number("swap", Bytes, |host| host.max_swap_used_bytes).meaning("The most that was swapped out."),
        C::number("throttled", Seconds, |host| host.cgroup_throttled_s)
            .meaning("Time held back by a cgroup's CPU quota."),
    ]
}

fn memory_used_of_total(host: &Host) -> String {
    let show = |amount: Option<u64>| amount.map_or("-".into(), bytes);
    format!("{} of {}", show(host.max_memory_used_bytes), show(host.memory_total_bytes))
}

/// How the clocks are aligned, unless there is only one.
fn clock_alignment(job: &JobInfo) -> Option<String> {
    match job.clock_error_s {
        Some(0.0) => None,
        Some(error_s) => Some(format!("to within {}", seconds(error_s))),
        None => Some("by the time of day, with an unknown error".into()),
    }
}

pub fn print(document: &mut impl Document, report: &Report) {
    let is_only_traced = report.job.imported_from.is_some() && report.hosts.iter().all(|host| host.cores.is_none());
    if is_only_traced && report.hosts.len() == 1 {
        return;
    }
    print_first_rows(document, "Hosts", &columns(), &report.hosts);
    if let Some(how) = clock_alignment(&report.job) {
        document.paragraph("  ", &format!("The hosts' clocks are aligned {how}."));
    }
}

pub fn section(report: &Report) -> Option<Section> {
    let mut explanation = "Each host as a whole, other jobs included.".to_owned();
    if let Some(how) = clock_alignment(&report.job) {
        explanation += &format!(" Their clocks are aligned {how}.");
    }
    Section::of_table("Hosts", &explanation, Table::for_page(&columns(), &report.hosts))
}

fn world_columns() -> Vec<Column<'static, WorldTotal>> {
    type C = Column<'static, WorldTotal>;
    vec![
        C::number("world", Integer, |world| world.world),
        C::number("ranks", Integer, |world| world.ranks),
        C::number("in MPI", Percent, |world| (world.wall_s > 0.0).then(|| (world.mpi_s / world.wall_s).min(1.0))),
        C::number("sent", Bytes, |world| world.bytes_sent),
        C::number("received", Bytes, |world| world.bytes_received),
        C::text("command", |world| world.command.to_string()),
    ]
}

pub fn print_worlds(document: &mut impl Document, report: &Report) {
    let title = format!("Worlds, of which this report covers number {}", report.job.world);
    print_first_rows(document, &title, &world_columns(), &report.worlds);
}

pub fn worlds_section(report: &Report) -> Option<Section> {
    let explanation = format!(
        "Each spawn starts a world with ranks of its own. This page covers world {}; perfreport --world chooses another.",
        report.job.world
    );
    Section::of_table("Worlds", &explanation, Table::for_page(&world_columns(), &report.worlds))
}
