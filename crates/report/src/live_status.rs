//! How a job is doing at the end of its report: the last seconds, against the time before.

use perfmpi_analysis::series::mean;
use perfmpi_analysis::totals::{LastCall, RankTotals};
use perfmpi_dataset::{JobState, Name};

use crate::report::Report;

/// "Now" is this long, or three steps.
const RECENT_S: f64 = 10.0;
const RECENT_STEPS: f64 = 3.0;

/// The files of a running job end up to this far apart.
const MAX_FILE_LAG_S: f64 = 2.0;

/// Where ranks wait less than this share of their time, blame is measured against it, so that a trifle gets little.
const NOTABLE_WAIT: f64 = 0.02;

/// A rank whose file is this far behind has stopped writing. On NFS a file is up to five seconds behind.
const SILENT_S: f64 = 7.0;

pub struct LiveStatus {
    /// How long "now" is.
    pub recent_s: f64,
    /// `None` if no step has ended lately.
    pub step_s: Option<f64>,
    /// How old the data is, if the whole job has stopped writing.
    pub silent_s: Option<f64>,
    /// The median before that.
    pub earlier_step_s: Option<f64>,
    /// Step times through the report, in equal bins.
    pub trend: Vec<Option<f32>>,
    /// The most blamed first.
    pub ranks: Vec<RankStatus>,
}

pub struct RankStatus {
    pub rank: u32,
    pub host: Name,
    /// Its share of all the waiting that has a culprit.
    pub blame: f64,
    pub waiting: Option<f64>,
    pub cores: Option<f64>,
    pub memory_bytes: Option<f64>,
    pub gpu: Option<f64>,
    pub call: Option<LastCall>,
    pub line: Option<String>,
    /// How old its data is, if it has stopped writing.
    pub silent_s: Option<f64>,
}

impl LiveStatus {
    pub fn of(report: &Report) -> Self {
        let Report { job, timeline, .. } = report;
        let recent_s = RECENT_S.max(RECENT_STEPS * report.steps.median_s.unwrap_or(0.0)).min(job.duration_s);
        let lag_s = if job.state == JobState::Finished { 0.0 } else { MAX_FILE_LAG_S.min(recent_s / 4.0) };
        let now = (job.to_s - recent_s, job.to_s - lag_s);
        let level = |key: &str, row: usize, range| {
            let layer = timeline.layer(key)?;
            mean(timeline.between(layer.row(row), layer.bin_s, range)).map(f64::from)
        };
        let all_blame: f64 = (0..report.ranks.len()).filter_map(|row| level("blame", row, now)).sum();
        let all_blame = all_blame.max(NOTABLE_WAIT * report.ranks.len() as f64);
        let rank = |(row, rank): (usize, &RankTotals)| RankStatus {
            rank: rank.rank,
            host: rank.host,
            blame: level("blame", row, now).map_or(0.0, |blame| blame / all_blame),
            waiting: level("wait", row, now),
            cores: level("cpu", row, now),
            memory_bytes: timeline
                .layer("memory")
                .and_then(|it| it.row(row).iter().rev().find_map(|&it| it))
                .map(f64::from),
            gpu: level("gpu", row, now),
            call: rank.last_call,
            line: rank.last_line.clone(),
            silent_s: Some(job.to_s - timeline.lives[row].1 + job.data_age_s.unwrap_or(0.0))
                .filter(|&behind_s| behind_s > SILENT_S),
        };
        let mut ranks: Vec<RankStatus> = report.ranks.iter().enumerate().map(rank).collect();
        ranks.sort_by(|a, b| b.blame.total_cmp(&a.blame));

        let steps = timeline.track("steps");
        let step_times =
            |range| steps.into_iter().flat_map(move |it| timeline.between(&it.lines[0].values, it.bin_s, range));
        let mut earlier: Vec<f32> = step_times((job.from_s, now.0)).collect();
        earlier.sort_by(f32::total_cmp);
        Self {
            recent_s,
            step_s: mean(step_times((now.0, job.to_s)).map(f32::recip)).map(|rate| 1.0 / f64::from(rate)),
            silent_s: job.data_age_s.filter(|&age_s| age_s > SILENT_S),
            earlier_step_s: earlier.get(earlier.len() / 2).copied().map(f64::from),
            trend: steps.map(|steps| steps.lines[0].values.clone()).unwrap_or_default(),
            ranks,
        }
    }
}
