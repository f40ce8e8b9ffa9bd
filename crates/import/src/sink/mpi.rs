//! Collects MPI calls and messages, and puts them in order of time.

use std::collections::BTreeSet;

use anyhow::Result;
use perfmpi_dataset::{ByAddress, Draft, Name, Numbering, Span};
use perfmpi_format::records::CallClass;
use perfmpi_merge::ids::Function;
use perfmpi_sorter::Sorter;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::calls::{CallWriter, TracedCall};
use super::counters::CallCounters;
use super::messages::{MessageTable, Point, Stage, TracedMessage};
use super::part::PART;
use crate::functions;

#[derive(Serialize, Deserialize)]
enum Entry {
    Call(TracedCall),
    Point(Point),
}

/// At one moment, messages end in the call before, and begin in the call after.
const ENDING: u8 = 0;
const CALL: u8 = 1;
const BEGINNING: u8 = 2;

pub struct MpiSink {
    /// By time, one of the three above, process and thread.
    entries: Sorter<(i64, u8, u32, u32), Entry>,
    messages: MessageTable,
    pub counters: CallCounters,
    numbers: FxHashMap<ByAddress, u32>,
    names: Numbering<Name>,
    functions: Vec<Function>,
    seen: MpiPresence,
}

#[derive(Default)]
pub struct MpiPresence {
    pub has_calls: bool,
    pub finalized: BTreeSet<u32>,
}

impl MpiSink {
    pub fn new(draft: &Draft, span: Span) -> Self {
        Self {
            entries: Sorter::default(),
            messages: MessageTable::default(),
            counters: CallCounters::new(draft, span),
            numbers: FxHashMap::default(),
            names: Numbering::default(),
            functions: Vec::new(),
            seen: MpiPresence::default(),
        }
    }

    /// The number that a [`TracedCall`] has for the function of this name, and what that is.
    pub fn function(&mut self, traced: Name) -> (u32, Function) {
        let number = *self.numbers.entry(ByAddress(traced)).or_insert_with(|| {
            let function = functions::describe(traced.0);
            let number = self.names.number(function.name);
            self.functions.resize(self.names.all.len(), function);
            number
        });
        self.seen.has_calls |= traced.0.starts_with("MPI") || self.functions[number as usize].class != CallClass::Other;
        (number, self.functions[number as usize])
    }

    /// For a function that starts or ends MPI, in a trace whose run goes on around it.
    pub fn count_within_the_run(&mut self, function: u32) {
        self.functions[function as usize].class = CallClass::Other;
    }

    pub fn call(&mut self, process: u32, thread: u32, start_ns: i64, call: TracedCall) {
        if self.functions[call.function as usize].name.0 == "MPI_Finalize" {
            self.seen.finalized.insert(process);
        }
        self.entries.push((start_ns, CALL, process, thread), &Entry::Call(call));
    }

    pub fn message(&mut self, message: TracedMessage) {
        for ((process, thread, at_ns), point) in self.messages.add(message) {
            let order = if matches!(point.stage, Stage::SendDone | Stage::ReceiveDone) { ENDING } else { BEGINNING };
            self.entries.push((at_ns, order, process, thread), &Entry::Point(point));
        }
    }

    /// `members` says how many of each communicator's are in the trace.
    pub fn finish(self, draft: &Draft, members: &[u32]) -> Result<MpiPresence> {
        draft.write(PART, self.functions.iter().map(Function::row))?;
        let mut writer = CallWriter::new(draft, &self.functions, members, self.messages, self.counters);
        self.entries.drain(|(at_ns, _, process, thread), entry| match entry {
            Entry::Call(call) => writer.call(process, thread, at_ns, call),
            Entry::Point(point) => writer.point(process, thread, at_ns, point),
        })?;
        writer.finish(draft)?;
        Ok(self.seen)
    }
}
