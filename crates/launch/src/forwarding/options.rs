//! Tells a launcher's own options from the programs and their arguments, without knowing every option.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use perfmpi_runtime::environment;

/// These take a name and a value. Hydra's also take `NAME=VALUE` as one word.
const TAKE_TWO: [&str; 7] = ["mca", "gmca", "omca", "prtemca", "pmixmca", "genv", "env"];

/// These take one value, which may be the name of a program.
const TAKE_ONE: [&str; 8] =
    ["x", "J", "job-name", "launch-agent", "launcher", "launcher-exec", "bootstrap", "bootstrap-exec"];

/// One of the options above, without its dashes, and the place of its last value.
pub struct Setting<'a> {
    pub option: &'a str,
    pub name: Option<&'a OsString>,
    pub value_at: usize,
}

pub fn settings(words: &[OsString]) -> Vec<Setting<'_>> {
    parse(words).0
}

/// The place of each of the launcher's own options.
pub fn own_options(words: &[OsString]) -> Vec<usize> {
    parse(words).1
}

fn parse(words: &[OsString]) -> (Vec<Setting<'_>>, Vec<usize>) {
    let mut settings = Vec::new();
    let mut options = Vec::new();
    let mut at = 1;
    let mut may_be_value = false;
    while let Some(word) = words.get(at) {
        at += 1;
        let Some(option) = word.to_str().and_then(|word| word.strip_prefix('-')).map(|it| it.trim_start_matches('-'))
        else {
            if word != ":" && (!std::mem::take(&mut may_be_value) || is_program(word.as_ref())) {
                at += words[at..].iter().take_while(|word| *word != ":").count();
            }
            continue;
        };
        options.push(at - 1);
        let is_joined = option.ends_with("env") && words.get(at).is_some_and(|word| word.as_bytes().contains(&b'='));
        let values =
            if TAKE_TWO.contains(&option) { 2 - usize::from(is_joined) } else { TAKE_ONE.contains(&option).into() };
        if values > 0 && at + values <= words.len() {
            settings.push(Setting { option, name: words.get(at).filter(|_| values == 2), value_at: at + values - 1 });
        }
        at += values;
        may_be_value = values == 0 && !option.contains('=');
    }
    (settings, options)
}

fn is_program(word: &Path) -> bool {
    let folders = environment::get("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(folders).chain([PathBuf::new()]).map(|folder| folder.join(word));
    places.any(|path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0))
}
