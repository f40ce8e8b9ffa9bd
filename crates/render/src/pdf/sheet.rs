//! What is drawn on one page, in points from its top left corner.

use krilla::color::rgb;
use krilla::geom::{PathBuilder, Point};
use krilla::paint::{Fill, LineJoin, Stroke, StrokeDash};
use krilla::surface::Surface;

use super::font::{BOLD, REGULAR, Typeface};

pub type Colour = [u8; 3];
pub type At = (f32, f32);

pub const INK: Colour = [28, 33, 40];
pub const MUTED: Colour = [89, 99, 110];
pub const RULE: Colour = [214, 219, 225];
pub const PANEL: Colour = [243, 245, 247];
pub const WHITE: Colour = [255; 3];

/// Okabe and Ito's, as on the page, which the colour-blind can tell apart.
pub const BLUE: Colour = [0, 114, 178];
pub const RED: Colour = [213, 94, 0];
pub const GREEN: Colour = [0, 158, 115];
pub const PINK: Colour = [204, 121, 167];
pub const ORANGE: Colour = [230, 159, 0];
pub const SKY: Colour = [86, 180, 233];

pub fn blend(from: Colour, to: Colour, share: f32) -> Colour {
    std::array::from_fn(|at| (f32::from(from[at]) * (1.0 - share) + f32::from(to[at]) * share).round() as u8)
}

#[derive(Clone, Copy)]
pub struct Area {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

impl Area {
    pub fn right(self) -> f32 {
        self.x + self.width
    }

    pub fn bottom(self) -> f32 {
        self.y + self.height
    }

    pub fn corners(self) -> Vec<At> {
        vec![(self.x, self.y), (self.right(), self.y), (self.right(), self.bottom()), (self.x, self.bottom())]
    }
}

#[derive(Clone, Copy)]
pub struct Style {
    pub size: f32,
    pub is_bold: bool,
    pub colour: Colour,
}

pub const BODY: Style = Style { size: 9.0, is_bold: false, colour: INK };
pub const STRONG: Style = Style { is_bold: true, ..BODY };
pub const HINT: Style = Style { size: 8.0, is_bold: false, colour: MUTED };
pub const TICK: Style = Style { size: 6.5, ..HINT };

impl Style {
    pub fn face(self) -> &'static Typeface {
        if self.is_bold { &BOLD } else { &REGULAR }
    }

    pub fn width(self, text: &str) -> f32 {
        self.face().width(&self.face().legible(text)) * self.size
    }

    pub fn fitted(self, text: &str, width: f32) -> String {
        match self.width(text) <= width + 0.01 {
            true => text.into(),
            false => format!("{}…", self.face().start(&self.face().legible(text), width / self.size - 1.0)),
        }
    }
}

/// How much of a text lies left of its place.
pub const LEFT: f32 = 0.0;
pub const CENTRE: f32 = 0.5;
pub const RIGHT: f32 = 1.0;

enum Mark {
    Text(At, String, Style),
    Shapes(Vec<Vec<At>>, Colour),
    Lines(Vec<Vec<At>>, Colour, f32, &'static [f32]),
}

#[derive(Default)]
pub struct Sheet(Vec<Mark>);

impl Sheet {
    /// `y` is that of the baseline.
    pub fn text(&mut self, (x, y): At, anchor: f32, text: &str, style: Style) {
        self.0.push(Mark::Text((x - anchor * style.width(text), y), style.face().legible(text), style));
    }

    pub fn fill(&mut self, area: Area, colour: Colour) {
        self.shapes(vec![area.corners()], colour);
    }

    pub fn shapes(&mut self, outlines: Vec<Vec<At>>, colour: Colour) {
        self.0.push(Mark::Shapes(outlines, colour));
    }

    pub fn rule(&mut self, from: At, to: At, colour: Colour) {
        self.lines(vec![vec![from, to]], colour, 0.4, &[]);
    }

    pub fn lines(&mut self, lines: Vec<Vec<At>>, colour: Colour, width: f32, dashes: &'static [f32]) {
        self.0.push(Mark::Lines(lines, colour, width, dashes));
    }

    pub fn draw(&self, surface: &mut Surface) {
        let paint = |[red, green, blue]: Colour| rgb::Color::new(red, green, blue).into();
        let fill = |colour| Some(Fill { paint: paint(colour), ..Fill::default() });
        for mark in &self.0 {
            let (outlines, fill, stroke) = match mark {
                Mark::Text((x, y), text, style) => {
                    let (face, at) = (style.face(), Point::from_xy(*x, *y));
                    surface.set_fill(fill(style.colour));
                    surface.set_stroke(None);
                    surface.draw_glyphs(at, &face.glyphs(text), face.font.clone(), text, style.size, false);
                    continue;
                }
                Mark::Shapes(outlines, colour) => (outlines, fill(*colour), None),
                &Mark::Lines(ref lines, colour, width, dashes) => {
                    let dash = (!dashes.is_empty()).then(|| StrokeDash { array: dashes.to_vec(), offset: 0.0 });
                    let (paint, line_join) = (paint(colour), LineJoin::Round);
                    (lines, None, Some(Stroke { paint, width, dash, line_join, ..Stroke::default() }))
                }
            };
            let mut path = PathBuilder::new();
            for (at, &(x, y)) in outlines.iter().flat_map(|points| points.iter().enumerate()) {
                // More digits would only make the file larger.
                let [x, y] = [x, y].map(|it| (it * 100.0).round() / 100.0);
                if at == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
            }
            surface.set_fill(fill);
            surface.set_stroke(stroke);
            path.finish().iter().for_each(|path| surface.draw_path(path));
        }
    }
}
