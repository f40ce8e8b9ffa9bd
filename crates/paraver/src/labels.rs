//! The names in a `.pcf` and a `.row` file.

use std::collections::BTreeMap;

const ESCAPE: &str = "\\u{";

#[derive(Debug, Default)]
pub struct Labels {
    /// Each with the place of its values' names, which several types may share.
    types: BTreeMap<u32, (String, usize)>,
    values: Vec<BTreeMap<i64, String>>,
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}

/// Some readers take only ASCII in a `.pcf` file, so `é` is written `\u{e9}`.
pub fn escape(label: &str) -> String {
    let escaped =
        |letter: char| if letter.is_ascii() { letter.to_string() } else { letter.escape_unicode().to_string() };
    label.replace(ESCAPE, "\\u{5c}u{").chars().map(escaped).collect()
}

fn unescape(label: &str) -> String {
    let letter_and_rest = |part: &str| {
        let (digits, rest) = part.split_once('}')?;
        Some(format!("{}{rest}", char::from_u32(u32::from_str_radix(digits, 16).ok()?)?))
    };
    let mut parts = label.split(ESCAPE);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + &letter_and_rest(part).unwrap_or_else(|| format!("{ESCAPE}{part}")))
}

impl Labels {
    pub fn parse(text: &str) -> Self {
        let mut labels = Self::default();
        let mut block = "";
        for line in lines(text) {
            let (word, rest) = first_word(line);
            match (word.parse::<i64>(), block, labels.values.len().checked_sub(1)) {
                (Err(_), ..) if word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') => {
                    block = word;
                    labels.values.extend((word == "EVENT_TYPE").then(BTreeMap::new));
                }
                (Ok(_), "EVENT_TYPE", Some(place)) => {
                    let (number, label) = first_word(rest);
                    labels.types.extend(number.parse().map(|number| (number, (unescape(label), place))));
                }
                (Ok(value), "VALUES", Some(place)) => drop(labels.values[place].insert(value, unescape(rest))),
                _ => {}
            }
        }
        labels
    }

    pub fn of_type(&self, kind: u32) -> Option<&str> {
        self.types.get(&kind).map(|(label, _)| label.as_str())
    }

    pub fn of_value(&self, kind: u32, value: i64) -> Option<&str> {
        self.values[self.types.get(&kind)?.1].get(&value).map(String::as_str)
    }

    pub fn names_values(&self, kind: u32) -> bool {
        self.types.get(&kind).is_some_and(|&(_, place)| !self.values[place].is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }
}

#[derive(Debug, Default)]
pub struct RowNames {
    pub nodes: Vec<String>,
    /// Of all tasks, in order.
    pub threads: Vec<String>,
}

impl RowNames {
    pub fn parse(text: &str) -> Self {
        let mut names = Self::default();
        let mut level = "";
        for line in lines(text) {
            match (&line.split_whitespace().take(3).collect::<Vec<_>>()[..], level) {
                (["LEVEL", next, "SIZE"], _) => level = next,
                (_, "NODE") => names.nodes.push(line.to_owned()),
                (_, "THREAD") => names.threads.push(line.to_owned()),
                _ => {}
            }
        }
        names
    }
}

/// The GPU and stream of a row named like `CUDA-D0.S7`, with anything after that.
pub fn stream_of(row: &str) -> Option<(u32, u64)> {
    let (gpu, stream) = row.strip_prefix("CUDA-D")?.split_once(".S")?;
    Some((gpu.parse().ok()?, stream.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
}

/// The GPU of a row named like `Metrics GPU0`.
pub fn metrics_of(row: &str) -> Option<u32> {
    row.strip_prefix("Metrics GPU")?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_written_in_ascii_and_read_back() {
        for name in ["résoudre 解 🙂", r"a\u{e9}\u{", r"\é", r"C:\users"] {
            assert!(escape(name).is_ascii());
            assert_eq!(unescape(&escape(name)), name);
        }
    }

    #[test]
    fn types_share_the_values_below_them_however_the_lines_end() {
        let text =
            "\u{feff}STATES\n1 Running\n  EVENT_TYPE\r\n0\t7 Caller  one\r0 8 Other\nVALUES\n3   a b\n\nSTATES\n4 x";
        let labels = Labels::parse(text);
        assert_eq!((labels.of_type(7), labels.of_value(8, 3)), (Some("Caller  one"), Some("a b")));
        assert_eq!((labels.of_value(7, 4), labels.of_value(7, 1)), (None, None));
        assert_eq!([stream_of("CUDA-D1.S14-n3"), stream_of("THREAD 1.1.1")], [Some((1, 14)), None]);
    }
}
