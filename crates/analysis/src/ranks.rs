//! Totals per rank, and what follows from them for the job.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use perfmpi_dataset::tables;
use perfmpi_dataset::{Ending, JobState};

use crate::activity::Activity;
use crate::axis::seconds;
use crate::diagnosis::Standstill;
use crate::report::{Culprit, Efficiency, Job, LastCall, Rank, Spread, TimeSplit, Waiting};
use crate::scope::Scope;
use crate::survey::Survey;

const MOST_CULPRITS: usize = 20;

pub fn describe(scope: &Scope, survey: &Survey, standstill: Option<&Standstill>) -> Result<Vec<Rank>> {
    let (Survey { activity, usage, counts, .. }, last_calls) = (survey, last_calls(scope)?);
    let last_line = |row: usize| match standstill.filter(|_| !scope.members[row].has_left())?.place(row)? {
        (place, true) => Some(format!("after {place}")),
        (place, false) => Some(place.to_string()),
    };
    let rank = |(row, member): (usize, &crate::scope::Member)| {
        let (total, usage) = (activity.total(scope, row), &usage[row]);
        Rank {
            rank: member.rank,
            host: member.process.host,
            wall_s: total.alive,
            compute_s: total.compute().max(0.0),
            mpi_s: total.mpi,
            wait_s: total.wait,
            transfer_s: (total.mpi - total.wait).max(0.0),
            blamed_s: activity.blamed(row),
            cpu_s: usage.cpu_s,
            run_delay_s: usage.run_delay_s,
            children_cpu_s: usage.children_cpu_s,
            max_rss_bytes: usage.max_rss_bytes,
            exit_status: member.process.status.filter(|_| member.process.ending == Ending::Exit),
            last_call: last_calls[row],
            last_line: last_line(row),
            calls: counts.by_row[row].clone(),
        }
    };
    Ok(scope.selected().map(rank).collect())
}

/// By row: the oldest call that was under way at the last sample of a rank that has not finished.
fn last_calls(scope: &Scope) -> Result<Vec<Option<LastCall>>> {
    let mut last_calls: Vec<Option<LastCall>> = vec![None; scope.members.len()];
    if scope.members.iter().any(|member| !member.has_left()) {
        scope.after_first_end().scan(|call: &tables::OpenCall| {
            let for_s = seconds(call.at_ns - call.since_ns);
            if let Some(row) = scope.row(call.process).filter(|&row| scope.members[row].ends_in(call))
                && last_calls[row].is_none_or(|other| other.for_s < for_s)
            {
                last_calls[row] = Some(LastCall {
                    function: call.function,
                    peer: call.peer.and_then(|peer| scope.world.rank_of(peer)),
                    for_s,
                });
            }
        })?;
    }
    Ok(last_calls)
}

fn age_s(unix_ns: i64) -> f64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (now.as_secs_f64() - seconds(unix_ns)).max(0.0)
}

pub fn job(scope: &Scope, activity: &Activity) -> Job {
    let (manifest, axis) = (&scope.dataset.manifest, &scope.axis);
    let traced_ns: i64 = (0..axis.bins)
        .filter(|&bin| activity.traced[bin])
        .map(|bin| axis.bin(bin))
        .map(|(start, end)| end - start)
        .sum();
    let clock_errors: Option<Vec<i64>> = scope.members.iter().map(|member| member.process.clock_error_ns).collect();
    let fact = |name: &str| manifest.facts.get(name).cloned();
    Job {
        id: manifest.job.clone(),
        command: scope.members[0].process.command,
        mpi: fact("mpi"),
        imported_from: manifest.import.as_ref().map(|import| import.source.clone()),
        uses_mpi: scope.uses_mpi(),
        name: fact("job_name"),
        cluster: fact("cluster"),
        scheduler_job: fact("scheduler_job"),
        step: fact("step"),
        world: scope.world.id,
        ranks: scope.world.size,
        ranks_missing: scope.ranks_missing(),
        state: scope.state(),
        start_unix_s: manifest.start_unix_ns.map(seconds),
        last_data_unix_s: manifest.last_data_unix_ns.map(seconds),
        data_age_s: manifest.last_data_unix_ns.filter(|_| scope.state() == JobState::Running).map(age_s),
        duration_s: seconds(axis.span.1 - axis.span.0),
        from_s: seconds(axis.span.0),
        to_s: seconds(axis.span.1),
        narrowed: scope.narrowed,
        traced_fraction: traced_ns as f64 / (axis.span.1 - axis.span.0).max(1) as f64,
        clock_error_s: clock_errors.and_then(|errors| errors.into_iter().max()).map(seconds),
    }
}

