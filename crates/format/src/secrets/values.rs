//! Finds the value that is given to a name, as in `--name value`, `NAME=value` or `"name": "value"`.

use std::ops::Range;

use super::names::Suspicion;
use super::scanner::{WORD_BREAK, is_blank, is_in_name, opening_quote};

/// A name in its text.
pub struct Place<'a> {
    pub text: &'a str,
    pub name: Range<usize>,
    /// The quote of the string that it stands in.
    pub quote: Option<&'static str>,
    pub is_python: bool,
    pub has_short_password_option: bool,
}

/// The value of the name, if that is a secret.
pub fn find(place: &Place) -> Option<Range<usize>> {
    match place.name() {
        "-u" | "--user" => place.password_of_user(),
        "-p" if place.has_short_password_option => place.secret_value(Suspicion::Likely),
        name if name.starts_with("-p") && place.has_short_password_option => Some(place.name.start + 2..place.name.end),
        "Bearer" => place.secret_value(Suspicion::Possible),
        "key" | "sig" | "signature" | "Signature" | "X-Amz-Signature" | "X-Goog-Signature" if place.is_in_query() => {
            place.secret_value(Suspicion::Likely)
        }
        name => place.secret_value(Suspicion::of(name)?),
    }
}

pub fn is_string_prefix(letter: char) -> bool {
    matches!(letter.to_ascii_lowercase(), 'b' | 'f' | 'r' | 'u')
}

