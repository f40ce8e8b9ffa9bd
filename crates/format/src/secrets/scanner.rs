//! Goes through a text once, and keeps track of what each name in it stands in: code, a string or a shell's line.

use std::ops::Range;

use super::characters::{WORD_BREAK, is_in_name, opening_quote};
use super::line::Line;
use super::shapes;
use super::values::{self, Place};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Shell,
    Python,
}

/// In order, and without overlaps.
pub fn find_secrets(text: &str, language: Language) -> Vec<Range<usize>> {
    let mut scanner = Scanner { text, language, quote: None, line: Line::default() };
    let mut secrets: Vec<Range<usize>> = Vec::new();
    let mut at = 0;
    while let Some(next) = text[at..].chars().next() {
        if !is_in_name(next) {
            at += scanner.pass_sign(at, next);
            continue;
        }
        let end = text[at..].find(|c| !is_in_name(c)).map_or(text.len(), |length| at + length);
        if secrets.last().is_none_or(|last| last.end <= at) {
            secrets.extend(scanner.secret_of(at..end));
        }
        at = end;
    }
    secrets
}

struct Scanner<'a> {
    text: &'a str,
    language: Language,
    /// The quote of the string that is open.
    quote: Option<&'static str>,
    line: Line,
}

impl Scanner<'_> {
    fn secret_of(&mut self, name: Range<usize>) -> Option<Range<usize>> {
        self.line.note(&self.text[name.clone()], &self.text[..name.start]);
        let place = Place {
            text: self.text,
            name: name.clone(),
            quote: self.quote,
            is_python: self.language == Language::Python && !self.line.is_shell,
            line: self.line,
        };
        let is_code = place.is_python && self.quote.is_none();
        let address = || shapes::address_password(self.text, name.clone()).filter(|_| !is_code);
        shapes::find(self.text, name.clone()).or_else(|| values::find(&place)).or_else(address)
    }

    /// Returns how many bytes it has passed.
    fn pass_sign(&mut self, at: usize, sign: char) -> usize {
        let (before, rest) = self.text.split_at(at);
        match (sign, self.quote) {
            (WORD_BREAK, _) => self.quote = None,
            ('\\', _) if rest[1..].starts_with(['\\', '"', '\'', '\n']) => return 2,
            ('\n', _) => {
                self.quote = self.quote.filter(|quote| quote.len() > 1);
                self.line = Line::default();
            }
            (_, Some(quote)) if rest.starts_with(quote) => {
                self.quote = None;
                return quote.len();
            }
            ('\'', None) if is_apostrophe_after(before) => {}
            ('"' | '\'', None) => {
                self.quote = opening_quote(rest);
                return self.quote.map_or(1, str::len);
            }
            ('#', None) => {
                self.line.is_shell = true;
                self.line.is_comment |= before.is_empty() || before.ends_with(|c: char| c.is_ascii_whitespace());
            }
            ('!', None) if !rest.starts_with("!=") => self.line.is_shell = true,
            ('%', None) if rest[1..].starts_with(is_in_name) => self.line.is_shell = true,
            _ => {}
        }
        sign.len_utf8()
    }
}

/// As in "don't", and unlike the `f'` and `rb'` of Python's strings.
fn is_apostrophe_after(before: &str) -> bool {
    let letters = &before[before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..];
    !letters.chars().all(values::is_string_prefix)
}
