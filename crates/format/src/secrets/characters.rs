//! What sets words, names and strings apart.

/// Separates a program's arguments, none of which can hold it.
pub const WORD_BREAK: char = '\0';

/// The longer ones first.
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == WORD_BREAK
}

pub fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

pub fn opening_quote(text: &str) -> Option<&'static str> {
    QUOTES.into_iter().find(|quote| text.starts_with(quote))
}

/// Without the folder, if it is a path.
pub fn last_word(text: &str) -> &str {
    text.trim_end_matches(is_blank).rsplit(|c| !is_in_name(c)).next().unwrap_or_default()
}
