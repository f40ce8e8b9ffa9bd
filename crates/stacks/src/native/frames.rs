//! Gives each native stack a number. Like Python's, the stacks share their outer frames.

use perfmpi_format::records::Record;
use perfmpi_format::stacks::{NO_FRAME, NativeFrame};
use rustc_hash::FxHashMap;

use super::unwind::Frame;

/// Past the first, a new stack is cut down to a few functions, so that late code still gets a name.
const MAX_NESTED_FRAMES: usize = 11_000;
const MAX_FRAMES: usize = 14_300;

#[derive(Default)]
pub struct Frames {
    ids: FxHashMap<NativeFrame, u32>,
}

impl Frames {
    /// The id of the innermost of `stack`. `None` if there is no room for it.
    pub fn id(&mut self, stack: &[Frame], is_under_python: bool, definitions: &mut Vec<Record>) -> Option<u32> {
        // A package has thousands of instructions that run, and no lines to tell them apart by.
        let wants_line = |frame: &Frame| !(is_under_python && frame.module.is_installed);
        let nested = stack.iter().rev().try_fold(NO_FRAME, |caller, frame| {
            self.define(recorded(caller, frame, wants_line(frame)), MAX_NESTED_FRAMES, definitions)
        });
        nested.or_else(|| {
            let own = stack.iter().skip(1).find(|frame| !frame.module.is_installed);
            let few = own.into_iter().chain(stack.first());
            few.into_iter().try_fold(NO_FRAME, |caller, frame| {
                self.define(recorded(caller, frame, false), MAX_FRAMES, definitions)
            })
        })
    }

    fn define(&mut self, frame: NativeFrame, limit: usize, definitions: &mut Vec<Record>) -> Option<u32> {
        let id = self.ids.len() as u32 + 1;
        self.ids.get(&frame).copied().or_else(|| {
            (self.ids.len() < limit).then(|| {
                self.ids.insert(frame, id);
                definitions.push(Record::NativeFrame { id, frame });
                id
            })
        })
    }
}

fn recorded(caller: u32, frame: &Frame, wants_line: bool) -> NativeFrame {
    let start = frame.function.filter(|_| !wants_line);
    NativeFrame { caller, module: frame.module.id, offset: start.unwrap_or(frame.offset), is_exact: start.is_none() }
}