impl Spread {
    /// `times` holds a time for each rank, and `all_s` is their wall time together.
    pub(crate) fn of(mut times: Vec<(u32, f64)>, all_s: f64) -> Self {
        times.sort_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
        let Some(&(max_rank, max_s)) = times.last() else { return Self::default() };
        let (sum, count) = (times.iter().map(|time| time.1).sum::<f64>(), times.len());
        let median_s = times[(count - 1) / 2].1.midpoint(times[count / 2].1);
        Self {
            share: if all_s > 0.0 { sum / all_s } else { 0.0 },
            min_s: times[0].1,
            median_s,
            mean_s: sum / count as f64,
            max_s,
            max_rank,
        }
    }
}

pub fn time_split(ranks: &[Rank]) -> TimeSplit {
    let all_s = ranks.iter().map(|rank| rank.wall_s).sum();
    let spread = |time: fn(&Rank) -> f64| Spread::of(ranks.iter().map(|rank| (rank.rank, time(rank))).collect(), all_s);
    TimeSplit {
        compute: spread(|rank| rank.compute_s),
        mpi: spread(|rank| rank.mpi_s),
        wait: spread(|rank| rank.wait_s),
        transfer: spread(|rank| rank.transfer_s),
    }
}

/// The POP metrics. `ideal` is the share of the time that would remain on an ideal network.
pub fn efficiency(scope: &Scope, compute: &Spread, duration_s: f64, ideal: Option<f64>) -> Efficiency {
    let Spread { mean_s, max_s, .. } = *compute;
    let ratio = |part: f64, whole: f64| (whole > 0.0 && scope.uses_mpi()).then(|| (part / whole).min(1.0));
    let communication = ratio(max_s, duration_s);
    // A replay of some windows may come out shorter than the busiest rank's work in all.
    let transfer = ideal.zip(communication).map(|(ideal, communication)| ideal.clamp(communication, 1.0));
    Efficiency {
        parallel: ratio(mean_s, duration_s),
        load_balance: ratio(mean_s, max_s),
        communication,
        serialisation: communication.zip(transfer).and_then(|(communication, transfer)| ratio(communication, transfer)),
        transfer,
    }
}

/// The waiting is that of the selected ranks, but any rank can be to blame for it.
pub fn waiting(scope: &Scope, activity: &Activity) -> Waiting {
    let wait_in = |bin: usize| scope.selected().map(|(row, _)| activity.split(scope, row, bin).wait).sum::<f64>();
    let total_s: f64 = (0..scope.axis.bins).map(wait_in).sum();
    let measured_s: f64 = (0..scope.axis.bins).filter(|&bin| activity.traced[bin]).map(wait_in).sum();
    // An empty sum is -0.
    let share = |time_s: f64| (total_s > 0.0).then(|| (time_s / total_s).clamp(0.0, 1.0).abs());
    let culprit = |(row, member): (usize, &crate::scope::Member)| {
        let blamed_s = Some(activity.blamed(row)).filter(|&blamed_s| blamed_s > 0.0)?;
        Some(Culprit {
            rank: member.rank,
            blamed_s,
            share: share(blamed_s)?,
            compute_s: activity.total(scope, row).compute(),
        })
    };
    let mut culprits: Vec<Culprit> = scope.members.iter().enumerate().filter_map(culprit).collect();
    let unattributed_fraction = share(total_s - culprits.iter().map(|culprit| culprit.blamed_s).sum::<f64>());
    culprits.sort_by(|a, b| b.blamed_s.total_cmp(&a.blamed_s));
    culprits.truncate(MOST_CULPRITS);
    let compute = (0..scope.members.len()).map(|row| (row as u32, activity.total(scope, row).compute()));
    let median_compute_s = Spread::of(compute.collect(), 0.0).median_s;
    Waiting { total_s, median_compute_s, measured_fraction: share(measured_s), unattributed_fraction, culprits }
}
