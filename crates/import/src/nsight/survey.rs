//! A first look at an export: its host, processes, GPUs and times.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use perfmpi_dataset::{Name, Span, tables};
use perfmpi_format::secrets;

use super::database::{COPIES, Database, GRAPHS, KERNELS, METRICS, MPI, NVTX, OPENACC, RUNTIME, SETS};
use super::nvtx_events::{self, Domains};
use crate::functions::{describe, synchronises};
use crate::spans::widen;

/// So many collectives of each rank serve to align the hosts.
const MAX_SYNC_POINTS: usize = 256;

#[derive(Default)]
pub struct TracedProcess {
    pub rank: Option<u32>,
    pub name: Option<Name>,
    pub threads: BTreeSet<u32>,
    /// From its first event to its last.
    pub span: Option<Span>,
    /// As CUDA numbers them for it.
    pub devices: BTreeSet<u32>,
    pub calls_cuda: bool,
    pub calls_mpi: bool,
    /// Older versions give MPI's calls only as ranges.
    pub has_mpi_tables: bool,
    pub init: Option<Span>,
    pub finalize_ns: Option<i64>,
    /// Its first collectives that hold every rank of the world.
    pub sync_points: BTreeSet<Span>,
}

/// A row of `MPI_COMMUNICATORS`.
#[derive(Clone, Copy)]
pub struct Membership {
    pub rank: u32,
    pub handle: Option<i64>,
    pub parent: Option<i64>,
    pub id: Option<i64>,
    /// The rank's place in it, and its size. A duplicate has its parent's.
    pub place: Option<(u32, u32)>,
}

pub struct Export {
    pub path: PathBuf,
    /// The file that the user named.
    pub name: String,
    pub host: Name,
    pub epoch_ns: Option<i64>,
    pub command: Option<Name>,
    /// By process id.
    pub processes: BTreeMap<u32, TracedProcess>,
    /// In order of time.
    pub memberships: Vec<Membership>,
    pub metered: BTreeSet<u32>,
    pub metered_span: Option<Span>,
    pub problems: BTreeSet<String>,
    gpus: BTreeMap<u32, tables::Gpu>,
    /// By process id, or 0 for all, and CUDA's number.
    devices: BTreeMap<(u32, u32), u32>,
}

impl TracedProcess {
    fn see(&mut self, thread: u32, span: Span) -> &mut Self {
        self.threads.insert(thread);
        widen(&mut self.span, span);
        self
    }

    fn see_mpi(&mut self, function: &str, span: Span) {
        self.calls_mpi = true;
        match function {
            "MPI_Init" | "MPI_Init_thread" => self.init = Some(span),
            "MPI_Finalize" => self.finalize_ns = Some(span.0),
            _ => {}
        }
    }
}

impl Export {
    pub fn survey(path: PathBuf, name: String) -> Result<Self> {
        let database = Database::open(&path)?;
        let facts = |table| -> Result<Vec<(String, String)>> {
            database.collect(table, "name value", |row| Some((row.text(0)?.into(), row.text(1)?.into())))
        };
        let host = facts("TARGET_INFO_SYSTEM_ENV")?.into_iter().find(|(name, _)| name == "Hostname");
        let host = Name::new(host.as_ref().map_or("unknown", |(_, host)| host));
        let is_word = |(name, _): &(String, _)| name == "PROCESS_0:COMMAND" || name.starts_with("PROCESS_0:ARGUMENT_");
        let words: Vec<String> =
            facts("META_DATA_CAPTURE")?.into_iter().filter(is_word).map(|(_, word)| word).collect();
        let epochs: Vec<i64> = database.collect("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", |row| row.get(0))?;
        let mut export = Self {
            path,
            name,
            host,
            epoch_ns: epochs.first().copied().filter(|epoch_ns| (0..1 << 62).contains(epoch_ns)),
            command: (!words.is_empty()).then(|| Name::new(&secrets::mask_words(&words).join(" "))),
            processes: BTreeMap::new(),
            memberships: Vec::new(),
            metered: BTreeSet::new(),
            metered_span: None,
            problems: BTreeSet::new(),
            gpus: BTreeMap::new(),
            devices: BTreeMap::new(),
        };
        export.survey_gpus(&database)?;
        export.survey_mpi(&database)?;
        export.survey_threads(&database)?;
        Ok(Self { problems: database.problems.into_inner(), ..export })
    }

    fn survey_gpus(&mut self, database: &Database) -> Result<()> {
        database.scan("TARGET_INFO_GPU", "id name uuid cuDevice", |row| {
            let Some(gpu) = row.get(0) else { return Ok(()) };
            let uuid =
                row.text(2).filter(|uuid| !uuid.is_empty()).map(|it| format!("GPU-{}", it.trim_start_matches("GPU-")));
            let name = row.text(1).as_deref().map(Name::new);
            let uuid = uuid.as_deref().map(Name::new);
            self.gpus.insert(gpu, tables::Gpu { host: self.host, gpu, uuid, name, part_of: None });
            // GPUs that CUDA does not see have device 0 too, and come in any order.
            if let Some(device) =
                row.get(3).filter(|&device| device != 0 || gpu == 0 || !self.devices.contains_key(&(0, 0)))
            {
                self.devices.insert((0, device), gpu);
            }
            Ok(())
        })?;
        let given: Vec<_> = database.collect("TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", |row| {
            Some(((row.get(0).unwrap_or(0), row.get(1)?), row.get(2)?))
        })?;
        self.devices.extend(given);
        for table in [KERNELS, COPIES, SETS, GRAPHS] {
            database.scan_timed(table, "start end globalPid deviceId", |span, row| {
                let process = self.processes.entry(row.thread(2).0).or_default();
                process.devices.insert(row.get(3).unwrap_or(0));
                widen(&mut process.span, span);
            })?;
        }
        database.scan(METRICS, "timestamp typeId", |row| {
            self.metered.extend(row.get::<i64>(1).map(|kind| kind as u32 & 0xFF));
            if let Some(at_ns) = row.time(0) {
                widen(&mut self.metered_span, (at_ns, at_ns));
            }
            Ok(())
        })
    }

