//! Paraver's tasks, threads, nodes and CPUs: the header, and the `.row` file.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use perfmpi_dataset::{Name, Numbering, Span};
use rustc_hash::FxHashMap;

use super::text::one_line;
use crate::cut::{Communicators, Cut};
use crate::track::{Row, Track};

/// Each row has a CPU of its own, as in Extrae.
pub struct Objects {
    /// By member.
    rows: Vec<Vec<Row>>,
    hosts: Numbering<Name>,
    /// By host.
    cpus: Vec<usize>,
    /// `cpu:application:task:thread`.
    ids: FxHashMap<Track, String>,
}

impl Objects {
    pub fn new(cut: &Cut, tracks: &BTreeSet<Track>) -> Self {
        let mut rows = vec![Vec::new(); cut.members.len()];
        let mut hosts = Numbering::default();
        for track in tracks {
            rows[track.member as usize].push(track.row);
        }
        let mut by_host: Vec<(u32, usize)> =
            cut.members.iter().map(|member| hosts.number(member.host)).zip(0..).collect();
        by_host.sort_unstable();
        let mut cpus = vec![0; hosts.all.len()];
        let mut ids = FxHashMap::default();
        for (host, member) in by_host {
            for (thread, &row) in (1..).zip(&rows[member]) {
                cpus[host as usize] += 1;
                ids.insert(
                    Track { member: member as u32, row },
                    format!("{}:1:{}:{thread}", ids.len() + 1, member + 1),
                );
            }
        }
        Self { rows, hosts, cpus, ids }
    }

    pub fn id(&self, track: Track) -> &str {
        &self.ids[&track]
    }

    /// With the communicators' lines.
    pub fn header(&self, cut: &Cut, span: Span, communicators: &Communicators) -> String {
        let start_unix_ns = cut.dataset.manifest.start_unix_ns.unwrap_or(0).saturating_add(span.0).max(0);
        let stamp =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_nanos(start_unix_ns as u64)).to_string();
        let date = format!("{}/{}/{} at {}", &stamp[8..10], &stamp[5..7], &stamp[..4], &stamp[11..16]);
        let cpus: Vec<String> = self.cpus.iter().map(usize::to_string).collect();
        let task = |(rows, member): (&Vec<Row>, &perfmpi_dataset::tables::Process)| {
            format!("{}:{}", rows.len(), self.hosts.get(&member.host).unwrap_or(0) + 1)
        };
        let tasks: Vec<String> = self.rows.iter().zip(&cut.members).map(task).collect();
        let length_ns = span.1 - span.0;
        let count = communicators.members.len();
        let mut header = format!(
            "#Paraver ({date}):{length_ns}_ns:{}({}):1:{}({}),{count}\n",
            cpus.len(),
            cpus.join(","),
            tasks.len(),
            tasks.join(",")
        );
        for (id, members) in (1..).zip(&communicators.members) {
            header += &format!(
                "c:1:{id}:{}{}\n",
                members.len(),
                members.iter().map(|member| format!(":{}", member + 1)).collect::<String>()
            );
        }
        header
    }

    pub fn to_row(&self, cut: &Cut) -> String {
        let level =
            |name: &str, names: Vec<String>| format!("LEVEL {name} SIZE {}\n{}\n\n", names.len(), names.join("\n"));
        let hosts: Vec<String> = self.hosts.all.iter().map(|host| one_line(host.0)).collect();
        let cpus =
            hosts.iter().zip(&self.cpus).flat_map(|(host, &cpus)| (1..=cpus).map(move |cpu| format!("{cpu}.{host}")));
        let of_task = |(task, rows): (usize, &'_ Vec<Row>)| -> Vec<String> {
            let name = |(thread, row): (usize, &Row)| match row {
                Row::Thread(_) => format!("THREAD 1.{task}.{thread}"),
                Row::Stream { gpu, stream } => format!("CUDA-D{gpu}.S{stream}"),
                Row::Metrics { gpu } => format!("Metrics GPU{gpu}"),
            };
            (1..).zip(rows).map(name).collect()
        };
        let tasks = (0..cut.members.len() as u32).map(|member| format!("rank {}", cut.rank(member))).collect();
        [
            level("CPU", cpus.collect()),
            level("NODE", hosts),
            level("TASK", tasks),
            level("THREAD", (1..).zip(&self.rows).flat_map(of_task).collect()),
        ]
        .concat()
    }
}
