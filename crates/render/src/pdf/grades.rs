//! The two verdicts on the GPUs, and the bar of what they spent their time on.

use perfmpi_analysis::saturation::{Grade, Idle, Saturation, Verdict};
use perfmpi_units::percent;

use super::flow::Flow;
use crate::drawing::colour::{BLUE, Colour, GREEN, INK, MUTED, ORANGE, PINK, RED, SKY, WHITE, blend};
use crate::drawing::{Anchor, Drawing, HINT, Rect, STRONG, TICK, TextStyle};
use crate::sections::gpus::time_split;
use crate::table::Fill;

const CARD_GAP: f32 = 12.0;
const PADDING: f32 = 10.0;
const STRIPE_WIDTH: f32 = 3.0;

pub fn draw(flow: &mut Flow, saturation: &Saturation) {
    let (drawing, row) = flow.take(84.0);
    let card = Rect { width: (row.width - CARD_GAP) / 2.0, height: row.height - 8.0, ..row };
    draw_card(drawing, card, &saturation.utilisation);
    draw_card(drawing, Rect { x: card.right() + CARD_GAP, ..card }, &saturation.arithmetic);
    if let Some(idle) = &saturation.idle {
        draw_time_bar(flow, idle);
    }
}

/// Such as "60 % acceptable".
pub fn describe(verdict: &Verdict) -> Option<String> {
    Some(format!("{} {}", percent(verdict.mean?), verdict.grade?.word()))
}

fn grade_colour(grade: Grade) -> Colour {
    match grade {
        Grade::Poor => RED,
        Grade::Improve => ORANGE,
        Grade::Acceptable => BLUE,
        Grade::Good => GREEN,
    }
}

fn draw_card(drawing: &mut Drawing, card: Rect, verdict: &Verdict) {
    let colour = verdict.grade.map_or(MUTED, grade_colour);
    drawing.fill(card, blend(colour, WHITE, 0.91));
    drawing.fill(Rect { width: STRIPE_WIDTH, ..card }, colour);
    let x = card.x + PADDING + STRIPE_WIDTH;
    let result = match verdict.mean.zip(verdict.grade) {
        Some((mean, grade)) => format!("{}  {}", percent(mean), grade.word()),
        None => "not measured".into(),
    };
    drawing.text((x, card.y + 15.0), Anchor::Start, verdict.title, STRONG);
    drawing.text((x, card.y + 36.0), Anchor::Start, &result, TextStyle { size: 18.0, ..STRONG });

    // Each grade is as wide as the others, whatever its range.
    let width = (card.right() - PADDING - x) / Grade::ALL.len() as f32;
    for (index, grade) in Grade::ALL.into_iter().enumerate() {
        let area = Rect { x: x + index as f32 * width, y: card.y + 47.0, width, height: 5.0 };
        draw_grade(drawing, area, verdict, grade);
    }
}

/// One part of the scale. That of the verdict's own grade has a pointer at the mean.
fn draw_grade(drawing: &mut Drawing, area: Rect, verdict: &Verdict, grade: Grade) {
    let [first, second, third] = verdict.limits;
    let edges = [0.0, first, second, third, 1.0];
    let low = edges[grade as usize];
    let high = edges[grade as usize + 1];
    let is_given = verdict.grade == Some(grade);
    let bar = Rect { width: area.width - 1.0, ..area };
    drawing.fill(bar, blend(grade_colour(grade), WHITE, if is_given { 0.0 } else { 0.65 }));

    let middle = area.x + area.width / 2.0;
    let style = if is_given { TextStyle { is_bold: true, colour: INK, ..TICK } } else { TICK };
    let range = if grade == Grade::Good { format!("> {} %", low * 100.0) } else { format!("≤ {} %", high * 100.0) };
    drawing.text((middle, area.y + 13.0), Anchor::Middle, grade.word(), style);
    drawing.text((middle, area.y + 21.0), Anchor::Middle, &range, TICK);
    if let Some(mean) = verdict.mean.filter(|_| is_given) {
        let x = bar.x + bar.width * ((mean - low) / (high - low)).clamp(0.0, 1.0) as f32;
        drawing.polygons(vec![vec![(x - 3.0, bar.y - 5.0), (x + 3.0, bar.y - 5.0), (x, bar.y)]], INK);
    }
}

fn fill_colour(fill: Fill) -> Colour {
    match fill {
        Fill::Plain => SKY,
        Fill::Compute => BLUE,
        Fill::Wait => RED,
        Fill::Transfer => GREEN,
        Fill::Collective => PINK,
        Fill::Unused => blend(MUTED, WHITE, 0.5),
    }
}

fn draw_time_bar(flow: &mut Flow, idle: &Idle) {
    let (drawing, area) = flow.take(32.0);
    let mut x = area.x;
    let mut legend_x = area.x;
    for (segment, label) in time_split(idle) {
        let colour = fill_colour(segment.fill);
        let width = area.width * segment.fraction as f32;
        drawing.fill(Rect { x, width, height: 11.0, ..area }, colour);
        drawing.fill(Rect { x: legend_x, y: area.y + 16.0, width: 6.0, height: 6.0 }, colour);
        drawing.text((legend_x + 9.0, area.y + 22.0), Anchor::Start, &label, HINT);
        x += width;
        legend_x += drawing.font.width(&label, HINT) + 18.0;
    }
}
