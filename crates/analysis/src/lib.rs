//! Turns a dataset into a [`Report`]. Every view shows this one set of numbers.

mod activity;
mod annotations;
mod axis;
mod calls;
mod diagnosis;
pub mod diff;
pub mod distribution;
mod estimate;
pub mod explore;
mod history;
mod named_range;
mod nodes;
pub mod notebook;
pub mod offload;
mod pairs;
mod phases;
mod places;
pub mod pulse;
mod ranks;
mod replay;
pub mod report;
pub mod saturation;
mod scope;
mod selection;
mod sites;
mod steps;
mod summary;
mod survey;
mod sweep;
mod tally;
mod tenancy;
pub mod timeline;
mod traced;
pub mod units;
mod usage;
mod worlds;

use anyhow::Result;
use perfmpi_dataset::Dataset;

pub use report::Report;
pub use selection::{Selection, parse_time};

use crate::diagnosis::{Run, Standstill};
use crate::phases::Course;
use crate::places::Places;
use crate::saturation::wording;
use crate::scope::Scope;
use crate::survey::Survey;
use crate::timeline::Timeline;

pub fn analyse(dataset: &Dataset, selection: &Selection) -> Result<Report> {
    let scope = Scope::new(dataset, selection)?;
    let places = Places::read(&scope)?;
    let (survey, course) = rayon::join(|| Survey::read(&scope, &places), || Course::read(&scope));
    let (mut survey, course) = (survey?, course?);
    let gpu_efficiency = offload::read(&scope, selection, &survey.activity, &mut survey.nodes.gpus)?;
    let Course { history, progress, replay, .. } = &course;
    let (activity, steady) = (&survey.activity, course.steady.clone());
    let run = Run { scope: &scope, history, progress, replay, places: &places, activity, steady };

    let standstill = Standstill::read(&run)?;
    let findings = diagnosis::findings(&run, &course.slowdowns, standstill.as_ref())?;
    let ranks = ranks::describe(&scope, &survey, standstill.as_ref())?;
    let (job, time, waiting) =
        (ranks::job(&scope, activity), ranks::time_split(&ranks), ranks::waiting(&scope, activity));
    let saturation = saturation::read(&scope, history, &survey.nodes.gpus)?;
    let of_gpus =
        saturation.iter().flat_map(wording::main_points).chain(gpu_efficiency.iter().flat_map(|it| it.main_point()));
    let caveats = wording::warnings(&scope, &survey.nodes.gpus, saturation.as_ref());
    Ok(Report {
        schema: report::SCHEMA,
        summary: summary::sentences(&scope, &ranks, &time, &waiting, &survey.nodes.hosts).chain(of_gpus).collect(),
        efficiency: ranks::efficiency(&scope, &time.compute, job.duration_s, replay.on_ideal_network(scope.axis.span)),
        phases: course.phases(&run),
        calls: calls::totals(&scope, &ranks),
        matrix: pairs::matrix(&scope, &survey.traffic.pairs),
        timeline: Timeline::new(&scope, &survey, history, progress, replay),
        steps: progress.steps,
        regions: annotations::regions(&scope)?,
        values: annotations::values(&scope)?,
        cells: notebook::Cells::during(dataset, scope.axis.span)?.reports()?,
        worlds: worlds::totals(&scope)?,
        all_clear: diagnosis::all_clear(&run, &findings),
        warnings: [dataset.manifest.state_and_warnings(scope.world.id).1, &caveats].concat(),
        message_sizes: survey.sizes.histogram(),
        sites: survey.sites.totals,
        pairs: survey.traffic.pairs,
        hosts: survey.nodes.hosts,
        gpus: survey.nodes.gpus,
        saturation,
        gpu_efficiency,
        findings,
        job,
        ranks,
        time,
        waiting,
    })
}
