//! Goes through a text once, and keeps track of what each name in it stands in: code, a string or a shell's line.

use std::ops::Range;

use super::shapes;
use super::values::{self, Place};

/// Separates a program's arguments, none of which can hold it.
pub const WORD_BREAK: char = '\0';

/// The longer ones first.
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Shell,
    Python,
}

pub fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == WORD_BREAK
}

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

pub fn opening_quote(text: &str) -> Option<&'static str> {
    QUOTES.into_iter().find(|quote| text.starts_with(quote))
}

/// In order, and without overlaps.
pub fn find_secrets(text: &str, language: Language) -> Vec<Range<usize>> {
    let mut scanner = Scanner { text, language, quote: None, is_shell_line: false, has_short_password_option: false };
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
    /// In Python: the line is a shell escape, a magic or a comment.
    is_shell_line: bool,
    /// The line runs a program whose `-p` takes a password.
    has_short_password_option: bool,
}

impl Scanner<'_> {
    fn secret_of(&mut self, name: Range<usize>) -> Option<Range<usize>> {
        if matches!(&self.text[name.clone()], "sshpass" | "mysql" | "mysqldump") {
            self.has_short_password_option = true;
        }
        let place = Place {
            text: self.text,
            name: name.clone(),
            quote: self.quote,
            is_python: self.language == Language::Python && !self.is_shell_line,
            has_short_password_option: self.has_short_password_option,
        };
        shapes::find(self.text, name).or_else(|| values::find(&place))
    }

    /// Returns how many bytes it has passed.
    fn pass_sign(&mut self, at: usize, sign: char) -> usize {
        let (before, rest) = self.text.split_at(at);
        match (sign, self.quote) {
            (WORD_BREAK, _) => self.quote = None,
            ('\\', _) if rest[1..].starts_with(['\\', '"', '\'', '\n']) => return 2,
            ('\n', _) => {
                self.quote = self.quote.filter(|quote| quote.len() > 1);
                self.is_shell_line = false;
                self.has_short_password_option = false;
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
            ('#', None) => self.is_shell_line = true,
            ('!' | '%', None) if rest[1..].starts_with(is_in_name) => self.is_shell_line = true,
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
