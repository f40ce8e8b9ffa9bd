//! The fonts, which are part of the program, and text as their glyphs.

use std::sync::LazyLock;

use krilla::text::{Font, GlyphId, KrillaGlyph};
use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

use crate::drawing::{FontMetrics, TextStyle};
use crate::escape::printable;

pub struct Typeface {
    pub font: Font,
    characters: Charmap<'static>,
    metrics: GlyphMetrics<'static>,
}

static REGULAR: LazyLock<Typeface> = LazyLock::new(|| Typeface::new(dejavu::sans_condensed::regular()));
static BOLD: LazyLock<Typeface> = LazyLock::new(|| Typeface::new(dejavu::sans_condensed::bold()));

pub struct EmbeddedFont;

impl FontMetrics for EmbeddedFont {
    fn width(&self, text: &str, style: TextStyle) -> f32 {
        let face = Typeface::of(style);
        face.width(&face.legible(text)) * style.size
    }

    fn fit(&self, text: &str, style: TextStyle, width: f32) -> String {
        if self.width(text, style) <= width + 0.01 {
            return text.into();
        }
        let face = Typeface::of(style);
        format!("{}…", face.fitting_prefix(&face.legible(text), width / style.size - 1.0))
    }
}

impl Typeface {
    pub fn of(style: TextStyle) -> &'static Self {
        if style.is_bold { &BOLD } else { &REGULAR }
    }

    fn new(bytes: &'static [u8]) -> Self {
        let font = Font::new(bytes.into(), 0).expect("DejaVu is a font");
        let tables = FontRef::new(bytes).expect("DejaVu is a font");
        Self {
            font,
            characters: tables.charmap(),
            metrics: tables.glyph_metrics(Size::unscaled(), LocationRef::default()),
        }
    }

    /// A character that the font lacks is spelled by its number, so that no name is lost.
    pub fn legible(&self, text: &str) -> String {
        let shown = |c: char| self.characters.map(c).map_or_else(|| c.escape_unicode().to_string(), |_| c.into());
        printable(text).chars().map(shown).collect()
    }

    /// The glyph, and its width at size 1.
    fn glyph(&self, c: char) -> (u32, f32) {
        let glyph = self.characters.map(c).unwrap_or_default();
        (glyph.to_u32(), self.metrics.advance_width(glyph).unwrap_or(0.0) / self.font.units_per_em())
    }

    fn width(&self, text: &str) -> f32 {
        text.chars().map(|c| self.glyph(c).1).sum()
    }

    /// The longest start of `text` that fits, but at least one character.
    pub fn fitting_prefix<'a>(&self, text: &'a str, mut room: f32) -> &'a str {
        for (offset, c) in text.char_indices() {
            room -= self.glyph(c).1;
            if room < -1e-3 && offset > 0 {
                return &text[..offset];
            }
        }
        text
    }

    pub fn glyphs(&self, text: &str) -> Vec<KrillaGlyph> {
        let place = |(offset, c): (usize, char)| {
            let (glyph, width) = self.glyph(c);
            KrillaGlyph::new(GlyphId::new(glyph), width, 0.0, 0.0, 0.0, offset..offset + c.len_utf8(), None)
        };
        text.char_indices().map(place).collect()
    }
}
