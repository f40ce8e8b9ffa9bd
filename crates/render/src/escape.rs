//! Makes users' text safe to show.

/// Users' text must not reach the terminal as control codes, nor reorder the line.
pub fn printable(text: &str) -> String {
    let is_special = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_special(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// For the content of an element, not for an attribute.
pub fn escape_html(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;")
}
