//! The GPU efficiency of a trace, in a sentence.

use perfmpi_analysis::offload::{DeviceTree, GpuEfficiency};
use perfmpi_units::percent;

/// For the report's summary.
pub fn main_point(efficiency: &GpuEfficiency) -> Option<String> {
    let DeviceTree { parallel, load_balance, communication, orchestration } = efficiency.device;
    let losses = [
        (orchestration, "the time in which they are given no work"),
        (communication, "communication that no computing hides"),
        (load_balance, "their uneven load"),
    ];
    let worst = losses.into_iter().filter_map(|(value, what)| Some((value?, what))).min_by(|a, b| a.0.total_cmp(&b.0));
    let loss = worst.filter(|worst| worst.0 < 0.95).map(|(_, what)| format!(" The largest loss is {what}."));
    let within = efficiency.range.as_ref().map_or("the traced time".into(), |range| format!("the time in {range}"));
    Some(format!("The GPUs compute for {} of {within}.{}", percent(parallel?), loss.unwrap_or_default()))
}
