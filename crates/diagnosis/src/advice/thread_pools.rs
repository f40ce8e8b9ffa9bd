//! Pools of native threads, as BLAS and OpenMP keep them, that together want more cores than the ranks have.

use std::collections::BTreeSet;

use perfmpi_analysis::axis::seconds;
use perfmpi_analysis::history::Usage;
use perfmpi_analysis::history::machines::Host;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::tables::HelperSample;
use perfmpi_dataset::{ThreadState, ranges};
use perfmpi_units::{amount, percent, plural};

use super::{Advice, Topic};
use crate::run::{OVERSUBSCRIBED, Run};

/// Threads of a pool that are runnable, for each rank. Fewer are a library's housekeeping.
const MIN_THREADS: f64 = 0.25;

/// The threads want so many times the cores.
const CROWDED: f64 = 1.2;

pub fn find(run: &Run, window: &Window) -> Option<Advice> {
    let mut threads = vec![0.0; run.ranks().len()];
    run.scan(|sample: &HelperSample| {
        let is_of_mpi = |frame| run.places.native.is_in_mpi(frame);
        let is_in_pool = sample.frame.is_none() && !sample.in_child && sample.state == Some(ThreadState::Runnable);
        if let Some(rank) = run.job.rank(sample.process).filter(|_| is_in_pool && window.holds(sample.at_ns))
            && !sample.native_frame.is_some_and(is_of_mpi)
        {
            threads[rank] += seconds(sample.weight_ns) / window.seconds;
        }
    });
    run.history.machines.hosts.iter().find_map(|host| on_host(run, window, host, &threads))
}

fn on_host(run: &Run, window: &Window, host: &Host, threads: &[f64]) -> Option<Advice> {
    let ranks = host.ranks.len();
    let cores = usable_cores(run, window, host)?;
    let of_ranks = |usage| run.mean_per_second(&host.ranks, usage, window);
    let in_pools: f64 = host.ranks.iter().map(|&rank| threads[rank]).sum();
    let runnable = in_pools + (of_ranks(Usage::Cpu) + of_ranks(Usage::RunDelay)) * ranks as f64;
    let without_core = (of_ranks(Usage::RunDelay) + of_ranks(Usage::ThreadsRunDelay)) * ranks as f64 / runnable;
    if in_pools < MIN_THREADS * ranks as f64 || runnable < CROWDED * cores as f64 || without_core < OVERSUBSCRIBED {
        return None;
    }
    let text = format!(
        "On {}, {} and their pools keep {} threads runnable on {}, so these lack a core for {} of the time. If the pools are \
         those of BLAS or OpenMP, set OMP_NUM_THREADS={each}, and OPENBLAS_NUM_THREADS or MKL_NUM_THREADS if you use them.",
        host.name,
        plural(ranks, "rank"),
        amount(runnable),
        plural(cores, "core"),
        percent(without_core.min(1.0)),
        each = (cores / ranks).max(1)
    );
    Some(Advice::new(Topic::TooManyThreads, None, text))
}

/// OpenMP may bind the main thread to one of the rank's cores, so the CPU time that was had counts too.
fn usable_cores(run: &Run, window: &Window, host: &Host) -> Option<usize> {
    let lists = host.ranks.iter().filter_map(|&rank| ranges::parse(run.history.affinity(rank, window.span.1)?.0).ok());
    let allowed: BTreeSet<u32> = lists.flatten().flatten().take(1 << 24).collect();
    let used = |usage| run.mean_per_second(&host.ranks, usage, window) * host.ranks.len() as f64;
    let had = (used(Usage::Cpu) + used(Usage::ThreadsCpu)).round() as usize;
    Some(allowed.len().max(had)).filter(|_| !allowed.is_empty())
}
