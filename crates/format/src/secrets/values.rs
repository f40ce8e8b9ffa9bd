//! Finds the value that is given to a name, as in `--name value`, `NAME=value` or `"name": "value"`.

use std::ops::Range;

use super::characters::{WORD_BREAK, is_blank, last_word, opening_quote};
use super::line::Line;
use super::names::{Suspicion, is_variable};
use super::shapes::looks_random;

/// The name after one of these is followed by its value.
const SETTERS: [&str; 5] = ["set_env", "setenv", "-genv", "-env", "--genv"];

/// The name after one of these has no value: `mpirun -x API_KEY train`.
const FORWARDERS: [&str; 9] = ["-x", "-e", "-u", "--env", "--export", "-genvlist", "-envlist", "export", "unset"];

/// A name in its text.
pub struct Place<'a> {
    pub text: &'a str,
    pub name: Range<usize>,
    /// The quote of the string that it stands in.
    pub quote: Option<&'static str>,
    pub is_python: bool,
    pub line: Line,
}

/// The value of the name, if that is a secret.
pub fn find(place: &Place) -> Option<Range<usize>> {
    match place.name() {
        "-u" | "-U" | "--user" | "--proxy-user" => place.password_of_user(place.value()?),
        name if name.starts_with("-u") && place.after().starts_with(':') => {
            place.password_of_user(place.bare_word_at(place.after(), place.quote))
        }
        name if place.line.password_option == Some(name) => place.secret_value(Suspicion::Likely),
        name if place.line.password_option.is_some_and(|option| name.starts_with(option)) => {
            Some(place.bare_word_at(&place.text[place.name.start + 2..], place.quote))
        }
        name if place.line.is_login && place.is_whole_word() && looks_random(name) => Some(place.name.clone()),
        "Bearer" | "bearer" => place.secret_value(Suspicion::Possible),
        "key" | "sig" | "signature" | "Signature" | "X-Amz-Signature" | "X-Goog-Signature" if place.is_in_query() => {
            place.secret_value(Suspicion::Likely)
        }
        name => {
            let suspicion = Suspicion::of(name)?;
            place.secret_value(suspicion).or_else(|| place.secret_of_pair(suspicion))
        }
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

    fn after(&self) -> &'a str {
        &self.text[self.name.end..]
    }

    fn is_whole_word(&self) -> bool {
        self.before().ends_with(is_blank) && self.after().chars().next().is_none_or(is_blank)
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

    /// `NAME value`, as in a list of settings. In prose, the next word is a plain one.
    fn secret_of_pair(&self, suspicion: Suspicion) -> Option<Range<usize>> {
        let previous = last_word(self.before());
        if self.is_python || self.line.is_comment || !self.is_whole_word() || FORWARDERS.contains(&previous) {
            return None;
        }
        let is_setting = is_variable(self.name()) || self.name().contains(['_', '.']) || previous.starts_with('-');
        let suspicion = match suspicion {
            _ if is_setting && suspicion.is_strong() => suspicion,
            _ if suspicion.is_strong() || is_variable(self.name()) => suspicion.max(Suspicion::Possible),
            _ => Suspicion::Unlikely,
        };
        let value = self.next_word(self.after(), self.quote)?;
        let word = &self.text[value.clone()];
        let is_operator = word.starts_with(['=', '&', '|', '<', '>']);
        (!is_operator && suspicion.is_secret(word)).then_some(value)
    }

    /// curl's `-u user:password`. Other programs mean something else by `-u`.
    fn password_of_user(&self, value: Range<usize>) -> Option<Range<usize>> {
        let (_, password) = self.text[value.clone()].split_once(':')?;
        let is_secret = !password.starts_with('/') && Suspicion::Likely.is_secret(password);
        let is_curl = self.before().contains("curl");
        (is_secret && is_curl).then_some(value.end - password.len()..value.end)
    }

    fn value(&self) -> Option<Range<usize>> {
        let (rest, quote) = self.after_name();
        let sign = rest.trim_start_matches(' ');
        if let Some(value) = rest.strip_prefix('=').filter(|_| self.is_whole_argument()) {
            Some(self.rest_of_word(value))
        } else if let Some(value) = rest.strip_prefix('=').filter(|value| !value.starts_with(['=', ' '])) {
            self.value_at(value, quote)
        } else if let Some(value) = ["==", "=", ":"].into_iter().find_map(|it| sign.strip_prefix(it)) {
            // In a shell, `NAME= command` sets it to nothing.
            let is_empty = !self.is_python && rest.starts_with("= ");
            self.value_at(value.trim_start_matches(' '), quote).filter(|_| !is_empty)
        } else if let Some(value) = sign.strip_prefix(',').filter(|_| self.takes_next_item()) {
            self.string_at(value.trim_ascii_start(), quote).filter(|it| !is_option(&self.text[it.clone()]))
        } else {
            self.next_word(rest, quote).filter(|_| self.takes_next_word())
        }
    }

    /// `None` if that is an option, or on another line.
    fn next_word(&self, rest: &str, quote: Option<&str>) -> Option<Range<usize>> {
        if let Some(word) = rest.strip_prefix(WORD_BREAK) {
            return (!is_option(word)).then(|| self.rest_of_word(word));
        }
        let value = rest.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']);
        let value = value.strip_prefix("\\\n").map_or(value, str::trim_ascii_start);
        self.value_at(value, quote).filter(|_| !is_option(value))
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
        let is_set_by_command = self.before().ends_with("%env ") || SETTERS.contains(&last_word(self.before()));
        self.is_option() || is_set_by_command || matches!(self.name(), "Bearer" | "bearer" | "login")
    }

    /// `["--password", "value"]` or `setdefault("API_KEY", "value")`, but no list of columns.
    fn takes_next_item(&self) -> bool {
        let is_first_argument = self.before().trim_end_matches(['"', '\'']).ends_with('(');
        self.is_option() || (is_first_argument && is_variable(self.name()))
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
            // Anything but a string is code, which `python` looks into.
            return self.string_at(rest, None);
        }
        let rest = without_scheme(rest);
        self.string_at(rest, quote).or_else(|| Some(self.bare_word_at(rest, quote)))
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

/// Of an `Authorization` header.
fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token"].iter().any(|it| word.eq_ignore_ascii_case(it));
    value.split_once(' ').filter(|(first, _)| is_scheme(first)).map_or(value, |(_, rest)| rest)
}

fn is_option(word: &str) -> bool {
    let is_short = word.starts_with('-') && word.chars().nth(2).is_none_or(is_blank);
    word.starts_with("--") || is_short
}

/// Up to the first end that has no backslash before it, and at most to the end of the argument.
pub fn length_until(text: &str, is_end: impl Fn(&str) -> bool) -> usize {
    let mut is_escaped = false;
    for (at, next) in text.char_indices() {
        if next == WORD_BREAK || (!is_escaped && is_end(&text[at..])) {
            return at;
        }
        is_escaped = next == '\\' && !is_escaped;
    }
    text.len()
}
