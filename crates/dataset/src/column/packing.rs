//! Parquet's bit packing and its `DELTA_BINARY_PACKED` encoding.

pub const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

/// fastparquet, on which pandas falls back, misreads wider deltas without an error.
const MAX_DELTA_WIDTH: u32 = 28;

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn put_zigzag(out: &mut Vec<u8>, value: i64) {
    put_varint(out, (value << 1 ^ value >> 63) as u64);
}

/// The bits that [`pack`] gives to each value, if `all` has every bit set that any of them has.
pub fn width_for(all: i64) -> u32 {
    match i64::BITS - all.leading_zeros() {
        57.. => 64,
        width => width,
    }
}

/// Appends the values, lowest bit first, up to the next whole byte.
#[inline]
pub fn pack(out: &mut Vec<u8>, values: &[i64], width: u32) {
    if width == 64 {
        return out.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let mut at = out.len();
    let length = out.len() + (values.len() * width as usize).div_ceil(8);
    // Storing all eight bytes every time takes no branch.
    out.resize(length + 8, 0);
    let mut word = 0u64;
    let mut bits = 0;
    for &value in values {
        word |= (value as u64) << bits;
        out[at..at + 8].copy_from_slice(&word.to_le_bytes());
        bits += width;
        at += bits as usize / 8;
        word >>= bits & !7;
        bits &= 7;
    }
    out.truncate(length);
}

/// One bit-packed run of the hybrid encoding that levels and dictionary indices have.
pub fn put_run_header(out: &mut Vec<u8>, values: usize) {
    put_varint(out, (values.div_ceil(8) as u64) << 1 | 1);
}

/// The difference between two values. `narrow` ones wrap at 32 bits.
#[inline(always)]
fn delta(from: i64, to: i64, narrow: bool) -> i64 {
    let change = to.wrapping_sub(from);
    if narrow { (change as i32).into() } else { change }
}

/// The least and the greatest of some numbers.
#[derive(Clone, Copy)]
pub struct Bounds {
    least: i64,
    greatest: i64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { least: i64::MAX, greatest: i64::MIN }
    }
}

impl Bounds {
    #[inline]
    pub fn of(numbers: impl Iterator<Item = i64>) -> Self {
        numbers.fold(Self::default(), |bounds, number| bounds.join(Self { least: number, greatest: number }))
    }

    pub fn of_deltas(values: &[i64], narrow: bool) -> Self {
        Self::of(values.windows(2).map(|pair| delta(pair[0], pair[1], narrow)))
    }

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// `None` if there were no numbers.
    pub fn ends(self) -> Option<(i64, i64)> {
        (self.least <= self.greatest).then_some((self.least, self.greatest))
    }

    /// Whether deltas within these bounds are packed so that every reader gets them right.
    pub fn can_be_packed(self) -> bool {
        self.ends().is_none_or(|(least, greatest)| greatest.abs_diff(least) >> MAX_DELTA_WIDTH == 0)
    }
}

/// The integers of one page.
#[derive(Default)]
pub struct Deltas {
    blocks: Vec<u8>,
    count: usize,
    first: i64,
    last: i64,
}

impl Deltas {
    /// Takes whole blocks from `values`, and at the end of the page the rest too.
    pub fn take_from(&mut self, values: &mut Vec<i64>, narrow: bool, is_end: bool) {
        let mut rest = &values[..];
        if let (0, Some((&first, others))) = (self.count, rest.split_first()) {
            self.count = 1;
            self.first = first;
            self.last = first;
            rest = others;
        }
        let (blocks, rest) = rest.as_chunks::<BLOCK>();
        for block in blocks {
            self.put_block(block, BLOCK, narrow);
        }
        let mut left = rest.len();
        if let (true, Some(&last)) = (is_end, rest.last()) {
            self.put_block(&std::array::from_fn(|at| *rest.get(at).unwrap_or(&last)), left, narrow);
            left = 0;
        }
        values.drain(..values.len() - left);
    }

    /// Only the first `used` values count.
    fn put_block(&mut self, values: &[i64; BLOCK], used: usize, narrow: bool) {
        let before = std::mem::replace(&mut self.last, values[BLOCK - 1]);
        self.count += used;
        if values.iter().fold(0, |changed, value| changed | value ^ before) == 0 {
            return self.blocks.extend([0; 1 + BLOCK / MINIBLOCK]);
        }
        let mut deltas = [0; BLOCK];
        let mut least = i64::MAX;
        let mut previous = before;
        for (slot, &value) in deltas[..used].iter_mut().zip(values) {
            *slot = delta(std::mem::replace(&mut previous, value), value, narrow);
            least = least.min(*slot);
        }
        for delta in &mut deltas[..used] {
            *delta = delta.wrapping_sub(least);
        }

        let miniblocks = &deltas.as_chunks::<MINIBLOCK>().0[..used.div_ceil(MINIBLOCK)];
        let widths: [u8; BLOCK / MINIBLOCK] = std::array::from_fn(|at| {
            miniblocks.get(at).map_or(0, |deltas| width_for(deltas.iter().fold(0, |all, delta| all | delta)) as u8)
        });
        put_zigzag(&mut self.blocks, least);
        self.blocks.extend(widths);
        for (deltas, width) in miniblocks.iter().zip(widths).filter(|&(_, width)| width > 0) {
            pack(&mut self.blocks, deltas, width.into());
        }
    }

    /// Appends the page's values, and starts afresh.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        for number in [BLOCK, BLOCK / MINIBLOCK, self.count] {
            put_varint(out, number as u64);
        }
        put_zigzag(out, self.first);
        out.append(&mut self.blocks);
        self.count = 0;
    }
}
