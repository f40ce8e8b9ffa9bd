//! The sampled stacks of the ranks' main threads, thinned to what a flame graph needs.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_analysis::job::Member;
use perfmpi_analysis::places::{Leaf, Place, Places, place_of};
use perfmpi_analysis::scope::Scope;
use perfmpi_dataset::{Name, NativeReading, tables};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::columns::{NONE, columns};

/// About so many samples are kept. A suspect gets its share as if the job had few ranks.
const MAX_SAMPLES: i64 = 100_000;
const MAX_SUSPECTS: usize = 8;
const FEW_RANKS: i64 = 32;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Stacks {
    /// Each comes after its caller.
    frames: Vec<Frame>,
    /// Microseconds by rank, bin of the timeline and innermost frame.
    samples: SampleColumns,
}

columns!(SampleColumns { rank, bin, frame, us });

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
struct Frame {
    caller: i64,
    label: String,
    file: Option<Name>,
    kind: FrameKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
enum FrameKind {
    Own,
    Library,
    Mpi,
}

#[derive(Default)]
struct Tree {
    frames: Vec<Frame>,
    numbers: FxHashMap<Frame, i64>,
}

impl Tree {
    fn add(&mut self, frame: Frame) -> i64 {
        *self.numbers.entry(frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            self.frames.len() as i64 - 1
        })
    }

    /// The program's own lines stay apart, since findings name them. A library's are joined into their functions.
    fn add_stack(
        &mut self,
        places: &Places,
        (leaf, function, is_collecting): (Option<Leaf>, Option<Name>, bool),
    ) -> i64 {
        let mut caller = NONE;
        for (place, file, is_library) in leaf.into_iter().flat_map(|leaf| steps_to(places, leaf)) {
            let (label, kind) = match place {
                Place::Line { function, .. } if is_library => (function.to_string(), FrameKind::Library),
                _ => (place.to_string(), if is_library { FrameKind::Library } else { FrameKind::Own }),
            };
            caller = self.add(Frame { caller, label, file: Some(file), kind });
        }
        let collector = is_collecting.then_some(("garbage collector", FrameKind::Library));
        let inside = function
            .map(|function| (function.0, FrameKind::Mpi))
            .or(collector)
            .or(leaf.is_none().then_some(("(no stack)", FrameKind::Library)));
        inside.map_or(caller, |(label, kind)| self.add(Frame { caller, label: label.into(), file: None, kind }))
    }
}

/// From the outermost in: each place with its file, and whether that is a library's.
fn steps_to(places: &Places, leaf: Leaf) -> Vec<(Place, Name, bool)> {
    let of_python = |frame: &tables::PythonFrame| (Place::of_python(frame), frame.file, frame.is_library);
    let of_native = |row: &tables::NativeFrame| (place_of(row), row.file.unwrap_or(row.module), row.is_library);
    match leaf {
        Leaf::Python(frame) => places.python.stack(frame).into_iter().map(of_python).collect(),
        Leaf::Native(frame) => places.native.stack(frame).into_iter().map(of_native).collect(),
    }
}

pub fn read(scope: &Scope, places: &Places, suspects: &[u32]) -> Result<Option<Stacks>> {
    let (ranks, length_ns) = (scope.selected().count() as i64, scope.axis.span.1 - scope.axis.span.0);
    let spacing_ns = |member: &Member| {
        let is_suspect = suspects.iter().take(MAX_SUSPECTS).any(|&rank| rank == member.number);
        (length_ns / MAX_SAMPLES * if is_suspect { ranks.min(FEW_RANKS) } else { ranks }) as u64
    };
    let spacings_ns: Vec<u64> = scope.members.iter().map(spacing_ns).collect();
    let (mut passed_ns, mut leaves) = (vec![0; spacings_ns.len()], FxHashMap::default());
    let (mut tree, mut samples) = (Tree::default(), BTreeMap::<[i64; 3], u64>::new());
    scope.inside().scan(|sample: &tables::StackSample| {
        let leaf = Leaf::of(sample);
        let is_missed = leaf.is_none() && sample.function.is_none() && sample.native == Some(NativeReading::Missed);
        let Some(rank) = scope.selected_rank(sample.process).filter(|_| !is_missed) else { return };
        let Some((bin, _)) = scope.axis.spread((sample.at_ns, sample.at_ns)).next().filter(|_| sample.thread == 0)
        else {
            return;
        };
        // A sample that is kept stands for those passed over before it.
        passed_ns[rank] = sample.weight_ns.saturating_add(passed_ns[rank]);
        if passed_ns[rank] >= spacings_ns[rank] {
            let stack = (leaf, sample.function, sample.collecting == Some(true));
            let leaf = *leaves.entry(stack).or_insert_with(|| tree.add_stack(places, stack));
            let key = [scope.members[rank].number.into(), bin.0.into(), leaf];
            *samples.entry(key).or_default() += std::mem::take(&mut passed_ns[rank]) / 1000;
        }
    })?;
    samples.retain(|&[.., leaf], _| leaf != NONE);
    let ranks = samples.iter().map(|(&[rank, bin, frame], &us)| [rank, bin, frame, us as i64]);
    let columns = SampleColumns::new(ranks);
    let has_stacks = leaves.keys().any(|(leaf, ..)| leaf.is_some());
    Ok((has_stacks && !samples.is_empty()).then_some(Stacks { frames: tree.frames, samples: columns }))
}
