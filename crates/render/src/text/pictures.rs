//! The timeline and the communication matrix, drawn with characters.

use perfmpi_report::Report;
use perfmpi_units::{bytes, count, seconds};

use super::layout::Page;

pub const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
pub const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: usize = 12;
const MOST_LINES_PER_TRACK: usize = 4;
const LARGEST_EXACT_MATRIX: u32 = 4;
const LARGEST_MATRIX: u32 = 24;

fn symbol(symbols: &[char], share: f32) -> char {
    symbols[((share * symbols.len() as f32) as usize).min(symbols.len() - 1)]
}

/// One character for each column: the mean of the values that fall under it.
pub fn strip(values: &[Option<f32>], columns: usize, symbols: &[char]) -> String {
    let column = |column: usize| {
        let first = column * values.len() / columns;
        let known: Vec<f32> =
            values[first..((column + 1) * values.len() / columns).max(first + 1)].iter().flatten().copied().collect();
        if known.is_empty() { ' ' } else { symbol(symbols, known.iter().sum::<f32>() / known.len() as f32) }
    };
    (0..columns).map(column).collect()
}

/// `shown` are places in the report's ranks.
pub fn timeline(page: &mut Page, report: &Report, shown: &[usize]) {
    let (timeline, columns) = (&report.timeline, page.width - LABEL_WIDTH - 4);
    let Some(waiting) = timeline.layer("wait") else { return };
    page.heading("Waiting over time (· under 20 %, █ over 80 %; a pale row holds the others up)");
    let mut row = |label: &str, content: &str| page.line(&format!("  {label:<LABEL_WIDTH$.LABEL_WIDTH$}  {content}"));
    for &at in shown {
        row(&format!("rank {}", report.ranks[at].rank), &strip(waiting.row(at), columns, &SHADES));
    }
    for (key, prefix) in [("node_cpu", "CPU "), ("gpu_utilisation", "")] {
        for line in timeline.track(key).iter().flat_map(|track| &track.lines).take(MOST_LINES_PER_TRACK) {
            row(&format!("{prefix}{}", line.label), &strip(&line.values, columns, &LEVELS));
        }
    }
    let (from, to) = (seconds(report.job.from_s), seconds(report.job.to_s));
    row("", &format!("{from}{to:>width$}", width = columns - from.chars().count()));
}

pub fn matrix(page: &mut Page, report: &Report) {
    if report.pairs.is_empty() {
        return;
    }
    let matrix = report.matrix.at_most(LARGEST_MATRIX);
    let most = matrix.cells.iter().map(|cell| cell.3).max().unwrap_or(0);
    let exact = matrix.size <= LARGEST_EXACT_MATRIX;
    let scale = if exact { String::new() } else { format!("; █ is {}", bytes(most)) };
    let groups = if matrix.group > 1 { format!(", in groups of {} ranks", matrix.group) } else { String::new() };
    page.heading(&format!("Point-to-point bytes (rows send to columns{groups}{scale})"));

    let width = if exact { 9 } else { 2 };
    let label_every = if exact { 1 } else { 4 };
    let label = |column: u32| match exact {
        true => format!("{column:>width$}"),
        false => format!("{:<span$}", column * matrix.group, span = width * label_every),
    };
    page.line(&format!("  {:6}{}", "", (0..matrix.size).step_by(label_every).map(label).collect::<String>()));
    for row in 0..matrix.size {
        let cell = |column: u32| match matrix.cells.iter().find(|cell| (cell.0, cell.1) == (row, column)) {
            None if exact => format!("{:>width$}", "-"),
            None => "· ".into(),
            Some(cell) if exact => format!("{:>width$}", bytes(cell.3)),
            Some(cell) => symbol(&SHADES[1..], cell.3 as f32 / most.max(1) as f32).to_string().repeat(width),
        };
        page.line(&format!("  {:>5} {}", row * matrix.group, (0..matrix.size).map(cell).collect::<String>()));
    }
    page.heading("Busiest pairs");
    let busiest = report.busiest_pairs(5).into_iter().map(|pair| {
        let received = pair.messages_received.map_or("-".into(), count);
        [pair.src.to_string(), pair.dst.to_string(), bytes(pair.bytes), count(pair.messages), received]
    });
    page.table(["from", "to", "bytes", "messages", "received"], busiest);
}