    fn survey_mpi(&mut self, database: &Database) -> Result<()> {
        let columns = "timestamp rank commHandle parentHandle commUid localRank size";
        let mut memberships: Vec<(Option<i64>, Membership)> =
            database.collect("MPI_COMMUNICATORS", columns, |row| {
                let place = row
                    .get(5)
                    .zip(row.get(6))
                    .filter(|(place, size)| place < size && *size <= perfmpi_format::MAX_RANKS);
                let handle = row.get(2);
                let parent = row.get(3).filter(|&parent| parent != 0);
                let id = row.get(4);
                Some((row.get(0), Membership { rank: row.get(1)?, handle, parent, id, place }))
            })?;
        memberships.sort_by_key(|&(at_ns, _)| at_ns);
        self.memberships = memberships.into_iter().map(|(_, membership)| membership).collect();
        let world = self.memberships.iter().find(|membership| membership.parent.is_none()).and_then(|world| world.id);
        let mut holding = BTreeMap::new();
        for table in MPI {
            database.scan_timed(table, "start end globalTid textId commUid", |span, row| {
                let (pid, tid) = row.thread(2);
                let process = self.processes.entry(pid).or_default();
                let function = database.name_or_unknown(row.get(3));
                process.see(tid, span).see_mpi(function.0, span);
                process.has_mpi_tables = true;
                let holds =
                    table == MPI[1] && *holding.entry(function).or_insert_with(|| synchronises(&describe(function.0)));
                if holds
                    && world.is_some()
                    && row.get(4) == world
                    && process.sync_points.insert(span)
                    && process.sync_points.len() > MAX_SYNC_POINTS
                {
                    process.sync_points.pop_last();
                }
            })?;
        }
        Ok(())
    }

    fn survey_threads(&mut self, database: &Database) -> Result<()> {
        for table in [RUNTIME].into_iter().chain(OPENACC) {
            database.scan_timed(table, "start end globalTid", |span, row| {
                let (pid, tid) = row.thread(2);
                self.processes.entry(pid).or_default().see(tid, span).calls_cuda = true;
            })?;
        }
        let domains = Domains::read(database)?;
        let mut ranks = BTreeMap::new();
        database.scan(NVTX, nvtx_events::COLUMNS, |row| {
            let (pid, tid) = row.thread(2);
            if let Some(rank) = nvtx_events::rank_named_in(database, row) {
                ranks.insert(pid, rank);
            } else if let Some((start_ns, end_ns)) = nvtx_events::times(row) {
                let span = (start_ns, end_ns.unwrap_or(start_ns));
                let process = self.processes.entry(pid).or_default().see(tid, span);
                if let Some(function) = &domains.mpi_function(database, row) {
                    process.see_mpi(function, span);
                }
            }
            Ok(())
        })?;
        ranks.extend(
            database.collect::<_, Vec<_>>("MPI_RANKS", "globalTid rank", |row| Some((row.thread(0).0, row.get(1)?)))?,
        );
        database.scan("PROCESSES", "pid name", |row| {
            if let Some(process) = row.get(0).and_then(|pid| self.processes.get_mut(&pid)) {
                process.name = row.text(1).as_deref().map(Name::new);
            }
            Ok(())
        })?;
        for (pid, process) in &mut self.processes {
            process.rank = ranks.get(pid).copied();
        }

        // A trimmed file may not say whose the GPU's work is.
        let owner = self
            .processes
            .iter()
            .filter(|(pid, _)| **pid != 0)
            .min_by_key(|(_, it)| !it.calls_cuda)
            .map(|(&pid, _)| pid);
        if let Some((owner, nameless)) = owner.and_then(|owner| Some((owner, self.processes.remove(&0)?))) {
            let owner = self.processes.entry(owner).or_default();
            owner.devices.extend(nameless.devices);
            if let Some(span) = nameless.span {
                widen(&mut owner.span, span);
            }
        }
        Ok(())
    }

    /// By Nsight's own number.
    pub fn gpu(&self, gpu: u32) -> tables::Gpu {
        self.gpus.get(&gpu).copied().unwrap_or(tables::Gpu { host: self.host, gpu, ..Default::default() })
    }

    pub fn gpu_of(&self, pid: u32, device: u32) -> tables::Gpu {
        self.gpu(*self.devices.get(&(pid, device)).or(self.devices.get(&(0, device))).unwrap_or(&device))
    }

    /// The processes that count as ranks: MPI's if the run has any, or else those with work on a GPU, or else
    /// those that call CUDA, or else all.
    pub fn leaders(all: &[Self]) -> Vec<(usize, u32)> {
        let tests: [fn(&TracedProcess) -> bool; 4] =
            [|it| it.calls_mpi || it.rank.is_some(), |it| !it.devices.is_empty(), |it| it.calls_cuda, |_| true];
        let passing = |test: fn(&TracedProcess) -> bool| {
            let of_file = |(file, export): (usize, &Self)| -> Vec<(usize, u32)> {
                export.processes.iter().filter(|(_, process)| test(process)).map(|(&pid, _)| (file, pid)).collect()
            };
            all.iter().enumerate().flat_map(of_file).collect::<Vec<_>>()
        };
        tests.into_iter().map(passing).find(|leaders| !leaders.is_empty()).unwrap_or_default()
    }
}
