//! The fonts, which are part of the program, and text as their glyphs.

use std::sync::LazyLock;

use krilla::text::{Font, GlyphId, KrillaGlyph};
use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

use crate::printable;

pub struct Typeface {
    pub font: Font,
    characters: Charmap<'static>,
    metrics: GlyphMetrics<'static>,
}

pub static REGULAR: LazyLock<Typeface> = LazyLock::new(|| Typeface::new(dejavu::sans_condensed::regular()));
pub static BOLD: LazyLock<Typeface> = LazyLock::new(|| Typeface::new(dejavu::sans_condensed::bold()));

impl Typeface {
    fn new(bytes: &'static [u8]) -> Self {
        let (font, tables) = Font::new(bytes.into(), 0).zip(FontRef::new(bytes).ok()).expect("DejaVu is a font");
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

    pub fn width(&self, text: &str) -> f32 {
        text.chars().map(|c| self.glyph(c).1).sum()
    }

    /// The longest start of `text` that fits, but at least one character.
    pub fn start<'a>(&self, text: &'a str, mut room: f32) -> &'a str {
        let overflows = |&(at, c): &(usize, char)| {
            room -= self.glyph(c).1;
            room < -1e-3 && at > 0
        };
        &text[..text.char_indices().find(overflows).map_or(text.len(), |(at, _)| at)]
    }

    pub fn glyphs(&self, text: &str) -> Vec<KrillaGlyph> {
        let place = |(at, c): (usize, char)| {
            let (glyph, width) = self.glyph(c);
            KrillaGlyph::new(GlyphId::new(glyph), width, 0.0, 0.0, 0.0, at..at + c.len_utf8(), None)
        };
        text.char_indices().map(place).collect()
    }
}
