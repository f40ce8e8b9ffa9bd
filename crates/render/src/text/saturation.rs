//! The GPUs' metrics and maps, drawn with characters.

use perfmpi_analysis::distribution::Distribution;
use perfmpi_analysis::saturation::Saturation;

use super::pictures::{LEVELS, SHADES, sparkline};
use super::{PlainText, shorten};
use crate::document::Document;
use crate::escape::printable;
use crate::sections::gpus::{self, MAX_GPUS};
use crate::table::{Column, Table};

/// What each table takes beside its column of time.
const METRICS_MARGIN: usize = 58;
const MAP_MARGIN: usize = 22;

const HISTOGRAM_WIDTH: usize = 10;
const MIN_VISIBLE_FRACTION: f32 = 0.005;

pub fn print(document: &mut PlainText, saturation: &Saturation) {
    document.heading("GPU saturation");
    document.paragraphs("  ", &saturation.notes);
    document.line("");
    print_metrics(document, &saturation.metrics);
    gpus::print_idle_time(document, saturation);
    print_map(document, saturation);
}

fn print_metrics(document: &mut PlainText, metrics: &[Distribution]) {
    let width = document.width.saturating_sub(METRICS_MARGIN).max(8);
    let columns = [
        Column::text("", |row: &Distribution| row.metric.title.to_owned()),
        Column::text("mean", |row: &Distribution| row.mean.map(|mean| row.metric.unit.show(mean))).align_right(),
        Column::text("median over time", |row| median_over_time(row, width)),
        Column::text("histogram", histogram),
        Column::text("from 0 to", |row: &Distribution| row.metric.unit.show(row.top)),
    ];
    document.table(Table::for_print(&columns, metrics));
}

fn median_over_time(distribution: &Distribution, width: usize) -> String {
    let top = distribution.top as f32;
    let fractions: Vec<_> = distribution.median.iter().map(|value| value.map(|value| value / top)).collect();
    sparkline(&fractions, width, &LEVELS)
}

fn histogram(distribution: &Distribution) -> String {
    let pairs = distribution.histogram.chunks(2).map(|pair| pair.iter().sum());
    let fractions: Vec<_> = pairs.map(|sum: f32| (sum >= MIN_VISIBLE_FRACTION).then_some(sum)).collect();
    format!("│{}│", sparkline(&fractions, HISTOGRAM_WIDTH, &LEVELS))
}

fn print_map(document: &mut PlainText, saturation: &Saturation) {
    let Some(map) = saturation.maps.first().filter(|_| saturation.gpus_per_row == 1) else { return };
    document.heading(&format!("{} over time (· under 20 %, █ over 80 %)", map.metric.title));
    let width = document.width - MAP_MARGIN;
    let columns = [
        Column::text("", |&gpu: &usize| shorten(&printable(&saturation.gpus[gpu].label), MAP_MARGIN - 4)),
        Column::text("", |&gpu: &usize| sparkline(map.row(gpu), width, &SHADES)),
    ];
    document.table(Table::for_print(&columns, saturation.notable(MAX_GPUS)));
}
