//! Tells from a rank's native stack whether it is in MPI, and makes counters of those samples.

use std::collections::BTreeMap;

use perfmpi_format::records::{CallClass, FunctionCount, Interval, Record, Span};
use perfmpi_mpi::functions::FUNCTIONS;
use perfmpi_runtime::checked_read::Memory;
use perfmpi_stacks::modules::{Module, Role};
use perfmpi_stacks::native::Frame;
use rustc_hash::FxHashMap;

/// For a stack on which none of MPI's functions is known.
const ANY_FUNCTION: &str = "MPI";

pub struct MpiTime {
    /// By module, and then by where it starts: the index of a function in MPI's table.
    functions: FxHashMap<u32, FxHashMap<u64, u16>>,
    /// Since the last interval: how many samples were in each function that has been seen, and how many there were.
    in_calls: BTreeMap<u16, u64>,
    samples: u64,
    since_ns: u64,
}

fn functions_of(pid: u32, module: &Module) -> Option<FxHashMap<u64, u16>> {
    let memory = Memory::of(pid).ok()?;
    let exports = module.image.exports(&memory)?;
    let symbols =
        FUNCTIONS.iter().zip(0..).flat_map(|(function, id)| function.symbols().into_iter().map(move |it| (it, id)));
    let start = |name: &str| Some(exports.find(&format!("PMPI_{name}"))?.wrapping_sub(module.image.bias));
    Some(symbols.filter_map(|(symbol, id)| Some((start(&symbol.name)?, id))).collect())
}

impl MpiTime {
    pub fn new(start_ns: u64) -> Self {
        Self { functions: FxHashMap::default(), in_calls: BTreeMap::new(), samples: 0, since_ns: start_ns }
    }

    /// Counts a stack. If it is in MPI, its frames in there are dropped, and the function is returned.
    pub fn count(&mut self, pid: u32, frames: &mut Vec<Frame>, definitions: &mut Vec<Record>) -> Option<u16> {
        self.samples += 1;
        let outermost = frames.iter().rposition(|frame| frame.module.role == Role::Mpi)?;
        let inside: Vec<Frame> = frames.drain(..=outermost).filter(|frame| frame.module.role == Role::Mpi).collect();
        let known = inside.iter().rev().find_map(|frame| {
            let functions = self.functions.entry(frame.module.id);
            functions
                .or_insert_with(|| functions_of(pid, &frame.module).unwrap_or_default())
                .get(&frame.function?)
                .copied()
        });
        Some(self.count_in_call(known, definitions))
    }

    /// With more ranks than cores, MPI yields while it waits, so briefly at a time that no stack can be had.
    pub fn count_spinning(&mut self, definitions: &mut Vec<Record>) -> u16 {
        self.samples += 1;
        self.count_in_call(None, definitions)
    }

    fn count_in_call(&mut self, function: Option<u16>, definitions: &mut Vec<Record>) -> u16 {
        let id = function.unwrap_or(FUNCTIONS.len() as u16);
        *self.in_calls.entry(id).or_insert_with(|| {
            let name = FUNCTIONS.get(usize::from(id)).map_or(ANY_FUNCTION.into(), |it| format!("MPI_{}", it.name));
            definitions.push(Record::Function { id, name, class: CallClass::Other, blocking: true });
            0
        }) += 1;
        id
    }

    /// Shares out the time since the last one as the samples fell. It waits until there is a sample.
    pub fn interval(&mut self, now_ns: u64) -> Option<Record> {
        let samples = Some(std::mem::take(&mut self.samples)).filter(|&samples| samples > 0)?;
        let span = Span::between(std::mem::replace(&mut self.since_ns, now_ns), now_ns);
        let seen = self.in_calls.iter_mut().filter(|(_, count)| **count > 0);
        let functions = seen.map(|(&function, count)| {
            let time_ns = span.length_ns / samples * std::mem::take(count);
            FunctionCount { function, time_ns, ..FunctionCount::default() }
        });
        Some(Record::Interval(Box::new(Interval { span, functions: functions.collect(), ..Interval::default() })))
    }
}
