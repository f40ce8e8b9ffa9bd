//! The time in which mpi4py turns objects into messages and back. It passes outside MPI, on the line that makes the call.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_analysis::places::Place;
use perfmpi_analysis::states::State;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{CallSample, StackSample};

use crate::contrast::Contrast;
use crate::evidence::location;
use crate::run::Run;

/// A pickle is sent as bytes, and an array of numbers has at least four to an element.
const MAX_BYTES_IN_ELEMENT: f64 = 3.0;

pub struct Pickling {
    /// In each step.
    pub now_s: f64,
    pub typical_s: f64,
    /// The program's own line with most of what it has gained.
    pub place: Option<Place>,
}

pub fn measure(contrast: &Contrast) -> Pickling {
    let run = contrast.run;
    let lines = lines_that_pickle(run);
    let mut by_frame: BTreeMap<u32, location::Times> = BTreeMap::new();
    if !lines.is_empty() {
        let is_at_work = |sample: &StackSample| location::shows(sample, State::Working);
        by_frame = location::sampled_times(contrast, is_at_work).by_frame;
        by_frame.retain(|&frame, _| innermost(run, frame).is_some_and(|line| lines.contains(&line)));
    }
    let most = by_frame.iter().max_by(|(_, a), (_, b)| (a[0] - a[1]).total_cmp(&(b[0] - b[1])));
    Pickling {
        now_s: by_frame.values().map(|times| times[0]).sum(),
        typical_s: by_frame.values().map(|times| times[1]).sum(),
        place: run.places.own_line(most.map(|(&frame, _)| frame)),
    }
}

fn innermost(run: &Run, frame: u32) -> Option<(Name, u32)> {
    run.places.stack(frame).last().map(|frame| (frame.file, frame.line))
}

fn lines_that_pickle(run: &Run) -> BTreeSet<(Name, u32)> {
    let mut functions: BTreeMap<Name, (f64, BTreeSet<u32>)> = BTreeMap::new();
    run.scan(|call: &CallSample| {
        if let Some(frame) = call.frame {
            let (elements, frames) = functions.entry(call.function).or_default();
            *elements += call.count.unwrap_or(0) as f64 * call.calls as f64;
            frames.insert(frame);
        }
    });
    let pickling = functions.into_iter().filter(|(function, (elements, _))| carries_pickles(run, *function, *elements));
    pickling.flat_map(|(_, (_, frames))| frames).filter_map(|frame| innermost(run, frame)).collect()
}

fn carries_pickles(run: &Run, function: Name, elements: f64) -> bool {
    let Some(counters) = run.history.functions.get(&function) else { return false };
    let sent: f64 = counters.bytes_sent.iter().sum();
    // Only objects are received by a matched probe, and MPI cannot reduce them.
    let is_for_objects = function.0.ends_with("Mrecv");
    let reduces = function.0.to_lowercase().contains("reduce");
    is_for_objects || (!reduces && sent > 0.0 && sent <= MAX_BYTES_IN_ELEMENT * elements)
}
