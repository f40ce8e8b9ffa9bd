//! What a notebook shows of its cells. Each view is text, with HTML or a picture beside it.

mod plot;

use std::collections::BTreeMap;

use perfmpi_analysis::notebook::{CellReport, Plot, Resource, Spread, Use};
use perfmpi_dataset::tables::{Gpu, LevelSample};
use perfmpi_dataset::{Name, ranges};
use perfmpi_units::{amount, bytes, percent, seconds, size};
use serde::Serialize;

use crate::Page;
use crate::blocks::{Blocks, escaped};
use crate::tables::{Layout, or_dash};

const WIDTH: usize = 100;

/// Jupyter's MIME bundle.
#[derive(Default, Serialize)]
pub struct Shown {
    #[serde(rename = "text/plain")]
    pub text: String,
    #[serde(rename = "text/html", skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    #[serde(rename = "image/svg+xml", skip_serializing_if = "Option::is_none")]
    pub svg: Option<String>,
}

/// Lays the same out as text and as HTML.
struct Both(Page, Blocks);

impl Both {
    fn new() -> Self {
        Self(Page { width: WIDTH, text: String::new() }, Blocks::default())
    }

    fn shown(self) -> Shown {
        Shown { text: self.0.text, html: Some(self.1.fragment()), svg: None }
    }
}

impl Layout for Both {
    fn heading(&mut self, heading: &str) {
        self.paragraph("", heading);
    }

    fn paragraph(&mut self, lead: &str, text: &str) {
        self.0.paragraph(lead, text);
        self.1.paragraph(lead, text);
    }

    fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows: Vec<_> = rows.into_iter().collect();
        self.0.table(headings, rows.clone());
        self.1.table(headings, rows);
    }
}

fn whose(level: Name) -> &'static str {
    match level.0 {
        "user" => "all your processes",
        "node" => "the whole node",
        "slurm" => "the Slurm job on this node",
        _ => "the kernel and its children",
    }
}

fn title(resource: Resource, level: Name) -> String {
    let is_of_disks = level.0 == "node" && matches!(resource, Resource::Read | Resource::Written);
    format!("{}{}", resource.title(), if is_of_disks { ", on disks" } else { "" })
}

fn name_cells(cells: &[u32]) -> String {
    format!("Cell{} {}", if cells.len() == 1 { "" } else { "s" }, ranges::format(cells.iter().copied()))
}

fn ending(outcome: Option<Name>) -> Option<&'static str> {
    Some(outcome.map_or("unfinished", |outcome| outcome.0)).filter(|&outcome| outcome != "finished")
}

/// `outcome` is that of the last of the cells.
pub fn summary(cells: &[u32], outcome: Option<Name>, level: Name, used: &Use) -> Shown {
    let mut page = Both::new();
    let facts = [Some(&*seconds(used.sampled_s)), ending(outcome), used.bound.map(|bound| bound.words())]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    let scope = if level.0 == "process" { String::new() } else { format!(", with {}", whose(level)) };
    page.paragraph("", &format!("{}{scope}: {facts}.", name_cells(cells)));
    if let Some(held) = used.unused_gpu_bytes {
        page.paragraph(
            "! ",
            &format!("A GPU is held and unused: {} of its memory is taken while it idles.", bytes(held)),
        );
    }
    let row = |resource: Resource| {
        let (Spread { min, mean, max, limit }, show) = (used.of(resource)?, |value| resource.unit().show(value));
        Some([title(resource, level), show(min), show(mean), show(max), limit.map(show).unwrap_or_default()])
    };
    page.table(["<", "min", "mean", "max", "of"], Resource::ALL.into_iter().filter_map(row));
    page.shown()
}

const HISTORY: [&str; 7] = ["cell", "time", "cores", "memory", "GPU", "<", "<code"];

