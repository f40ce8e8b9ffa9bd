//! A vector picture, in points from its top left corner. [`svg`] and the PDF's `paint` write it out.

pub mod colour;
pub mod svg;

use self::colour::{Colour, INK, MUTED};

pub type Point = (f32, f32);

#[derive(Clone, Copy)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

impl Rect {
    pub fn right(self) -> f32 {
        self.x + self.width
    }

    pub fn bottom(self) -> f32 {
        self.y + self.height
    }

    pub fn corners(self) -> Vec<Point> {
        vec![(self.x, self.y), (self.right(), self.y), (self.right(), self.bottom()), (self.x, self.bottom())]
    }
}

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub size: f32,
    pub is_bold: bool,
    pub colour: Colour,
}

pub const BODY: TextStyle = TextStyle { size: 9.0, is_bold: false, colour: INK };
pub const STRONG: TextStyle = TextStyle { is_bold: true, ..BODY };
pub const SMALL: TextStyle = TextStyle { size: 8.0, ..BODY };
pub const SMALL_STRONG: TextStyle = TextStyle { is_bold: true, ..SMALL };
pub const HINT: TextStyle = TextStyle { colour: MUTED, ..SMALL };
pub const TICK: TextStyle = TextStyle { size: 6.5, ..HINT };

/// The part of a text that lies at its point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: Colour,
    pub width: f32,
    /// Lengths of dashes and gaps in turn. Empty for a solid line.
    pub dashes: &'static [f32],
}

impl Pen {
    pub const fn thin(colour: Colour) -> Self {
        Self { colour, width: 0.4, dashes: &[] }
    }
}

/// What a back end knows of its fonts.
pub trait FontMetrics {
    fn width(&self, text: &str, style: TextStyle) -> f32;

    /// The text, cut short if it is wider than `width`.
    fn fit(&self, text: &str, style: TextStyle, width: f32) -> String;
}

pub enum Shape {
    Text { baseline: Point, anchor: Anchor, text: String, style: TextStyle },
    Polygons { outlines: Vec<Vec<Point>>, colour: Colour },
    Polylines { lines: Vec<Vec<Point>>, pen: Pen },
}

pub struct Mark {
    pub shape: Shape,
    /// What it stands for, for programs that read the SVG.
    pub class: Option<&'static str>,
}

pub struct Drawing {
    pub font: &'static dyn FontMetrics,
    /// Later ones cover earlier ones.
    pub marks: Vec<Mark>,
}

impl Drawing {
    pub fn new(font: &'static dyn FontMetrics) -> Self {
        Self { font, marks: Vec::new() }
    }

    pub fn text(&mut self, baseline: Point, anchor: Anchor, text: &str, style: TextStyle) {
        self.add(Shape::Text { baseline, anchor, text: text.into(), style });
    }

    pub fn fill(&mut self, area: Rect, colour: Colour) {
        self.polygons(vec![area.corners()], colour);
    }

    pub fn polygons(&mut self, outlines: Vec<Vec<Point>>, colour: Colour) {
        self.add(Shape::Polygons { outlines, colour });
    }

    pub fn line(&mut self, from: Point, to: Point, pen: Pen) {
        self.polylines(vec![vec![from, to]], pen);
    }

    pub fn polylines(&mut self, lines: Vec<Vec<Point>>, pen: Pen) {
        self.add(Shape::Polylines { lines, pen });
    }

    pub fn set_class_of_last(&mut self, class: &'static str) {
        if let Some(mark) = self.marks.last_mut() {
            mark.class = Some(class);
        }
    }

    fn add(&mut self, shape: Shape) {
        self.marks.push(Mark { shape, class: None });
    }
}
