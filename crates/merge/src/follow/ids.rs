//! Tells whether the frames that were read use an id whose definition has not been.

use perfmpi_format::records::Record;
use perfmpi_format::stacks::{NO_FRAME, NativeStack};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id {
    Function(u16),
    Communicator(u32),
    Site(u32),
    PythonFrame(u32),
    NativeFrame(u32),
    Module(u32),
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
            Record::Module(module) => self.define(Id::Module(module.id)),
            Record::Site { id, module, .. } => {
                self.define(Id::Site(*id));
                self.need([Id::Module(*module)]);
            }
            Record::NativeFrame { id, frame } => {
                self.define(Id::NativeFrame(*id));
                self.need([Id::NativeFrame(frame.caller), Id::Module(frame.module)]);
            }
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
            Record::NativeSample(sample, native) => {
                self.need([Id::Site(sample.site), Id::PythonFrame(sample.frame), innermost(Some(*native))]);
            }
            Record::HelperSample(sample) => self.need([Id::PythonFrame(sample.frame), innermost(sample.native)]),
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
        let is_none =
            |id: &Id| matches!(id, Id::Communicator(0) | Id::Site(0) | Id::PythonFrame(0) | Id::NativeFrame(0));
        self.lacking.extend(ids.into_iter().filter(|id| !is_none(id) && !self.defined.contains(id)));
    }
}

fn innermost(stack: Option<NativeStack>) -> Id {
    Id::NativeFrame(if let Some(NativeStack::Read(frame)) = stack { frame } else { NO_FRAME })
}
