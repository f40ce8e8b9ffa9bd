//! Turns a dataset into a [`Report`]. Every view shows this one set of numbers and computes none of its own.

mod activity;
mod annotations;
mod axis;
mod calls;
mod diagnosis;
mod estimate;
mod history;
mod nodes;
mod pairs;
mod phases;
mod places;
mod ranks;
mod replay;
pub mod report;
mod scope;
mod selection;
mod sites;
mod steps;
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
use crate::diagnosis::Run;
use crate::phases::Course;
use crate::places::Places;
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
    let ((waits, sites), (course, (counted, others))) = rayon::join(
        || {
            rayon::join(
                || traced::attribute_waits(&scope, &mut of_waits),
                || calls::read_single_calls(&scope, &mut of_calls),
            )
        },
        || rayon::join(|| Course::read(&scope), || rayon::join(counted, others)),
    );
    let ((), sites, (sizes, counts), (traffic, usage, nodes)) = (waits?, sites?, counted?, others?);
    [of_calls, of_waits].iter().for_each(|other| activity.add(other));
    estimate::attribute_waits(&scope, &traffic, &mut activity)?;

    let (course, places) = (course?, Places::read(&scope)?);
    let Course { history, progress, replay, .. } = &course;
    let (activity, steady) = (&activity, course.steady.clone());
    let run = Run { scope: &scope, history, progress, replay, places: &places, activity, steady };

    let findings = diagnosis::findings(&run, &course.slowdowns)?;
    let ranks = ranks::describe(&scope, activity, &usage, counts)?;
    let (job, time, waiting) =
        (ranks::job(&scope, activity), ranks::time_split(&ranks), ranks::waiting(&scope, activity));
    Ok(Report {
        schema: report::SCHEMA,
        summary: summary::sentences(&scope, &ranks, &time, &waiting, &nodes.hosts),
        efficiency: ranks::efficiency(&time.compute, job.duration_s, replay.on_ideal_network(scope.axis.span)),
        phases: course.phases(&run),
        calls: calls::totals(&scope, &ranks),
        matrix: pairs::matrix(&scope, &traffic.pairs),
        timeline: timeline::build(&scope, activity, &usage, nodes.tracks),
        steps: progress.steps,
        regions: annotations::regions(&scope)?,
        values: annotations::values(&scope)?,
        message_sizes: sizes.histogram(),
        pairs: traffic.pairs,
        hosts: nodes.hosts,
        gpus: nodes.gpus,
        worlds: worlds::totals(&scope)?,
        all_clear: diagnosis::all_clear(&run, &findings),
        findings,
        warnings: dataset.manifest.state_and_warnings(scope.world.id).1.to_vec(),
        job,
        ranks,
        time,
        waiting,
        sites: sites::totals(&scope, &places, sites)?,
    })
}
