//! The GPUs' metrics and maps, drawn with characters.

use perfmpi_analysis::distribution::Distribution;
use perfmpi_analysis::saturation::Saturation;

use super::layout::Page;
use super::pictures::{LEVELS, SHADES, strip};
use crate::tables::gpus::{MOST_GPUS, uses};
use crate::tables::or_dash;

/// What the table of metrics takes beside its plots of time.
const BESIDE_PLOTS: usize = 58;
const BESIDE_MAP: usize = 22;

pub fn saturation(page: &mut Page, saturation: &Saturation) {
    page.heading("GPU saturation");
    saturation.notes.iter().for_each(|note| page.paragraph("  ", note));
    page.line("");
    let columns = page.width.saturating_sub(BESIDE_PLOTS).max(8);
    let row = |Distribution { metric, mean, top, histogram, median, .. }: &Distribution| {
        let scaled: Vec<_> = median.iter().map(|value| value.map(|value| value / *top as f32)).collect();
        let pairs = histogram.chunks(2).map(|pair| Some(pair.iter().sum()).filter(|&share| share >= 0.005));
        let (course, spread) = (strip(&scaled, columns, &LEVELS), strip(&pairs.collect::<Vec<_>>(), 10, &LEVELS));
        [
            metric.title.into(),
            or_dash(*mean, |it| metric.unit.show(it)),
            course,
            format!("│{spread}│"),
            metric.unit.show(*top),
        ]
    };
    page.table(["<", "mean", "<median over time", "<histogram", "<from 0 to"], saturation.metrics.iter().map(row));
    uses(page, saturation);

    let Some(map) = saturation.maps.first().filter(|_| saturation.gpus_per_row == 1) else { return };
    page.heading(&format!("{} over time (· under 20 %, █ over 80 %)", map.metric.title));
    let columns = page.width - BESIDE_MAP;
    let row = |at: usize| {
        let label = super::layout::shorten(&crate::printable(&saturation.gpus[at].label), BESIDE_MAP - 4);
        [label, strip(map.row(at), columns, &SHADES)]
    };
    page.table(["<", "<"], saturation.notable(MOST_GPUS).into_iter().map(row));
}
