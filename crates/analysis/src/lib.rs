//! Turns a dataset into a [`Report`]. Every view shows this one set of numbers and computes none of its own.

mod activity;
mod annotations;
mod axis;
mod calls;
mod estimate;
mod nodes;
mod pairs;
mod ranks;
pub mod report;
mod scope;
mod selection;
mod summary;
mod timeline;
mod traced;
pub mod units;
mod usage;
mod worlds;

use anyhow::Result;
use perfmpi_dataset::Dataset;

pub use report::Report;
pub use selection::{Selection, parse_time};

use crate::activity::Activity;
use crate::scope::Scope;

pub fn analyse(dataset: &Dataset, selection: &Selection) -> Result<Report> {
    let scope = Scope::new(dataset, selection)?;
    let mut activity = Activity::new(&scope)?;
    let (mut of_calls, mut of_waits) = (activity.clone(), activity.clone());
    let counted = || {
        let sizes = calls::Sizes::read(&scope)?;
        calls::read_counters(&scope, &sizes, &mut activity).map(|counts| (sizes, counts))
    };
    let others = || anyhow::Ok((pairs::read(&scope)?, usage::read(&scope)?, nodes::read(&scope)?));
    let ((waits, sites), (counted, others)) = rayon::join(
        || {
            rayon::join(
                || traced::attribute_waits(&scope, &mut of_waits),
                || calls::read_single_calls(&scope, &mut of_calls),
            )
        },
        || rayon::join(counted, others),
    );
    let ((), sites, (sizes, counts), (traffic, usage, nodes)) = (waits?, sites?, counted?, others?);
    [of_calls, of_waits].iter().for_each(|other| activity.add(other));
    estimate::attribute_waits(&scope, &traffic, &mut activity)?;

    let ranks = ranks::describe(&scope, &activity, &usage, counts)?;
    let (job, time, waiting) =
        (ranks::job(&scope, &activity), ranks::time_split(&ranks), ranks::waiting(&scope, &activity));
    Ok(Report {
        schema: report::SCHEMA,
        summary: summary::sentences(&scope, &ranks, &time, &waiting, &nodes.hosts),
        efficiency: ranks::efficiency(&time.compute, job.duration_s),
        calls: calls::totals(&scope, &ranks),
        matrix: pairs::matrix(&scope, &traffic.pairs),
        timeline: timeline::build(&scope, &activity, &usage, nodes.tracks),
        steps: annotations::steps(&scope)?,
        regions: annotations::regions(&scope)?,
        values: annotations::values(&scope)?,
        message_sizes: sizes.histogram(),
        pairs: traffic.pairs,
        hosts: nodes.hosts,
        gpus: nodes.gpus,
        worlds: worlds::totals(&scope)?,
        findings: Vec::new(),
        warnings: dataset.manifest.state_and_warnings(scope.world.id).1.to_vec(),
        job,
        ranks,
        time,
        waiting,
        sites,
    })
}
