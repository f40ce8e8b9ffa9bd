//! Where each version of CPython keeps what a stack needs, in bytes from the start of its structures, on 64 bits.

/// In every object, and in `PyThreadState`.
pub const TYPE: usize = 8;
pub const INTERPRETER: u64 = 16;

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u32,
    /// The pointers to follow from the thread's state to its innermost frame.
    pub innermost: &'static [u64],
    pub frame: Frame,
    pub code: Code,
    /// Where the characters of an ASCII string begin, and those of any other.
    pub characters: (u64, u64),
    pub collector: Collector,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub caller: usize,
    pub code: usize,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub enum Position {
    /// An `int` that counts units of so many bytes.
    Index { at: usize, unit: i64 },
    /// A pointer into the code object, whose instructions begin at `first`. `owner` tells the interpreter's own frames.
    Pointer { at: usize, first: u64, owner: usize },
}

#[derive(Clone, Copy)]
pub struct Code {
    pub first_line: usize,
    pub file: usize,
    pub name: usize,
    pub lines: usize,
}

/// How to find the garbage collector's state in the interpreter's.
#[derive(Clone, Copy)]
pub enum Collector {
    At(u64),
    /// `_PyRuntime` begins with a table of offsets. These are the places in it of that state's, and of the flag's in that.
    Listed(u64, u64),
}

impl Frame {
    pub fn length(&self) -> usize {
        match self.position {
            Position::Index { at, .. } => at + 4,
            Position::Pointer { owner, .. } => owner + 1,
        }
    }
}

pub fn of(minor: u32) -> Option<Layout> {
    let object = |at, unit| Frame { caller: 24, code: 32, position: Position::Index { at, unit } };
    let inline =
        |caller, code, first, owner| Frame { caller, code, position: Position::Pointer { at: 56, first, owner } };
    let (innermost, frame, collector): (&[u64], _, _) = match minor {
        9 => (&[24], object(104, 1), Collector::At(616)),
        10 => (&[24], object(96, 2), Collector::At(616)),
        11 => (&[56, 8], inline(48, 32, 184, 69), Collector::At(648)),
        12 => (&[56, 0], inline(8, 0, 192, 70), Collector::At(112)),
        13 => (&[72], inline(8, 0, 200, 70), Collector::Listed(80, 576)),
        14 => (&[72], inline(8, 0, 208, 74), Collector::Listed(88, 656)),
        _ => return None,
    };
    let code = match minor {
        ..=10 => Code { first_line: 40, file: 104, name: 112, lines: 120 },
        _ => Code { first_line: if minor == 11 { 72 } else { 68 }, file: 112, name: 120, lines: 136 },
    };
    let characters = if minor <= 11 { (48, 72) } else { (40, 56) };
    Some(Layout { minor, innermost, frame, code, characters, collector })
}
