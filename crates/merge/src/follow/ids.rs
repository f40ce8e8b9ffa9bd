//! Tells whether the frames that were read use an id whose definition has not been.

use perfmpi_format::records::Record;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id {
    Function(u16),
    Communicator(u32),
    Site(u32),
    PythonFrame(u32),
    Gpu(u32),
}

#[derive(Default)]
pub struct KnownIds {
    defined: FxHashSet<Id>,
    /// Used, or the caller of a frame that is, but not defined.
    lacking: FxHashSet<Id>,
}

impl KnownIds {
    pub fn are_complete(&self) -> bool {
        self.lacking.is_empty()
    }

    pub fn see(&mut self, record: &Record) {
        match record {
            Record::Function { id, .. } => self.define(Id::Function(*id)),
            Record::Communicator(communicator) => self.define(Id::Communicator(communicator.id)),
            Record::Site { id, .. } => self.define(Id::Site(*id)),
            Record::Gpu(gpu) => self.define(Id::Gpu(gpu.index)),
            Record::PythonFrame { id, caller, .. } => {
                self.define(Id::PythonFrame(*id));
                self.need([Id::PythonFrame(*caller)]);
            }
            Record::Interval(interval) => {
                self.need(interval.functions.iter().map(|count| Id::Function(count.function)));
                self.need(interval.collectives.iter().map(|count| Id::Communicator(count.communicator)));
                for call in &interval.open_calls {
                    self.need([Id::Function(call.function), Id::Site(call.site), Id::Communicator(call.communicator)]);
                }
            }
            Record::StackSample(sample) => self.need([Id::Site(sample.site), Id::PythonFrame(sample.frame)]),
            Record::CallSample(sample) => self.need([Id::Site(sample.site), Id::PythonFrame(sample.frame)]),
            Record::GpuSample { index, .. } => self.need([Id::Gpu(*index)]),
            _ => {}
        }
    }

    fn define(&mut self, id: Id) {
        self.lacking.remove(&id);
        self.defined.insert(id);
    }

    fn need(&mut self, ids: impl IntoIterator<Item = Id>) {
        let is_none = |id: &Id| matches!(id, Id::Communicator(0) | Id::Site(0) | Id::PythonFrame(0));
        self.lacking.extend(ids.into_iter().filter(|id| !is_none(id) && !self.defined.contains(id)));
    }
}
