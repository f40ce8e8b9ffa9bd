//! Draws a snapshot in the terminal, and takes the keys.

use anyhow::Result;
use perfmpi_diagnosis::Severity;
use perfmpi_render::printable;
use perfmpi_render::table::{Align, Header};
use perfmpi_report::live_status::RankStatus;
use perfmpi_units::seconds;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Sparkline, Table, Wrap};

use crate::log::Entry;
use crate::monitor::Snapshot;
use crate::text;

const MAX_HOST_WIDTH: usize = 16;

/// In a narrower terminal, the host gives way to the line.
const MIN_WIDTH_WITH_HOSTS: u16 = 100;

type SortKey = fn(&RankStatus) -> f64;

/// The column's title, and what is largest first.
const SORT_ORDERS: [(&str, SortKey); 5] = [
    ("blame", |rank| rank.blame),
    ("rank", |rank| -f64::from(rank.rank)),
    ("waits", |rank| rank.waiting.unwrap_or(0.0)),
    ("cores", |rank| rank.cores.unwrap_or(0.0)),
    ("memory", |rank| rank.memory_bytes.unwrap_or(0.0)),
];

#[derive(Default)]
pub struct Screen {
    snapshot: Option<Snapshot>,
    /// Why the latest snapshot failed.
    error: Option<String>,
    view: View,
}

/// What the user has chosen.
#[derive(Default)]
struct View {
    sort_order: usize,
    page: Page,
    scroll: Scroll,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Page {
    #[default]
    Overview,
    Findings,
    Hotspots,
}

#[derive(Default)]
struct Scroll {
    first_row: usize,
    visible_rows: usize,
    total_rows: usize,
}

pub fn is_quit(key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Char('q' | 'Q') | KeyCode::Esc => true,
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        _ => false,
    }
}

impl Screen {
    pub fn update(&mut self, snapshot: Result<Snapshot>) {
        match snapshot {
            Ok(snapshot) => {
                self.snapshot = Some(snapshot);
                self.error = None;
            }
            Err(error) => self.error = Some(printable(&format!("{error:#}"))),
        }
    }

    pub fn press(&mut self, key: KeyCode) {
        let view = &mut self.view;
        match key {
            KeyCode::Char('s' | 'S') => {
                view.sort_order = (view.sort_order + 1) % SORT_ORDERS.len();
                view.scroll.first_row = 0;
            }
            KeyCode::Char('f' | 'F') => view.toggle(Page::Findings),
            KeyCode::Char('h' | 'H') => view.toggle(Page::Hotspots),
            _ => view.scroll.press(key),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        let Some(snapshot) = &self.snapshot else {
            let state = self.error.as_ref().map_or("Reading…".into(), |why| format!("Waiting for a job: {why}"));
            frame.render_widget(Paragraph::new(state).wrap(Wrap { trim: true }), body);
            return frame.render_widget(Line::from("q quit").dim(), footer);
        };
        let header = header_lines(snapshot, self.error.as_deref());
        let [top, rest] = Layout::vertical([Constraint::Length(header.len() as u16), Constraint::Fill(1)]).areas(body);
        frame.render_widget(Paragraph::new(header), top);
        match self.view.page {
            Page::Overview => self.view.draw_overview(frame, rest, body.height, snapshot),
            Page::Findings => self.view.draw_all_findings(frame, rest, snapshot),
            Page::Hotspots => self.view.draw_hotspots(frame, rest, snapshot),
        }
        frame.render_widget(Line::from(self.view.key_help()).dim(), footer);
    }
}

impl Scroll {
    fn press(&mut self, key: KeyCode) {
        self.first_row = match key {
            KeyCode::Down | KeyCode::Char('j') => self.first_row + 1,
            KeyCode::Up | KeyCode::Char('k') => self.first_row.saturating_sub(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.first_row + self.visible_rows,
            KeyCode::PageUp => self.first_row.saturating_sub(self.visible_rows),
            KeyCode::Home => 0,
            KeyCode::End => usize::MAX / 2,
            _ => self.first_row,
        };
    }

    fn fit(&mut self, total_rows: usize, visible_rows: u16) {
        self.total_rows = total_rows;
        self.visible_rows = visible_rows.into();
        self.first_row = self.first_row.min(total_rows.saturating_sub(self.visible_rows));
    }

    fn position(&self) -> String {
        let last = (self.first_row + self.visible_rows.max(1)).min(self.total_rows);
        format!("{}-{last} of {}", self.first_row + 1, self.total_rows)
    }
}

impl View {
    fn toggle(&mut self, page: Page) {
        self.page = if self.page == page { Page::Overview } else { page };
        self.scroll.first_row = 0;
    }

