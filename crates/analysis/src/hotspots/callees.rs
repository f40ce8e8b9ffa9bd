//! What a function's time passes in: calls of MPI, and functions of Python's and of native libraries.

use std::collections::BTreeMap;

use perfmpi_dataset::{Name, NativeReading, tables};

use super::result::{Callee, CalleeKind};
use crate::places::{Place, Places, file_name};
use crate::states::State;

const MAX_CALLEES: usize = 5;
const MIN_PART: f64 = 0.05;

/// A sample's innermost frames.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Innermost {
    call: Option<Name>,
    python: Option<u32>,
    native: Option<u32>,
    is_in_kernel: bool,
    /// False where its native stack was not looked at.
    is_native_known: bool,
}

impl Innermost {
    fn new(call: Option<Name>, python: Option<u32>, reading: Option<NativeReading>, native: Option<u32>) -> Self {
        let is_in_kernel = reading == Some(NativeReading::InKernel);
        let is_native_known = is_in_kernel || reading == Some(NativeReading::Read);
        Self { call, python, native, is_in_kernel, is_native_known }
    }

    pub fn of(sample: &tables::StackSample) -> Self {
        Self::new(sample.function, sample.frame, sample.native, sample.native_frame)
    }

    pub fn of_helper(sample: &tables::HelperSample) -> Self {
        Self::new(None, sample.frame, sample.native, sample.native_frame)
    }

    fn python_callee(&self, places: &Places) -> Option<String> {
        let frame = places.python.innermost(self.python?).filter(|frame| frame.is_library)?;
        let is_itself =
            places.own_line(self.python).is_some_and(|own| own.function() == Place::of_python(frame).function());
        (!is_itself).then(|| format!("{} ({})", frame.function, short_path(frame.file)))
    }

    fn native_callee(&self, places: &Places) -> Option<String> {
        match self.python {
            _ if self.is_in_kernel => Some("the kernel".into()),
            Some(_) => places.native.below_python(self.native?),
            None => places.native.callee(self.native?),
        }
    }
}

/// With the folder, which is what tells one package's `__init__.py` or `utils.py` from another's.
fn short_path(file: Name) -> &'static str {
    let start = file.0.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
    if file.0[start..].starts_with("python3") { file_name(file) } else { &file.0[start..] }
}

/// Sampled seconds, by the state that they count as.
#[derive(Default)]
pub struct Callees(BTreeMap<State, BTreeMap<Innermost, f64>>);

impl Callees {
    pub fn add(&mut self, state: State, innermost: Innermost, time_s: f64) {
        *self.0.entry(state).or_default().entry(innermost).or_default() += time_s;
    }

    /// The samples of each state stand for that part of the function's time.
    pub fn hottest(&self, places: &Places, part_in: impl Fn(State) -> f64) -> Vec<Callee> {
        let mut parts: BTreeMap<(CalleeKind, String), f64> = BTreeMap::new();
        for (&state, samples) in &self.0 {
            let all_s: f64 = samples.values().sum();
            let with_native_s: f64 =
                samples.iter().filter(|(it, _)| it.is_native_known).map(|(_, time_s)| time_s).sum();
            for (innermost, &time_s) in samples.iter().filter(|(_, time_s)| **time_s > 0.0) {
                let mut add = |kind, name: Option<String>, of_s: f64| {
                    if let Some(name) = name {
                        *parts.entry((kind, name)).or_default() += part_in(state) * time_s / of_s;
                    }
                };
                if let Some(call) = innermost.call {
                    add(CalleeKind::Mpi, Some(call.to_string()), all_s);
                } else {
                    add(CalleeKind::Python, innermost.python_callee(places), all_s);
                    add(CalleeKind::Native, innermost.native_callee(places), with_native_s);
                }
            }
        }
        let callee = |((kind, name), part): ((_, String), f64)| Callee { function: Name::new(&name), kind, part };
        let mut callees: Vec<Callee> = parts.into_iter().map(callee).filter(|it| it.part >= MIN_PART).collect();
        callees.sort_by(|a, b| b.part.total_cmp(&a.part));
        callees.truncate(MAX_CALLEES);
        callees
    }
}
