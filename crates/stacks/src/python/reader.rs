//! Reads an interpreter's frames, code objects and strings.

use perfmpi_runtime::checked_read::{Block, Memory};

use super::interpreter::Interpreter;
use super::layout::{Collector, Offset, Position};
use super::lines;

/// No real name or table of lines is longer.
const MAX_TEXT: u64 = 1024;
const MAX_LINE_TABLE: u64 = 1 << 18;

/// A frame as it was found. The code object may be gone by the time that it is looked at.
#[derive(Clone, Copy)]
pub struct RawFrame {
    pub(super) code: u64,
    pub(super) offset: i64,
}

#[derive(Default)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<RawFrame>,
    /// Whether it has outer frames beyond these.
    pub is_cut: bool,
}

/// What tells a code object from a later one at its address.
#[derive(Clone, Copy, Hash)]
pub(super) struct Code {
    pub file: u64,
    pub name: u64,
    lines: u64,
    pub first_line: i32,
    pub is_resumable: bool,
}

pub struct Reader<'a> {
    pub(super) python: Interpreter,
    pub(super) memory: &'a Memory,
}

impl Reader<'_> {
    /// The pointer at that offset in a structure.
    pub(super) fn follow(&self, structure: u64, offset: Offset) -> Option<u64> {
        let offset = match offset {
            Offset::At(offset) => offset,
            Offset::Listed(place) => self.listed(place)?,
        };
        self.memory.word(structure.wrapping_add(offset))
    }

    fn listed(&self, place: u64) -> Option<u64> {
        self.memory.word(self.python.runtime + place)
    }

    /// 0 if the thread runs no Python.
    pub(super) fn innermost_frame(&self, thread: u64) -> Option<u64> {
        self.python.layout.threads.innermost.iter().try_fold(thread, |at, &step| self.follow(at, step))
    }

    /// At most the `limit` innermost frames of a thread. `None` if they changed under the reader.
    pub fn stack(&self, thread: u64, limit: usize) -> Option<Stack> {
        let layout = self.python.layout.frame;
        let mut next = self.innermost_frame(thread)?;
        let mut frames = Vec::new();
        let mut visited = Vec::new();
        while next != 0 && visited.len() < limit {
            // Frames that are reused during the walk can form a cycle, which would pass for a very deep stack.
            if visited.contains(&next) {
                return None;
            }
            visited.push(next);
            let frame = self.memory.block(next, layout.length())?;
            // From 3.14, the low bits say how the reference is held.
            let code = frame.word(layout.code) & !3;
            match layout.position {
                Position::Index { at, unit } => frames.push(RawFrame { code, offset: i64::from(frame.int(at)) * unit }),
                Position::Pointer { owner, last_own_owner, .. } if frame.byte(owner) > last_own_owner => {}
                Position::Pointer { at, first, .. } => {
                    let instructions = self.instructions(&frame, code, first)?;
                    frames.push(RawFrame { code, offset: frame.word(at).wrapping_sub(instructions) as i64 });
                }
            }
            next = frame.word(layout.caller);
        }
        Some(Stack { frames, is_cut: next != 0 })
    }

    /// Where those that a frame runs begin.
    fn instructions(&self, frame: &Block, code: u64, first: u64) -> Option<u64> {
        let Some(copies) = self.python.layout.frame.copies.filter(|copies| frame.int(copies.index) != 0) else {
            return Some(code.wrapping_add(first));
        };
        let array = self.memory.word(code.wrapping_add(copies.array))?;
        let entry = copies.entries + 8 * u64::from(frame.int(copies.index) as u32);
        self.memory.word(array.wrapping_add(entry))
    }

    /// Whether the garbage collector of this thread's interpreter is at work.
    pub fn is_collecting(&self, thread: u64) -> Option<bool> {
        let interpreter = self.follow(thread, self.python.layout.threads.interpreter)?;
        let at = |offset: u64| interpreter.wrapping_add(offset);
        let flag = match self.python.layout.collector {
            Collector::At { generations, youngest, flag } => {
                (self.memory.word(at(youngest))? == at(generations)).then_some(flag)?
            }
            Collector::Listed { state, flag } => self.listed(state)?.checked_add(self.listed(flag)?)?,
        };
        Some(self.memory.block(at(flag), 4)?.int(0)).filter(|flag| (0..=1).contains(flag)).map(|flag| flag == 1)
    }

    pub(super) fn code(&self, address: u64) -> Option<Code> {
        let at = self.python.layout.code;
        let code = self.memory.block(address, at.lines + 8)?;
        (code.word(at.object_type) == self.python.code_type).then(|| Code {
            file: code.word(at.file),
            name: code.word(at.name),
            lines: code.word(at.lines),
            first_line: code.int(at.first_line),
            is_resumable: code.int(at.flags) & at.resumable != 0,
        })
    }

    pub(super) fn line(&self, code: &Code, offset: i64) -> Option<u32> {
        let at = self.python.layout.bytes;
        let length = self.memory.word(code.lines.wrapping_add(at.length)).filter(|&length| length <= MAX_LINE_TABLE)?;
        let table = self.memory.bytes(code.lines.wrapping_add(at.content), length as usize)?;
        Some(lines::line(self.python.layout.minor, &table, code.first_line, offset))
    }

    /// A `str` holds one, two or four bytes for each character.
    pub(super) fn text(&self, address: u64) -> Option<String> {
        let at = self.python.layout.text;
        let head = self.memory.block(address, at.state + 4)?;
        let length = head.word(at.length);
        let state = head.int(at.state);
        let width = (state >> at.width_bit & 7) as usize;
        let is_compact = state >> at.compact_bit & 1 != 0;
        let is_ascii = state >> at.ascii_bit & 1 != 0;
        if !is_compact || length > MAX_TEXT || ![1, 2, 4].contains(&width) {
            return None;
        }
        let start = address.wrapping_add(if is_ascii { at.ascii } else { at.other });
        let bytes = self.memory.bytes(start, length as usize * width)?;
        let number = |unit: &[u8]| unit.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        Some(bytes.chunks(width).map(|unit| char::from_u32(number(unit)).unwrap_or('\u{fffd}')).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::python::layouts::LAYOUTS;

    #[test]
    fn frames_that_form_a_cycle_are_no_stack() {
        let layout = LAYOUTS.iter().find(|layout| layout.minor == 10).unwrap();
        let [Offset::At(innermost)] = *layout.threads.innermost else { panic!("not one pointer") };
        let python = Interpreter { layout, code_type: 0, runtime: 0 };
        // A thread's state and three frames, of which the outermost names one of them, or nothing, as its caller.
        let depth = |last_caller: Option<usize>| {
            let mut blocks = [[0_u64; 16]; 4];
            let addresses = blocks.each_mut().map(|block| block.as_mut_ptr() as u64);
            let caller = layout.frame.caller / 8;
            blocks[0][innermost as usize / 8] = addresses[1];
            blocks[1][caller] = addresses[2];
            blocks[2][caller] = addresses[3];
            blocks[3][caller] = last_caller.map_or(0, |at| addresses[at]);
            let stack = python.reader(&Memory::open()?).stack(std::hint::black_box(&blocks).as_ptr() as u64, 128)?;
            Some(stack.frames.len())
        };
        assert_eq!([None, Some(1), Some(2), Some(3)].map(depth), [Some(3), None, None, None]);
    }
}
