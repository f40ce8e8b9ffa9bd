//! Draws a look in the terminal, and takes the keys.

use anyhow::Result;
use perfmpi_diagnosis::Severity;
use perfmpi_render::printable;
use perfmpi_report::pulse::RankPulse;
use perfmpi_units::seconds;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Sparkline, Table, Wrap};

use crate::log::Entry;
use crate::watch::Look;
use crate::wording::{self, HEADINGS};

const HOST: usize = 1;
const GPU: usize = 6;
const CALL: usize = 7;
const WIDEST_HOST: usize = 16;

/// Below this many columns, the host gives way to the line.
const WIDE: u16 = 100;

type Key = fn(&RankPulse) -> f64;

/// The heading, and what is largest first.
const ORDERS: [(&str, Key); 5] = [
    ("blame", |rank| rank.blame),
    ("rank", |rank| -f64::from(rank.rank)),
    ("waits", |rank| rank.waiting.unwrap_or(0.0)),
    ("cores", |rank| rank.cores.unwrap_or(0.0)),
    ("memory", |rank| rank.memory_bytes.unwrap_or(0.0)),
];

#[derive(Default)]
pub struct Screen {
    look: Option<Look>,
    /// Why the latest look failed.
    trouble: Option<String>,
    order: usize,
    first_row: usize,
    rows_shown: usize,
    shows_all_findings: bool,
}

fn titled(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("{title} "))
}

impl Screen {
    pub fn take(&mut self, look: Result<Look>) {
        self.trouble = look.as_ref().err().map(|error| printable(&format!("{error:#}")));
        self.look = look.ok().or(self.look.take());
    }