    fn key_help(&self) -> String {
        let others = match self.page {
            Page::Overview => format!("s sort ({})  f findings in full  h hotspots", SORT_ORDERS[self.sort_order].0),
            Page::Findings => "f back to the ranks".into(),
            Page::Hotspots => "h back to the ranks".into(),
        };
        format!("q quit  ↑↓ scroll ({})  {others}", self.scroll.position())
    }

    fn draw_all_findings(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
        let mut lines = self.finding_lines(snapshot, area.width.into());
        self.scroll.fit(lines.len(), area.height.saturating_sub(1));
        draw_findings(frame, area, snapshot, lines.split_off(self.scroll.first_row));
    }

    fn draw_hotspots(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
        let text = text::hotspots(snapshot, area.width.into());
        self.scroll.fit(text.lines().count(), area.height);
        let lines: Vec<Line> = text.lines().skip(self.scroll.first_row).map(Line::from).collect();
        frame.render_widget(Paragraph::new(lines), area);
    }

    fn draw_overview(&mut self, frame: &mut Frame, area: Rect, screen_height: u16, snapshot: &Snapshot) {
        let mut lines = self.finding_lines(snapshot, area.width.into());
        lines.truncate((usize::from(screen_height) / 3).max(2));
        let trend_height = if snapshot.status.trend.is_empty() { 0 } else { 2 + screen_height / 12 };
        let heights =
            [Constraint::Length(trend_height), Constraint::Length(lines.len() as u16 + 1), Constraint::Fill(1)];
        let [trend, findings, ranks] = Layout::vertical(heights).areas(area);
        draw_trend(frame, trend, snapshot);
        draw_findings(frame, findings, snapshot, lines);
        self.scroll.fit(snapshot.status.ranks.len(), ranks.height.saturating_sub(2));
        self.draw_ranks(frame, ranks, snapshot);
    }

    fn finding_lines(&self, snapshot: &Snapshot, width: usize) -> Vec<Line<'static>> {
        if snapshot.findings.is_empty() {
            return vec![text::no_findings(snapshot).into()];
        }
        let mut lines = vec![];
        for (index, entry) in snapshot.findings.iter().enumerate() {
            lines.extend(wrapped("", &text::headline(entry), headline_style(entry), width));
            let max_details = match index {
                _ if self.page == Page::Findings => usize::MAX,
                0 => 2,
                _ => 1,
            };
            for (label, detail) in text::details(entry).into_iter().take(max_details) {
                lines.extend(wrapped(label, &detail, Style::new(), width));
            }
            if self.page == Page::Findings {
                for sentence in &entry.finding.evidence {
                    lines.extend(wrapped("       - ", &printable(sentence), Style::new(), width));
                }
            }
        }
        lines
    }

