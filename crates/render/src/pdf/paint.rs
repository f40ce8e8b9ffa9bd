//! Writes a drawing onto a page of a PDF.

use krilla::color::rgb;
use krilla::geom::{self, PathBuilder};
use krilla::paint::{Fill, LineJoin, Paint, Stroke, StrokeDash};
use krilla::surface::Surface;

use super::font::{EmbeddedFont, Typeface};
use crate::drawing::colour::Colour;
use crate::drawing::{Anchor, Drawing, FontMetrics, Pen, Point, Shape, TextStyle};

pub fn paint(drawing: &Drawing, surface: &mut Surface) {
    for mark in &drawing.marks {
        match &mark.shape {
            Shape::Text { baseline, anchor, text, style } => {
                use_fill(surface, style.colour);
                paint_text(surface, *baseline, *anchor, text, *style);
            }
            Shape::Polygons { outlines, colour } => {
                use_fill(surface, *colour);
                paint_path(surface, outlines);
            }
            Shape::Polylines { lines, pen } => {
                use_pen(surface, *pen);
                paint_path(surface, lines);
            }
        }
    }
}

fn solid([red, green, blue]: Colour) -> Paint {
    rgb::Color::new(red, green, blue).into()
}

fn use_fill(surface: &mut Surface, colour: Colour) {
    surface.set_fill(Some(Fill { paint: solid(colour), ..Fill::default() }));
    surface.set_stroke(None);
}

fn use_pen(surface: &mut Surface, Pen { colour, width, dashes }: Pen) {
    let dash = (!dashes.is_empty()).then(|| StrokeDash { array: dashes.to_vec(), offset: 0.0 });
    let stroke = Stroke { paint: solid(colour), width, dash, line_join: LineJoin::Round, ..Stroke::default() };
    surface.set_fill(None);
    surface.set_stroke(Some(stroke));
}

fn paint_text(surface: &mut Surface, (x, y): Point, anchor: Anchor, text: &str, style: TextStyle) {
    let width = EmbeddedFont.width(text, style);
    let left = match anchor {
        Anchor::Start => x,
        Anchor::Middle => x - width / 2.0,
        Anchor::End => x - width,
    };
    let face = Typeface::of(style);
    let text = face.legible(text);
    surface.draw_glyphs(
        geom::Point::from_xy(left, y),
        &face.glyphs(&text),
        face.font.clone(),
        &text,
        style.size,
        false,
    );
}

fn paint_path(surface: &mut Surface, lines: &[Vec<Point>]) {
    let mut path = PathBuilder::new();
    for line in lines {
        for (index, &(x, y)) in line.iter().enumerate() {
            // More digits would only make the file larger.
            let [x, y] = [x, y].map(|coordinate| (coordinate * 100.0).round() / 100.0);
            if index == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
        }
    }
    if let Some(path) = path.finish() {
        surface.draw_path(&path);
    }
}