    /// False to quit.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        match key.code {
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return false,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Char('s' | 'S') => (self.order, self.first_row) = ((self.order + 1) % ORDERS.len(), 0),
            KeyCode::Char('f' | 'F') => (self.shows_all_findings, self.first_row) = (!self.shows_all_findings, 0),
            KeyCode::Down | KeyCode::Char('j') => self.first_row += 1,
            KeyCode::Up | KeyCode::Char('k') => self.first_row = self.first_row.saturating_sub(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.first_row += self.rows_shown,
            KeyCode::PageUp => self.first_row = self.first_row.saturating_sub(self.rows_shown),
            KeyCode::Home => self.first_row = 0,
            KeyCode::End => self.first_row = usize::MAX / 2,
            _ => {}
        }
        true
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        let Some(look) = &self.look else {
            let state = self.trouble.as_ref().map_or("Reading…".into(), |why| format!("Waiting for a job: {why}"));
            frame.render_widget(Paragraph::new(state).wrap(Wrap { trim: true }), body);
            return frame.render_widget(Line::from("q quit").dim(), footer);
        };
        let mut opening = vec![
            Line::from(vec!["perfmpi top: ".bold(), printable(look.report.job.command.0).into()]),
            wording::job(look).into(),
            wording::steps(look).bold().into(),
        ];
        opening.extend(wording::gpus(look).map(Line::from));
        opening.extend(self.trouble.as_ref().map(|why| Line::from(format!("Not updated: {why}")).yellow()));
        let [top, rest] = Layout::vertical([Constraint::Length(opening.len() as u16), Constraint::Fill(1)]).areas(body);
        frame.render_widget(Paragraph::new(opening), top);
        let (mut findings, title) =
            (self.findings(look, body.width.into()), format!("Findings ({})", look.findings.len()));
        let (count, others) = if self.shows_all_findings {
            let count = findings.len();
            self.rows_shown = usize::from(rest.height.saturating_sub(1));
            self.first_row = self.first_row.min(count.saturating_sub(self.rows_shown));
            frame.render_widget(Paragraph::new(findings.split_off(self.first_row)).block(titled(title)), rest);
            (count, "f back to the ranks".into())
        } else {
            findings.truncate((usize::from(body.height) / 3).max(2));
            let trend_height = if look.pulse.trend.is_empty() { 0 } else { 2 + body.height / 12 };
            let lengths = [trend_height, findings.len() as u16 + 1].map(Constraint::Length);
            let [trend, middle, ranks] = Layout::vertical([lengths[0], lengths[1], Constraint::Fill(1)]).areas(rest);
            draw_trend(frame, trend, look);
            frame.render_widget(Paragraph::new(findings).block(titled(title)), middle);
            self.rows_shown = usize::from(ranks.height.saturating_sub(2));
            self.first_row = self.first_row.min(look.pulse.ranks.len().saturating_sub(self.rows_shown));
            self.draw_ranks(frame, ranks, look);
            (look.pulse.ranks.len(), format!("s sort ({})   f findings in full", ORDERS[self.order].0))
        };
        let shown =
            format!("{}-{} of {count}", self.first_row + 1, (self.first_row + self.rows_shown.max(1)).min(count));
        frame.render_widget(Line::from(format!("q quit   ↑↓ scroll ({shown})   {others}")).dim(), footer);
    }

    fn findings(&self, look: &Look, width: usize) -> Vec<Line<'static>> {
        if look.findings.is_empty() {
            return vec![wording::no_findings(look).into()];
        }
        let wrapped = |label: &str, text: String, style: Style| -> Vec<Line> {
            let indent = " ".repeat(label.len());
            let options = textwrap::Options::new(width).initial_indent(label).subsequent_indent(&indent);
            textwrap::wrap(&text, options).into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
        };
        let lines = |(at, entry): (usize, &Entry)| {
            let colour = match entry.finding.severity {
                _ if !entry.is_current => Color::Reset,
                Severity::Critical => Color::Red,
                Severity::Warning => Color::Yellow,
                Severity::Note => Color::Reset,
            };
            let mut lines = wrapped("", wording::headline(entry), Style::new().fg(colour).bold());
            let most_details = if self.shows_all_findings { usize::MAX } else { 2 - at.min(1) };
            for (label, text) in wording::details(entry).take(most_details) {
                lines.extend(wrapped(label, text, Style::new()));
            }
            for text in entry.finding.evidence.iter().filter(|_| self.shows_all_findings) {
                lines.extend(wrapped("       - ", printable(text), Style::new()));
            }
            lines
        };
        look.findings.iter().enumerate().flat_map(lines).collect()
    }

    fn draw_ranks(&self, frame: &mut Frame, area: Rect, look: &Look) {
        let (sorted_by, key) = ORDERS[self.order];
        let mut ranks: Vec<&RankPulse> = look.pulse.ranks.iter().collect();
        ranks.sort_by(|a, b| key(b).total_cmp(&key(a)));
        let rows = ranks.iter().skip(self.first_row).take(self.rows_shown);
        let rows: Vec<[String; 9]> = rows.map(|rank| wording::cells(rank, wording::is_finished(look))).collect();
        let is_shown = |&column: &usize| match column {
            HOST => area.width >= WIDE,
            GPU => ranks.iter().any(|rank| rank.gpu.is_some()),
            _ => true,
        };
        let columns: Vec<usize> = (0..HEADINGS.len()).filter(is_shown).collect();
        // Widths that follow the text would jump at every look.
        let width = |&column: &usize| {
            let widest = rows.iter().map(|row| Span::raw(&row[column]).width()).max().unwrap_or(0);
            match column {
                HOST => Constraint::Length(widest.clamp(4, WIDEST_HOST) as u16),
                CALL => Constraint::Length(widest.max(15) as u16),
                8 => Constraint::Fill(1),
                _ => Constraint::Length([4, 0, 5, 5, 5, 7, 5][column].max(widest) as u16),
            }
        };
        let aligned = |column: usize, text: Span<'static>| match HEADINGS[column].starts_with('<') {
            true => Line::from(text),
            false => Line::from(text).right_aligned(),
        };
        let heading = |&column: &usize| {
            let title = Span::raw(HEADINGS[column].trim_start_matches('<')).bold();
            aligned(column, if title.content == sorted_by { title.underlined() } else { title })
        };
        let row = |cells: &[String; 9]| Row::new(columns.iter().map(|&at| aligned(at, cells[at].clone().into())));
        let table = Table::new(rows.iter().map(row), columns.iter().map(width))
            .header(Row::new(columns.iter().map(heading)))
            .column_spacing(2);
        frame.render_widget(table.block(titled(wording::ranks_title(&look.pulse))), area);
    }
}

fn draw_trend(frame: &mut Frame, area: Rect, Look { pulse, report, .. }: &Look) {
    let (trend, columns) = (&pulse.trend, usize::from(area.width));
    let column = |column: usize| {
        let first = column * trend.len() / columns;
        let under = trend.iter().take(((column + 1) * trend.len() / columns).max(first + 1)).skip(first).flatten();
        under.copied().reduce(f32::max).map_or(0, |step_s| (f64::from(step_s) * 1e9) as u64)
    };
    let steps_ns: Vec<u64> = (0..columns).map(column).collect();
    let longest = seconds(steps_ns.iter().max().map_or(0.0, |&ns| ns as f64 / 1e9));
    let title = format!("Step time over the last {}, from 0 to {longest}", seconds(report.job.duration_s));
    frame.render_widget(Sparkline::default().data(&steps_ns).block(titled(title)).cyan(), area);
}
