//! A plot of cells as SVG, which every front end shows and every notebook file keeps.

use std::fmt::Write;

use perfmpi_analysis::notebook::{Plot, Resource};

use crate::blocks::escaped;
use crate::ticks::ticks;

const WIDTH: f64 = 820.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const PANEL: f64 = 64.0;
const GAP: f64 = 30.0;
const LABEL_WIDTH: f64 = 70.0;
const DIGIT_WIDTH: f64 = 7.5;

/// Okabe and Ito's blue and vermilion, as on the page.
const COLOURS: [&str; 2] = ["#0072b2", "#d55e00"];
const PANELS: [&[Resource]; 5] = [
    &[Resource::Cpu],
    &[Resource::Memory],
    &[Resource::Read, Resource::Written],
    &[Resource::Gpu],
    &[Resource::GpuMemory],
];

type Line = (Resource, Vec<Option<f64>>);

struct Picture<'a> {
    plot: &'a Plot,
    svg: String,
}

pub fn svg(plot: &Plot, caption: &str) -> String {
    let lines_of = |resources: &[Resource]| resources.iter().filter_map(|&it| Some((it, plot.line(it)?))).collect();
    let panels: Vec<Vec<Line>> = PANELS.into_iter().map(lines_of).filter(|lines: &Vec<_>| !lines.is_empty()).collect();
    let bottom = TOP + panels.len() as f64 * (PANEL + GAP);
    let mut picture = Picture { plot, svg: String::new() };
    picture.text((8.0, 18.0), r#"font-weight="bold" font-size="13""#, caption);
    picture.cells(bottom);
    for (at, lines) in panels.iter().enumerate() {
        picture.panel(TOP + GAP + at as f64 * (PANEL + GAP), lines);
    }
    for (time_s, label) in ticks((plot.from_s, plot.to_s), (RIGHT - LEFT) / LABEL_WIDTH) {
        picture.text((picture.x(time_s), bottom + 16.0), r##"text-anchor="middle" fill="#555""##, &label);
    }
    let (height, content) = (bottom + 26.0, picture.svg);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
{content}</svg>
"##
    )
}

impl Picture<'_> {
    fn x(&self, time_s: f64) -> f64 {
        let Plot { from_s, to_s, .. } = self.plot;
        LEFT + (RIGHT - LEFT) * ((time_s - from_s) / (to_s - from_s).max(1e-9)).clamp(0.0, 1.0)
    }

    fn text(&mut self, (x, y): (f64, f64), style: &str, text: &str) {
        let _ = writeln!(self.svg, r#"<text x="{x:.1}" y="{y:.1}" {style}>{}</text>"#, escaped(text));
    }

    fn path(&mut self, steps: &str, style: &str) {
        let _ = writeln!(self.svg, r#"<path d="{steps}" {style}/>"#);
    }

    /// A cell that is narrower than its number gets only its boundary, and one boundary stands for all within a pixel.
    fn cells(&mut self, bottom: f64) {
        self.text((LEFT - 8.0, TOP - 4.0), r##"text-anchor="end" fill="#555""##, "cell");
        let (mut last_x, mut is_shaded) = (f64::MIN, false);
        for cell in &self.plot.cells {
            let ([left, right], number) = ([cell.from_s, cell.to_s].map(|it| self.x(it)), cell.cell.to_string());
            if right - left >= DIGIT_WIDTH * number.len() as f64 {
                is_shaded = !is_shaded;
                let fill = if is_shaded { "#eef0f3" } else { "#fafafa" };
                self.path(
                    &format!("M{left:.1} {}H{right:.1}V{bottom}H{left:.1}z", TOP - 18.0),
                    &format!(r#"fill="{fill}""#),
                );
                self.text((left.midpoint(right), TOP - 4.0), r#"class="cell" text-anchor="middle""#, &number);
            }
            if left >= last_x + 1.0 {
                self.path(&format!("M{left:.1} {}V{bottom}", TOP - 18.0), r##"stroke="#999" stroke-dasharray="3 3""##);
                last_x = left;
            }
        }
    }

    fn panel(&mut self, top: f64, lines: &[Line]) {
        let (resource, bottom) = (lines[0].0, top + PANEL);
        let (limit, unit) = (self.plot.limit(resource), resource.unit());
        let highest = lines.iter().flat_map(|line| line.1.iter().flatten()).fold(0.0, |a: f64, &b| a.max(b));
        let most = match resource {
            Resource::Gpu => 1.0,
            Resource::Cpu => round_up(highest.max(1.0)).min(limit.unwrap_or(f64::MAX)),
            _ => round_up(highest.max(1e6)).min(limit.unwrap_or(f64::MAX)).max(highest),
        };
        self.path(&format!("M{LEFT} {top}H{RIGHT}M{LEFT} {bottom}H{RIGHT}"), r##"stroke="#ccc""##);
        for (y, label) in [(top, unit.show(most)), (bottom, "0".into())] {
            self.text((LEFT - 8.0, y + 4.0), r##"text-anchor="end" fill="#555""##, &label);
        }
        for (at, ((resource, values), colour)) in lines.iter().zip(COLOURS).enumerate() {
            let of = limit.map(|limit| format!(", of {}", unit.show(limit))).unwrap_or_default();
            let title = super::title(*resource, self.plot.level) + &of;
            self.text(
                (LEFT + 4.0 + 120.0 * at as f64, top - 6.0),
                &format!(r#"font-weight="bold" fill="{colour}""#),
                &title,
            );
            let steps = staircase(values, |value| bottom - PANEL * value / most);
            self.path(&steps, &format!(r#"class="line" fill="none" stroke="{colour}" stroke-width="1.5""#));
        }
    }
}

fn round_up(value: f64) -> f64 {
    let decade = 10f64.powf(value.log10().floor());
    [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .map(|it| it * decade)
        .into_iter()
        .find(|&it| it >= value)
        .unwrap_or(10.0 * decade)
}

/// It breaks where nothing was read.
fn staircase(values: &[Option<f64>], y_of: impl Fn(f64) -> f64) -> String {
    let heights: Vec<Option<String>> = values.iter().map(|value| value.map(|it| format!("{:.1}", y_of(it)))).collect();
    let x = |bin: usize| LEFT + (RIGHT - LEFT) * bin as f64 / values.len() as f64;
    let (mut steps, mut bin, mut is_joined) = (String::new(), 0, false);
    for level in heights.chunk_by(|a, b| a == b) {
        if let Some(y) = &level[0] {
            let start = if is_joined { format!("V{y}") } else { format!("M{:.1} {y}", x(bin)) };
            let _ = write!(steps, "{start}H{:.1}", x(bin + level.len()));
        }
        (bin, is_joined) = (bin + level.len(), level[0].is_some());
    }
    steps
}
