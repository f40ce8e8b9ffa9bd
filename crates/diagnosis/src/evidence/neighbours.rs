//! Names the processes outside the job that were busy while its ranks lacked a core.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_analysis::axis::{Span, clip, seconds};
use perfmpi_analysis::ids::HostId;
use perfmpi_dataset::{Name, tables};

use crate::evidence::cores::MIN_CORES;
use crate::run::Run;

/// A sentence has room for so many.
const MAX_NAMED: usize = 3;

/// The CPU time of the processes of one name, by their ids.
#[derive(Default)]
struct Program(BTreeMap<u32, f64>);

impl Program {
    fn cpu_s(&self) -> f64 {
        self.0.values().sum()
    }

    fn describe(&self, name: Name, watched_s: f64) -> Option<String> {
        let (pid, _) = self.0.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        let others = self.0.len() - 1;
        let more = if others > 0 { format!(" and {others} more") } else { String::new() };
        Some(format!("{} (pid {pid}{more}, {:.1} cores)", harmless(name), self.cpu_s() / watched_s))
    }
}

/// Such as `stress-ng (pid 412, 0.9 cores)`, or a few of those with commas between them.
pub fn busiest(run: &Run, host: HostId, span: Span) -> Option<String> {
    let host = run.history.machines.hosts[host].name;
    let mut programs: BTreeMap<Name, Program> = BTreeMap::new();
    let mut watched: BTreeSet<Span> = BTreeSet::new();
    run.scan(|neighbour: &tables::Neighbour| {
        let whole = (neighbour.start_ns, neighbour.end_ns);
        let inside = clip(whole, span);
        if neighbour.host == host && length_s(inside) > 0.0 {
            let cpu_s = seconds(neighbour.cpu_ns) * length_s(inside) / length_s(whole);
            *programs.entry(neighbour.name).or_default().0.entry(neighbour.pid).or_default() += cpu_s;
            watched.insert(inside);
        }
    });
    let watched_s = watched.into_iter().map(length_s).sum();
    let mut programs: Vec<_> = programs.into_iter().collect();
    programs.retain(|(_, program)| program.cpu_s() >= MIN_CORES * length_s(span));
    programs.sort_by(|a, b| b.1.cpu_s().total_cmp(&a.1.cpu_s()));
    let named = programs.iter().take(MAX_NAMED).filter_map(|(name, program)| program.describe(*name, watched_s));
    Some(named.collect::<Vec<_>>().join(", ")).filter(|phrase| !phrase.is_empty())
}

fn length_s((start_ns, end_ns): Span) -> f64 {
    seconds(end_ns.saturating_sub(start_ns))
}

/// Any user of the host can choose a process's name, and findings go to terminals, pages and scripts.
fn harmless(name: Name) -> String {
    const MAX_CHARACTERS: usize = 64;
    let is_plain = |character: char| character.is_alphanumeric() || " -_.:/+".contains(character);
    let name = Some(name.0.trim()).filter(|name| !name.is_empty()).unwrap_or("?");
    name.chars().take(MAX_CHARACTERS).map(|character| if is_plain(character) { character } else { '?' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{SECOND, TestRun};

    /// In the second half of the run, given each one's host, name, id and cores from 22 s on.
    fn named(neighbours: &[(&'static str, &'static str, u32, f64)]) -> Option<String> {
        let mut run = TestRun::new(2);
        for &(host, name, pid, cores) in neighbours {
            let (start_ns, end_ns) = (22 * SECOND, 40 * SECOND);
            let cpu_ns = (cores * (end_ns - start_ns) as f64) as u64;
            run.row(tables::Neighbour { host: Name(host), start_ns, end_ns, pid, name: Name(name), cpu_ns });
        }
        run.ask(|run| busiest(run, HostId(0), (20 * SECOND, 40 * SECOND)))
    }

    #[test]
    fn the_busiest_programs_of_the_host_are_named() {
        let phrase = named(&[
            ("node", "stress-ng", 412, 0.9),
            ("node", "cc1", 7, 0.5),
            ("node", "cc1", 8, 0.7),
            ("node", "sshd", 9, 0.06),
            ("other", "far", 1, 8.0),
        ]);
        assert_eq!(phrase.unwrap(), "cc1 (pid 8 and 1 more, 1.2 cores), stress-ng (pid 412, 0.9 cores)");
        assert_eq!(named(&[("node", "sshd", 9, 0.06)]), None);
    }

    #[test]
    fn a_name_keeps_only_plain_characters() {
        assert_eq!(named(&[("node", "\x1b[2J\n$(x)<b>", 5, 1.0)]).unwrap(), "??2J???x??b? (pid 5, 1.0 cores)");
    }
}