fn history_row(cell: &CellReport, level: Name) -> [String; 7] {
    let used = cell.levels.get(&level).cloned().unwrap_or_default();
    let notes = [ending(cell.outcome), used.bound.map(|it| it.words()), used.unused_gpu_bytes.map(|_| "GPU unused")];
    let mut lines = cell.code.0.lines().map(str::trim).filter(|line| !line.is_empty());
    [
        cell.cell.to_string(),
        seconds(cell.duration_s),
        or_dash(used.cpu_cores, |cpu| amount(cpu.mean)),
        or_dash(used.memory_bytes, |memory| size(memory.max)),
        or_dash(used.gpu_utilisation, |gpu| percent(gpu.mean)),
        notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
        format!("{}{}", lines.next().unwrap_or_default(), if lines.next().is_some() { " …" } else { "" }),
    ]
}

fn history_heading(level: Name) -> String {
    format!("Mean cores and GPU, and peak memory, of {}.", whose(level))
}

/// For a report on the whole run. Of many cells it has the longest.
pub(crate) fn cells<L: Layout>(page: &mut L, cells: &[CellReport]) {
    const MOST: usize = 25;
    let (mut shown, level): (Vec<_>, _) = (cells.iter().collect(), Name::new("process"));
    shown.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
    shown.truncate(MOST);
    shown.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    if !cells.is_empty() {
        page.heading(&if cells.len() > MOST {
            format!("Cells (the longest {MOST} of {})", cells.len())
        } else {
            "Cells".into()
        });
        page.paragraph("  ", &history_heading(level));
        page.table(HISTORY, shown.into_iter().map(|cell| history_row(cell, level)));
    }
}

/// The text has each cell's first line, and the HTML all of its code.
pub fn history(cells: &[CellReport], level: Name) -> Shown {
    let (mut page, rows) = (Both::new(), cells.iter().map(|cell| history_row(cell, level)));
    page.paragraph("", &history_heading(level));
    page.0.table(HISTORY, rows.clone());
    let with_code = |(mut row, cell): ([String; 7], &CellReport)| {
        row = row.map(|text| escaped(&text));
        let lines: Vec<_> = cell.code.0.trim_end().lines().map(|line| escaped(&line.replace('\t', "    "))).collect();
        row[HISTORY.len() - 1] =
            format!(r#"<pre style="margin: 0; background: none; font-family: monospace">{}</pre>"#, lines.join("\n"));
        row.into()
    };
    let table = crate::blocks::plain_table(&HISTORY.map(String::from), rows.zip(cells).map(with_code));
    let shown = page.shown();
    Shown { html: shown.html.map(|html| html + &table), ..shown }
}

pub fn plot(plot: &Plot) -> Shown {
    let cells: Vec<u32> = plot.cells.iter().map(|stretch| stretch.cell).collect();
    let caption = format!("{}: {}", name_cells(&cells), whose(plot.level));
    Shown { svg: Some(plot::svg(plot, &caption)), text: format!("A plot. {caption}.\n"), html: None }
}

/// `limits` has a sample of each level.
pub fn hardware(
    host: Name,
    processor: Option<&str>,
    limits: &BTreeMap<Name, LevelSample>,
    gpus: &[(Gpu, Option<u64>)],
) -> Shown {
    let mut page = Both::new();
    page.paragraph("", &[Some(host.0), processor].into_iter().flatten().collect::<Vec<_>>().join(": "));
    let row = |(level, title): (&str, &str)| {
        let sample = limits.get(&Name::new(level))?;
        Some([title.into(), or_dash(sample.cores, amount), or_dash(sample.memory_limit_bytes, bytes)])
    };
    let levels = [("process", "The kernel may use"), ("slurm", "The Slurm job has here"), ("node", "The node has")];
    page.table(["<", "cores", "memory"], levels.into_iter().filter_map(row));
    let row = |(gpu, memory): &(Gpu, Option<u64>)| {
        [gpu.gpu.to_string(), or_dash(gpu.name, |it| it.to_string()), or_dash(*memory, bytes)]
    };
    match gpus {
        [] => page.paragraph("", "No GPU is visible through NVML."),
        _ => page.table(["GPU", "<model", "memory"], gpus.iter().map(row)),
    }
    page.shown()
}
