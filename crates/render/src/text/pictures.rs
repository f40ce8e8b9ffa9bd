//! The timeline and the communication matrix, drawn with characters.

use perfmpi_analysis::totals::Matrix;
use perfmpi_report::Report;
use perfmpi_units::{bytes, seconds};

use super::PlainText;
use crate::document::Document;
use crate::sections::calls;

pub const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
pub const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: usize = 12;
const MAX_LINES_PER_TRACK: usize = 4;

/// A larger matrix has shades in place of numbers.
const MAX_NUMERIC_MATRIX_SIZE: u32 = 4;
const MAX_MATRIX_SIZE: u32 = 24;

fn symbol(symbols: &[char], fraction: f32) -> char {
    symbols[((fraction * symbols.len() as f32) as usize).min(symbols.len() - 1)]
}

/// Each character is for the mean of the fractions that fall under it.
pub fn sparkline(fractions: &[Option<f32>], width: usize, symbols: &[char]) -> String {
    let character = |column: usize| {
        let first = column * fractions.len() / width;
        let end = ((column + 1) * fractions.len() / width).max(first + 1);
        let known: Vec<f32> = fractions[first..end].iter().flatten().copied().collect();
        if known.is_empty() { ' ' } else { symbol(symbols, known.iter().sum::<f32>() / known.len() as f32) }
    };
    (0..width).map(character).collect()
}

/// `shown` are indices into the report's ranks.
pub fn print_timeline(document: &mut PlainText, report: &Report, shown: &[usize]) {
    let timeline = &report.timeline;
    let Some(waiting) = timeline.layer("wait") else { return };
    let width = document.width - LABEL_WIDTH - 4;
    document.heading("Waiting over time (· under 20 %, █ over 80 %; a pale row holds the others up)");
    let mut print_row = |label: &str, content: &str| {
        document.line(&format!("  {label:<LABEL_WIDTH$.LABEL_WIDTH$}  {content}"));
    };
    for &index in shown {
        print_row(&format!("rank {}", report.ranks[index].rank), &sparkline(waiting.row(index), width, &SHADES));
    }
    for (key, prefix) in [("node_cpu", "CPU "), ("gpu_utilisation", "")] {
        let Some(track) = timeline.track(key) else { continue };
        for line in track.lines.iter().take(MAX_LINES_PER_TRACK) {
            print_row(&format!("{prefix}{}", line.label), &sparkline(&line.values, width, &LEVELS));
        }
    }
    let from = seconds(report.job.from_s);
    let room = width - from.chars().count();
    print_row("", &format!("{from}{:>room$}", seconds(report.job.to_s)));
}

pub fn print_matrix(document: &mut PlainText, report: &Report) {
    if report.pairs.is_empty() {
        return;
    }
    let matrix = report.matrix.at_most(MAX_MATRIX_SIZE);
    let groups = if matrix.group > 1 { format!(", in groups of {} ranks", matrix.group) } else { String::new() };
    if matrix.size <= MAX_NUMERIC_MATRIX_SIZE {
        document.heading(&format!("Point-to-point bytes (rows send to columns{groups})"));
        let labels = (0..matrix.size).map(|column| format!("{column:>9}"));
        print_grid(document, &matrix, labels.collect(), |sent| format!("{:>9}", sent.map_or("-".into(), bytes)));
    } else {
        let max_bytes = matrix.cells.iter().map(|&(.., sent)| sent).max().unwrap_or(0);
        document.heading(&format!("Point-to-point bytes (rows send to columns{groups}; █ is {})", bytes(max_bytes)));
        let labels = (0..matrix.size).step_by(4).map(|column| format!("{:<8}", column * matrix.group));
        print_grid(document, &matrix, labels.collect(), |sent| match sent {
            Some(sent) => symbol(&SHADES[1..], sent as f32 / max_bytes.max(1) as f32).to_string().repeat(2),
            None => "· ".into(),
        });
    }
    calls::print_busiest_pairs(document, report);
}

/// `show` gets the bytes of a cell, if it has traffic.
fn print_grid(document: &mut PlainText, matrix: &Matrix, labels: String, show: impl Fn(Option<u64>) -> String) {
    let sent = |row: u32, column: u32| {
        let cell = matrix.cells.iter().find(|cell| (cell.0, cell.1) == (row, column));
        cell.map(|&(.., sent)| sent)
    };
    document.line(&format!("  {:6}{labels}", ""));
    for row in 0..matrix.size {
        let cells: String = (0..matrix.size).map(|column| show(sent(row, column))).collect();
        document.line(&format!("  {:>5} {cells}", row * matrix.group));
    }
}
