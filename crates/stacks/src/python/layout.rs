//! Where a version of CPython keeps what a stack needs, in bytes from the start of its structures, on 64 bits.

#[derive(Clone, Copy)]
pub struct Layout {
    pub minor: u32,
    pub is_free_threaded: bool,
    pub threads: Threads,
    pub frame: Frame,
    pub code: Code,
    pub bytes: Bytes,
    pub text: Text,
    pub collector: Collector,
}

#[derive(Clone, Copy)]
pub enum Offset {
    At(u64),
    /// `_PyRuntime` begins with a table of offsets, and this is the place in it.
    Listed(u64),
}

/// The way from `_PyRuntime` to each thread's state, and on to its frames.
#[derive(Clone, Copy)]
pub struct Threads {
    pub first_interpreter: Offset,
    pub next_interpreter: Offset,
    pub first: Offset,
    pub next: Offset,
    pub interpreter: Offset,
    pub pthread: Offset,
    /// The pointers to follow from the thread's state to its innermost frame.
    pub innermost: &'static [Offset],
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub caller: usize,
    pub code: usize,
    pub position: Position,
    pub copies: Option<Copies>,
}

#[derive(Clone, Copy)]
pub enum Position {
    /// An `int` that counts units of so many bytes.
    Index { at: usize, unit: i64 },
    /// A pointer into the code object, whose instructions begin at `first`. A frame with a higher `owner` than the
    /// last belongs to the interpreter, and runs no code of the program's.
    Pointer { at: usize, first: u64, owner: usize, last_own_owner: u8 },
}

/// Each thread may run its own copy of the instructions. The frame has an `index` into an `array` of its code object.
#[derive(Clone, Copy)]
pub struct Copies {
    pub index: usize,
    pub array: u64,
    pub entries: u64,
}

#[derive(Clone, Copy)]
pub struct Code {
    pub object_type: usize,
    pub flags: usize,
    /// The flags of generators and coroutines.
    pub resumable: i32,
    pub first_line: usize,
    pub file: usize,
    pub name: usize,
    pub lines: usize,
}

#[derive(Clone, Copy)]
pub struct Bytes {
    pub length: u64,
    pub content: u64,
}

#[derive(Clone, Copy)]
pub struct Text {
    pub length: usize,
    /// A word with the next three fields.
    pub state: usize,
    pub width_bit: u32,
    pub compact_bit: u32,
    pub ascii_bit: u32,
    /// Where the characters of an ASCII string begin, and those of any other.
    pub ascii: u64,
    pub other: u64,
}

/// How to find, in the interpreter's state, the flag that says that the garbage collector is at work.
#[derive(Clone, Copy)]
pub enum Collector {
    /// `youngest` points to `generations`, which shows that this build keeps them there.
    At { generations: u64, youngest: u64, flag: u64 },
    /// As in [`Offset::Listed`]: the collector's state, and the flag in that.
    Listed { state: u64, flag: u64 },
}

impl Frame {
    pub fn length(&self) -> usize {
        match self.position {
            Position::Index { at, .. } => at + 4,
            Position::Pointer { owner, .. } => owner + 1,
        }
    }
}
