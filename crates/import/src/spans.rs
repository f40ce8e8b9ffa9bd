//! The stretches of time that a trace's files cover.

use perfmpi_dataset::{Span, tables};
use perfmpi_units::seconds;

pub fn widen(hull: &mut Option<Span>, span: Span) {
    *hull = Some(hull.map_or(span, |(start_ns, end_ns)| (start_ns.min(span.0), end_ns.max(span.1))));
}

/// A warning if some ranks never ran at the same time.
pub fn apart(processes: &[tables::Process]) -> Option<String> {
    let apart_ns = processes.iter().filter_map(|it| it.start_ns).max()? - processes.iter().map(|it| it.end_ns).min()?;
    (apart_ns > 0).then(|| {
        let apart = seconds(apart_ns as f64 / 1e9);
        format!(
            "One file begins {apart} after another ends. If they are of two runs, compare them with `perfreport diff`."
        )
    })
}
