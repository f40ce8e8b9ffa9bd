//! Makes a rank of each file, and puts them all on one clock.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use perfmpi_dataset::{Name, tables};
use perfmpi_format::MAX_RANKS;
use rustc_hash::FxHashMap;

use super::event::ThreadId;
use super::survey::Survey;
use crate::sink::GpuNumbers;

const UNKNOWN_HOST: Name = Name("unknown");

/// Further than this, the dataset's times could not be added up.
const MAX_APART_NS: i128 = 366 * 24 * 3600 * 1_000_000_000;

pub struct Run {
    /// In order, and at least one.
    pub ranks: Vec<Rank>,
    pub world_size: u32,
    pub start_unix_ns: i64,
}

/// A file, and what its times, threads and devices are in the dataset.
pub struct Rank {
    pub survey: Survey,
    pub process: tables::Process,
    pub shift_ns: i64,
    pub threads: FxHashMap<ThreadId, u32>,
    pub gpus: FxHashMap<u32, u32>,
}

impl Run {
    pub fn place(surveys: Vec<Survey>, gpus: &mut GpuNumbers) -> Result<Self> {
        let stated_size = stated_world_size(&surveys)?;
        // A file that is cut may have lost its base, which changes only four times a year.
        let usual_base_ns = surveys.iter().find_map(|survey| survey.header.base_unix_ns);
        let on_unix_clock = |survey: &Survey, at_ns: i64| {
            let lost_base_ns = usual_base_ns.filter(|_| survey.header.damage.is_some());
            i128::from(survey.header.base_unix_ns.or(lost_base_ns).unwrap_or(0)) + i128::from(at_ns)
        };
        let first_ns = surveys.iter().map(|survey| on_unix_clock(survey, survey.span.0)).min().unwrap_or(0);
        let mut ranks = Vec::new();
        for (number, survey) in by_rank(surveys)? {
            ensure!(
                on_unix_clock(&survey, survey.span.1) - first_ns < MAX_APART_NS,
                "{} ends over a year after the first event of the run, so the times in these files are not of one run",
                survey.name()
            );
            let shift_ns = (on_unix_clock(&survey, 0) - first_ns) as i64;
            ranks.push(Rank::new(number, survey, shift_ns, gpus));
        }
        let world_size = ranks.last().map_or(0, |rank| rank.process.process + 1).max(stated_size);
        Ok(Self { ranks, world_size, start_unix_ns: first_ns.try_into().unwrap_or(0) })
    }
}

impl Rank {
    fn new(number: u32, survey: Survey, shift_ns: i64, numbers: &mut GpuNumbers) -> Self {
        let host = survey.host().unwrap_or(UNKNOWN_HOST);
        let main = survey.main_thread();
        let others = survey.threads.iter().copied().filter(|&thread| Some(thread) != main);
        let threads = main.into_iter().chain(others).zip(0..).collect();
        // Nothing in a trace tells whether two ranks' devices are one GPU.
        let own_gpu = |&device: &u32| {
            let described = survey.header.devices.iter().find(|described| described.id == Some(device));
            let name = described.and_then(|described| described.name.as_deref()).map(Name::new);
            (device, numbers.add(tables::Gpu { host, gpu: device, name, ..Default::default() }))
        };
        let gpus = survey.devices.iter().map(own_gpu).collect();
        let process = tables::Process {
            process: number,
            host,
            pid: main.and_then(|(pid, _)| pid.try_into().ok()),
            command: Name::new(&survey.name()),
            start_ns: Some(survey.span.0 + shift_ns),
            end_ns: survey.span.1 + shift_ns,
            ..Default::default()
        };
        Self { survey, process, shift_ns, threads, gpus }
    }
}

/// 0 if no file gives one.
fn stated_world_size(surveys: &[Survey]) -> Result<u32> {
    let mut sizes = surveys.iter().filter_map(|survey| Some((survey.header.distributed.world_size?, survey)));
    let Some((size, first)) = sizes.next() else { return Ok(0) };
    if let Some((other_size, other)) = sizes.find(|&(other_size, _)| other_size != size) {
        bail!(
            "{} is of a run of {size} ranks, and {} of a run of {other_size}; `perfreport diff` compares two",
            first.name(),
            other.name()
        );
    }
    ensure!(size <= MAX_RANKS.into(), "{} has {size} ranks, and only {MAX_RANKS} can be merged", first.name());
    Ok(size.max(0) as u32)
}

/// Files that name no rank get the free ones, in their order.
fn by_rank(mut surveys: Vec<Survey>) -> Result<BTreeMap<u32, Survey>> {
    let stated = |survey: &Survey| survey.header.distributed.rank.filter(|&rank| rank >= 0);
    surveys.sort_by_key(|survey| stated(survey).is_none());
    let mut ranks: BTreeMap<u32, Survey> = BTreeMap::new();
    let mut free = 0..;
    for survey in surveys {
        let name = survey.name();
        let rank = stated(&survey).or_else(|| free.find(|rank| !ranks.contains_key(rank)).map(i64::from)).unwrap_or(0);
        ensure!(rank < MAX_RANKS.into(), "{name} has a rank {rank}, and only {MAX_RANKS} ranks can be merged");
        if let Some(other) = ranks.insert(rank as u32, survey) {
            bail!(
                "{} and {name} both hold rank {rank}, so they are of two runs, or two cycles of the profiler's schedule; \
                 name one file for each rank, or compare two with `perfreport diff`",
                other.name()
            );
        }
    }
    Ok(ranks)
}
