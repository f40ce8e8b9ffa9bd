//! Masks keys and passwords in commands and in a notebook's code.
//!
//! A secret is known by the name that it is given to (`names`), or by its own form (`shapes`). In Python, the
//! name may be further away (`python`). Masking twice changes nothing more,
//! so text is masked both when it is written and when it is read.

mod characters;
mod line;
mod names;
mod python;
mod scanner;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;

use self::characters::WORD_BREAK;
use self::scanner::{Language, find_secrets};
use crate::records::Record;

const MASK: &str = "***";

/// Masks a program's arguments. A word may be a whole command or script, as after `sh -c`.
pub fn mask_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut command = String::new();
    for word in words {
        command.push_str(word.as_ref());
        command.push(WORD_BREAK);
    }
    mask(&command, Language::Shell).split_terminator(WORD_BREAK).map(str::to_owned).collect()
}

/// Masks a command whose words have been joined with spaces.
pub fn mask_command(command: &str) -> String {
    mask(command, Language::Shell)
}

/// Masks a notebook's cell. Every line keeps its number.
pub fn mask_code(code: &str) -> String {
    const NOT_PYTHON: [&str; 6] = ["%%bash", "%%sh", "%%script", "%%sx", "%%writefile", "%%file"];
    let first_line = code.trim_start().lines().next().unwrap_or_default().trim_end();
    let is_python = first_line.ends_with(".py") || !NOT_PYTHON.iter().any(|magic| first_line.starts_with(magic));
    mask(code, if is_python { Language::Python } else { Language::Shell })
}

/// For recordings that were written without masking.
pub(crate) fn mask_record(record: &mut Record) {
    match record {
        Record::Process(process) => process.command = mask_words(&process.command),
        Record::Cell(cell) => cell.code = mask_code(&cell.code),
        _ => {}
    }
}

/// In order, and without overlaps.
fn all_secrets(text: &str, language: Language) -> Vec<Range<usize>> {
    let mut secrets = find_secrets(text, language);
    secrets.extend(match language {
        Language::Python => python::find_in_cell(text),
        Language::Shell => python::find_in_command(text),
    });
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|next, earlier| {
        let overlaps = next.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(next.end);
        }
        overlaps
    });
    secrets
}

fn mask(text: &str, language: Language) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in all_secrets(text, language) {
        masked.push_str(&text[copied..secret.start]);
        masked.push_str(MASK);
        masked.extend(text[secret.clone()].matches('\n'));
        copied = secret.end;
    }
    masked + &text[copied..]
}