    fn draw_ranks(&self, frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
        let (sorted_by, key) = SORT_ORDERS[self.sort_order];
        let mut ranks: Vec<&RankStatus> = snapshot.status.ranks.iter().collect();
        ranks.sort_by(|a, b| key(b).total_cmp(&key(a)));
        let has_gpus = ranks.iter().any(|rank| rank.gpu.is_some());
        let visible = ranks.into_iter().skip(self.scroll.first_row).take(self.scroll.visible_rows);
        let table = text::ranks_table(snapshot, visible);

        let mut titles = vec![];
        let mut widths = vec![];
        let mut rows = vec![vec![]; table.rows.len()];
        for (column, header) in table.headers.iter().enumerate() {
            let is_shown = match header.title.as_str() {
                "host" => area.width >= MIN_WIDTH_WITH_HOSTS,
                "GPU" => has_gpus,
                _ => true,
            };
            if !is_shown {
                continue;
            }
            let title = Span::raw(header.title.clone()).bold();
            titles.push(aligned(header, if header.title == sorted_by { title.underlined() } else { title }));
            let cells: Vec<Span> = table.rows.iter().map(|row| printable(&row[column].text()).into()).collect();
            widths.push(column_width(header, cells.iter().map(Span::width).max().unwrap_or(0)));
            for (row, cell) in rows.iter_mut().zip(cells) {
                row.push(aligned(header, cell));
            }
        }
        let table = Table::new(rows.into_iter().map(Row::new), widths).header(Row::new(titles)).column_spacing(2);
        frame.render_widget(table.block(titled(&text::ranks_title(&snapshot.status))), area);
    }
}

fn header_lines(snapshot: &Snapshot, error: Option<&str>) -> Vec<Line<'static>> {
    let mut lines = vec![
        Line::from(vec!["perfmpi top: ".bold(), printable(snapshot.report.job.command.0).into()]),
        text::job(snapshot).into(),
        text::steps(snapshot).bold().into(),
    ];
    lines.extend(text::hottest(snapshot).map(Line::from));
    lines.extend(text::gpus(snapshot).map(Line::from));
    lines.extend(error.map(|why| Line::from(format!("Not updated: {why}")).yellow()));
    lines
}

fn titled(title: &str) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("{title} "))
}

fn wrapped(label: &str, text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let indent = " ".repeat(label.len());
    let options = textwrap::Options::new(width).initial_indent(label).subsequent_indent(&indent);
    textwrap::wrap(text, options).into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
}

fn headline_style(entry: &Entry) -> Style {
    let colour = match entry.finding.severity {
        _ if !entry.is_current => Color::Reset,
        Severity::Critical => Color::Red,
        Severity::Warning => Color::Yellow,
        Severity::Note => Color::Reset,
    };
    Style::new().fg(colour).bold()
}

fn aligned(header: &Header, text: Span<'static>) -> Line<'static> {
    match header.align {
        Align::Left => Line::from(text),
        Align::Right => Line::from(text).right_aligned(),
    }
}

/// Widths that only followed the text would jump at every snapshot.
fn column_width(header: &Header, text_width: usize) -> Constraint {
    let width = match header.title.as_str() {
        "line" => return Constraint::Fill(1),
        "host" => text_width.clamp(4, MAX_HOST_WIDTH),
        "rank" => text_width.max(4),
        "memory" => text_width.max(7),
        "call" => text_width.max(15),
        _ => text_width.max(5),
    };
    Constraint::Length(width as u16)
}

fn draw_findings(frame: &mut Frame, area: Rect, snapshot: &Snapshot, lines: Vec<Line>) {
    let title = format!("Findings ({})", snapshot.findings.len());
    frame.render_widget(Paragraph::new(lines).block(titled(&title)), area);
}

fn draw_trend(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let trend = &snapshot.status.trend;
    let width = usize::from(area.width);
    let longest_step_ns = |column: usize| {
        let first = column * trend.len() / width;
        let end = ((column + 1) * trend.len() / width).max(first + 1);
        let steps_s = trend.iter().take(end).skip(first).flatten().copied();
        steps_s.reduce(f32::max).map_or(0, |step_s| (f64::from(step_s) * 1e9) as u64)
    };
    let steps_ns: Vec<u64> = (0..width).map(longest_step_ns).collect();
    let top = seconds(steps_ns.iter().max().map_or(0.0, |&ns| ns as f64 / 1e9));
    let title = format!("Step time over the last {}, from 0 to {top}", seconds(snapshot.report.job.duration_s));
    frame.render_widget(Sparkline::default().data(&steps_ns).block(titled(&title)).cyan(), area);
}