impl<'a> Place<'a> {
    fn name(&self) -> &'a str {
        &self.text[self.name.clone()]
    }

    fn before(&self) -> &'a str {
        &self.text[..self.name.start]
    }

    fn is_option(&self) -> bool {
        self.name().starts_with('-')
    }

    fn is_in_query(&self) -> bool {
        self.before().ends_with(['?', '&']) && !self.before().ends_with("&&")
    }

    /// The place of `length` bytes at the start of `rest`, which is an end of the text.
    fn range(&self, rest: &str, length: usize) -> Range<usize> {
        let start = self.text.len() - rest.len();
        start..start + length
    }

    fn secret_value(&self, suspicion: Suspicion) -> Option<Range<usize>> {
        self.value().filter(|value| suspicion.is_secret(&self.text[value.clone()]))
    }

    /// curl's `-u user:password`. Other programs mean something else by `-u`.
    fn password_of_user(&self) -> Option<Range<usize>> {
        let value = self.value()?;
        let (_, password) = self.text[value.clone()].split_once(':')?;
        let is_secret = !password.starts_with('/') && Suspicion::Likely.is_secret(password);
        let is_curl = self.before().contains("curl");
        (is_secret && is_curl).then_some(value.end - password.len()..value.end)
    }

    fn value(&self) -> Option<Range<usize>> {
        let (rest, quote) = self.after_name();
        let sign = rest.trim_start_matches(' ');
        if let Some(word) = rest.strip_prefix(WORD_BREAK) {
            (self.takes_next_word() && !is_option(word)).then(|| self.rest_of_word(word))
        } else if let Some(value) = rest.strip_prefix('=').filter(|_| self.is_whole_argument()) {
            Some(self.rest_of_word(value))
        } else if let Some(value) = rest.strip_prefix('=').filter(|value| !value.starts_with(['=', ' '])) {
            self.value_at(value, quote)
        } else if let Some(value) = ["==", "=", ":"].into_iter().find_map(|it| sign.strip_prefix(it)) {
            // In a shell, `NAME= command` sets it to nothing.
            let is_empty = !self.is_python && rest.starts_with("= ");
            self.value_at(value.trim_start_matches(' '), quote).filter(|_| !is_empty)
        } else if let Some(value) = sign.strip_prefix(',').filter(|_| self.takes_next_item()) {
            self.string_at(value.trim_ascii_start(), quote).filter(|it| !is_option(&self.text[it.clone()]))
        } else if rest.starts_with([' ', '\t']) && self.takes_next_word() {
            let value = rest.trim_start_matches([' ', '\t']);
            let value = value.strip_prefix("\\\n").map_or(value, str::trim_ascii_start);
            self.value_at(value, quote).filter(|_| !is_option(value))
        } else {
            None
        }
    }

    /// What follows the name with its quote and bracket, as in `environ["NAME"]`, and the string that is open there.
    fn after_name(&self) -> (&'a str, Option<&'static str>) {
        let rest = &self.text[self.name.end..];
        let (rest, quote) = match self.quote.and_then(|quote| rest.strip_prefix(quote)) {
            Some(rest) => (rest, None),
            None => (rest.trim_start_matches(['\\', '"', '\'']), self.quote),
        };
        (rest.strip_prefix(']').unwrap_or(rest), quote)
    }

    fn takes_next_word(&self) -> bool {
        let is_set_by_command = ["%env ", "%set_env ", "setenv "].iter().any(|it| self.before().ends_with(it));
        self.is_option() || is_set_by_command || matches!(self.name(), "Bearer" | "login")
    }

    /// `["--password", "value"]` or `setdefault("API_KEY", "value")`, but no list of columns.
    fn takes_next_item(&self) -> bool {
        let is_first_argument = self.before().trim_end_matches(['"', '\'']).ends_with('(');
        self.is_option() || (is_first_argument && !self.name().contains(|c: char| c.is_ascii_lowercase()))
    }

    /// Whether the name begins one of a program's arguments, and that is no script.
    fn is_whole_argument(&self) -> bool {
        let Some(earlier) = self.before().trim_end_matches('+').strip_suffix(WORD_BREAK) else { return false };
        let previous = earlier.rsplit(WORD_BREAK).next().unwrap_or_default();
        let is_script = previous.starts_with('-') && previous.ends_with('c') && previous.len() <= 4;
        !is_script
    }

    fn rest_of_word(&self, rest: &str) -> Range<usize> {
        self.range(rest, rest.find(WORD_BREAK).unwrap_or(rest.len()))
    }

    fn value_at(&self, rest: &str, quote: Option<&str>) -> Option<Range<usize>> {
        if self.is_python && quote.is_none() {
            // Anything but a string is code that gets the secret from elsewhere.
            return self.python_string_at(rest);
        }
        let rest =
            ["Bearer ", "Basic ", "Token ", "token "].iter().find_map(|it| rest.strip_prefix(it)).unwrap_or(rest);
        self.string_at(rest, quote).or_else(|| Some(self.bare_word_at(rest, quote)))
    }

    /// The string may follow an annotation, or be in brackets. Of a pair, it is the second: `auth=("user", "value")`.
    fn python_string_at(&self, rest: &str) -> Option<Range<usize>> {
        let after_type = rest.trim_start_matches(|c| is_in_name(c) || matches!(c, '[' | ']' | '|' | ' '));
        let is_annotated = self.text[self.name.end..].starts_with(':');
        let rest = after_type.strip_prefix("= ").filter(|_| is_annotated).unwrap_or(rest);
        let Some(inside) = rest.strip_prefix('(') else { return self.string_at(rest, None) };
        let first = self.string_at(inside.trim_ascii_start(), None)?;
        let second = self.text[first.end..].trim_start_matches(['"', '\'']).strip_prefix(',');
        second.and_then(|second| self.string_at(second.trim_ascii_start(), None)).or(Some(first))
    }

    /// What is between the quotes. A string that was cut ends with its line.
    fn string_at(&self, rest: &str, outer_quote: Option<&str>) -> Option<Range<usize>> {
        if let Some(content) = rest.strip_prefix("\\\"") {
            let word = content.split(WORD_BREAK).next()?;
            return word.find("\\\"").map(|length| self.range(content, length));
        }
        let rest = rest.trim_start_matches(is_string_prefix);
        let quote = opening_quote(rest).filter(|_| outer_quote.is_none_or(|outer| !rest.starts_with(outer)))?;
        let content = &rest[quote.len()..];
        let is_end = |rest: &str| rest.starts_with(quote) || (quote.len() == 1 && rest.starts_with('\n'));
        Some(self.range(content, length_until(content, is_end)))
    }

    fn bare_word_at(&self, rest: &str, quote: Option<&str>) -> Range<usize> {
        let is_in_query = self.is_in_query();
        let is_end = |rest: &str| {
            rest.starts_with(is_blank)
                || quote.is_some_and(|quote| rest.starts_with(quote))
                || (is_in_query && rest.starts_with('&'))
        };
        let word = &rest[..length_until(rest, is_end)];
        self.range(rest, word.trim_end_matches([';', ',', ')']).len())
    }
}

fn is_option(word: &str) -> bool {
    let is_short = word.starts_with('-') && word.chars().nth(2).is_none_or(is_blank);
    word.starts_with("--") || is_short
}

/// Up to the first end that has no backslash before it, and at most to the end of the argument.
fn length_until(text: &str, is_end: impl Fn(&str) -> bool) -> usize {
    let mut is_escaped = false;
    for (at, next) in text.char_indices() {
        if next == WORD_BREAK || (!is_escaped && is_end(&text[at..])) {
            return at;
        }
        is_escaped = next == '\\' && !is_escaped;
    }
    text.len()
}
