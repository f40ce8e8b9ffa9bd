//! The time in which mpi4py turns objects into messages and back. It passes outside MPI, on the line that makes the call.

use std::collections::{BTreeMap, BTreeSet};

use perfmpi_analysis::places::{Leaf, Place};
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
    let lines: BTreeSet<(Name, u32)> =
        frames_that_pickle(run).into_keys().filter_map(|frame| innermost(run, frame)).collect();
    let mut by_frame: BTreeMap<u32, location::Times> = BTreeMap::new();
    if !lines.is_empty() {
        let is_at_work = |sample: &StackSample| location::shows(sample, State::Working);
        for (leaf, times) in location::sampled_times(contrast, is_at_work).by_leaf {
            if let Leaf::Python(frame) = leaf
                && innermost(run, frame).is_some_and(|line| lines.contains(&line))
            {
                by_frame.insert(frame, times);
            }
        }
    }
    let most = by_frame.iter().max_by(|(_, a), (_, b)| (a[0] - a[1]).total_cmp(&(b[0] - b[1])));
    Pickling {
        now_s: by_frame.values().map(|times| times[0]).sum(),
        typical_s: by_frame.values().map(|times| times[1]).sum(),
        place: run.places.own_line(most.map(|(&frame, _)| frame)),
    }
}

fn innermost(run: &Run, frame: u32) -> Option<(Name, u32)> {
    run.places.python.innermost(frame).map(|frame| (frame.file, frame.line))
}

/// The frames of Python that send or receive pickles, each with the most bytes that one of its sampled calls had.
pub fn frames_that_pickle(run: &Run) -> BTreeMap<u32, u64> {
    let mut functions: BTreeMap<Name, (f64, BTreeMap<u32, u64>)> = BTreeMap::new();
    run.scan(|call: &CallSample| {
        if let Some(frame) = call.frame {
            let count = call.count.unwrap_or(0);
            let (elements, frames) = functions.entry(call.function).or_default();
            *elements += count as f64 * call.calls as f64;
            keep_largest(frames, frame, count);
        }
    });
    let pickling = functions.into_iter().filter(|(function, (elements, _))| carries_pickles(run, *function, *elements));
    let mut largest = BTreeMap::new();
    pickling.flat_map(|(_, (_, frames))| frames).for_each(|(frame, bytes)| keep_largest(&mut largest, frame, bytes));
    largest
}

fn keep_largest(counts: &mut BTreeMap<u32, u64>, frame: u32, count: u64) {
    let largest = counts.entry(frame).or_default();
    *largest = count.max(*largest);
}

fn carries_pickles(run: &Run, function: Name, elements: f64) -> bool {
    let Some(counters) = run.history.functions.get(&function) else { return false };
    let sent: f64 = counters.bytes_sent.iter().sum();
    // Only objects are received by a matched probe, and MPI cannot reduce them.
    let is_for_objects = function.0.ends_with("Mrecv");
    let reduces = function.0.to_lowercase().contains("reduce");
    is_for_objects || (!reduces && sent > 0.0 && sent <= MAX_BYTES_IN_ELEMENT * elements)
}
