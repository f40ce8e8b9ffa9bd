//! Gets the library and its settings past options that keep the environment from the ranks.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use perfmpi_runtime::environment;

use super::options::own_options;
use super::{ANY_ORDER, Launch, PRELOAD, SANITIZER, own_variables};
use crate::{job, launchers};

/// The defaults of srun's `--export`. `sbatch --export` sets the first.
const SRUN_DEFAULTS: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];

impl Launch {
    pub(super) fn forward_through_srun(&mut self, library: &Path) {
        for name in SRUN_DEFAULTS {
            if let Some(list) = environment::text(name).and_then(|list| self.srun_list(list, library)) {
                self.set(name, list);
            }
        }
        self.rewrite_values("export", |launch, list| launch.srun_list(list, library));
    }

    /// `None` if it passes everything on as it is.
    fn srun_list(&mut self, list: &str, library: &Path) -> Option<String> {
        let is = |word: &str| list.split(',').any(|item| item.eq_ignore_ascii_case(word));
        let with_ours = |item: &str| match item.strip_prefix("LD_PRELOAD=") {
            Some(theirs) if !theirs.is_empty() && !super::lists_library(theirs.as_ref(), library) => {
                format!("{item}:{}", library.display())
            }
            _ => item.to_owned(),
        };
        let users = list.split(',').map(with_ours).collect::<Vec<_>>().join(",");
        if is("all") {
            return Some(users).filter(|users| users != list);
        }
        let kept = if is("none") || is("nil") { "" } else { &users };
        Some(self.extended_list(kept, library))
    }

    pub(super) fn forward_through_hydra(&mut self, library: &Path) {
        for (none, list) in [("genvnone", "genvlist"), ("envnone", "envlist")] {
            self.rewrite_values(list, |launch, names| Some(launch.extended_list(names, library)));
            for at in own_options(&self.words) {
                if option_name(&self.words[at]) == Some(none) {
                    self.words[at] = format!("-{list}={}", self.extended_list("", library)).into();
                }
            }
        }
    }

    /// The user's list of variables, with the names of ours. What the user has kept back stays back.
    fn extended_list(&mut self, users: &str, library: &Path) -> String {
        let mut items: Vec<String> = users.split(',').filter(|item| !item.is_empty()).map(str::to_owned).collect();
        let is_listed = |items: &[String], name: &str| items.iter().any(|item| item.split('=').next() == Some(name));
        if !is_listed(&items, PRELOAD) {
            self.set(PRELOAD, library);
        }
        if !is_listed(&items, SANITIZER) {
            self.set(SANITIZER, ANY_ORDER);
        }
        let settings = own_variables().filter_map(|(name, _)| name.to_str());
        for name in [PRELOAD, SANITIZER, job::FOLDER_VARIABLE, launchers::LAUNCH_VARIABLE].into_iter().chain(settings) {
            let is_set = environment::get(name).is_some() || self.variables.iter().any(|(set, _)| set == name);
            if is_set && !is_listed(&items, name) {
                items.push(name.to_owned());
            }
        }
        items.join(",")
    }

    /// For each `--option=VALUE` and `--option VALUE`.
    fn rewrite_values(&mut self, option: &str, rewrite: impl Fn(&mut Self, &str) -> Option<String>) {
        for at in own_options(&self.words) {
            let word = self.words[at].to_str().filter(|_| option_name(&self.words[at]) == Some(option));
            let (at, head, value) = match word.map(|word| word.split_once('=')) {
                Some(Some((head, value))) => (at, format!("{head}="), Some(value)),
                Some(None) => (at + 1, String::new(), self.words.get(at + 1).and_then(|value| value.to_str())),
                None => continue,
            };
            if let Some(value) = value.map(str::to_owned).and_then(|value| rewrite(self, &value)) {
                self.words[at] = OsString::from(head + &value);
            }
        }
    }
}

fn option_name(word: &OsStr) -> Option<&str> {
    word.to_str()?.trim_start_matches('-').split('=').next()
}
