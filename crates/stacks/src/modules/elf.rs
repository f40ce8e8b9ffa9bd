//! Reads an executable or a library as it lies in a process's memory. Its file may have been replaced since.

use std::hash::BuildHasher;
use std::mem::offset_of;

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};
use perfmpi_runtime::checked_read::Memory;
use rustc_hash::FxBuildHasher;

const MAX_SEGMENTS: u16 = 64;
const MAX_NOTE_BYTES: u64 = 1024;
const MAX_DYNAMIC_ENTRIES: u64 = 1024;
const MAX_CHAIN: u32 = 4096;
const PAGE_BYTES: u64 = 4096;

const NT_GNU_BUILD_ID: u32 = 3;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// Addresses are the process's.
#[derive(Clone, Copy)]
pub struct Image {
    header: u64,
    pub fingerprint: u64,
    /// What the process adds to the module's own addresses.
    pub bias: u64,
    /// Of `.eh_frame_hdr`.
    pub frame_index: Option<u64>,
    dynamic: Option<u64>,
    /// As opposed to a library.
    pub is_program: bool,
}

struct Segment {
    kind: u32,
    is_code: bool,
    offset: u64,
    address: u64,
    size: u64,
}

/// The header says where the file's last table lies, so two files seldom have the same.
pub fn fingerprint(memory: &Memory, header: u64) -> Option<u64> {
    let mut bytes = [0; size_of::<Elf64_Ehdr>()];
    memory.read_into(header, &mut bytes)?;
    bytes.starts_with(b"\x7fELF\x02").then(|| FxBuildHasher.hash_one(bytes))
}

fn segments(memory: &Memory, header: u64) -> Option<Vec<Segment>> {
    let about = memory.block(header, size_of::<Elf64_Ehdr>())?;
    let table = header.wrapping_add(about.word(offset_of!(Elf64_Ehdr, e_phoff)));
    let segment = |index: u16| {
        let address = table.wrapping_add(u64::from(index) * size_of::<Elf64_Phdr>() as u64);
        let entry = memory.block(address, size_of::<Elf64_Phdr>())?;
        Some(Segment {
            kind: entry.int(offset_of!(Elf64_Phdr, p_type)) as u32,
            is_code: entry.int(offset_of!(Elf64_Phdr, p_flags)) as u32 & libc::PF_X != 0,
            offset: entry.word(offset_of!(Elf64_Phdr, p_offset)),
            address: entry.word(offset_of!(Elf64_Phdr, p_vaddr)),
            size: entry.word(offset_of!(Elf64_Phdr, p_memsz)),
        })
    };
    (0..about.short(offset_of!(Elf64_Ehdr, e_phnum)).min(MAX_SEGMENTS)).map(segment).collect()
}

impl Image {
    /// `header` is where the file's start is mapped. `None` unless a page of its code then lies at `code`.
    pub fn read(memory: &Memory, header: u64, code: u64) -> Option<Self> {
        let fingerprint = fingerprint(memory, header)?;
        let segments = segments(memory, header)?;
        let first = segments.iter().find(|segment| segment.kind == libc::PT_LOAD && segment.offset < PAGE_BYTES)?;
        let bias = header.wrapping_sub(first.address.wrapping_sub(first.offset));
        let holds_code = |segment: &Segment| {
            let start = segment.address.wrapping_add(bias);
            segment.is_code && start.saturating_sub(segment.offset) <= code && code < start.saturating_add(segment.size)
        };
        let address_of = |kind| segments.iter().find(|it| it.kind == kind).map(|it| it.address.wrapping_add(bias));
        segments.iter().any(holds_code).then(|| Self {
            header,
            fingerprint,
            bias,
            frame_index: address_of(libc::PT_GNU_EH_FRAME),
            dynamic: address_of(libc::PT_DYNAMIC),
            is_program: address_of(libc::PT_INTERP).is_some(),
        })
    }

    /// False once the library is unloaded, or the process runs another program.
    pub fn is_still_loaded(&self, memory: &Memory) -> bool {
        fingerprint(memory, self.header) == Some(self.fingerprint)
    }

    pub fn build_id(&self, memory: &Memory) -> Option<Vec<u8>> {
        let mut notes = segments(memory, self.header)?.into_iter().filter(|segment| segment.kind == libc::PT_NOTE);
        notes.find_map(|segment| {
            let length = segment.size.min(MAX_NOTE_BYTES) as usize;
            build_id_among(&memory.bytes(segment.address.wrapping_add(self.bias), length)?)
        })
    }

    /// The address of something that the module exports.
    pub fn symbol(&self, memory: &Memory, name: &str) -> Option<u64> {
        self.exports(memory)?.find(name)
    }

    /// For looking up many names.
    pub fn exports<'a>(&self, memory: &'a Memory) -> Option<Exports<'a>> {
        let dynamic = self.dynamic?;
        let entry = |index: u64| memory.block(dynamic.wrapping_add(16 * index), 16).map(|it| (it.word(0), it.word(8)));
        let entries: Vec<_> = (0..MAX_DYNAMIC_ENTRIES).map_while(entry).take_while(|&(tag, _)| tag != 0).collect();
        // Some loaders relocate these in place, and some do not.
        let relocated = |value: u64| if value < self.bias { value.wrapping_add(self.bias) } else { value };
        let table = |wanted: u64| entries.iter().find(|&&(tag, _)| tag == wanted).map(|&(_, value)| relocated(value));
        Some(Exports {
            memory,
            bias: self.bias,
            symbols: table(DT_SYMTAB)?,
            names: table(DT_STRTAB)?,
            index: table(DT_GNU_HASH).map(Index::Gnu).or(table(DT_HASH).map(Index::SystemV))?,
        })
    }
}

fn build_id_among(mut notes: &[u8]) -> Option<Vec<u8>> {
    loop {
        let (head, rest) = notes.split_first_chunk::<12>()?;
        let [name_length, length, kind] = [0, 1, 2].map(|at| u32::from_ne_bytes(head.as_chunks().0[at]));
        let (name, rest) = rest.split_at_checked((name_length as usize).next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return rest.get(..length as usize).map(<[u8]>::to_vec);
        }
        notes = rest.get((length as usize).next_multiple_of(4)..)?;
    }
}

/// The address of a hash table of symbols.
enum Index {
    Gnu(u64),
    SystemV(u64),
}

pub struct Exports<'a> {
    memory: &'a Memory,
    bias: u64,
    symbols: u64,
    names: u64,
    index: Index,
}

impl Exports<'_> {
    pub fn find(&self, name: &str) -> Option<u64> {
        match self.index {
            Index::Gnu(table) => self.find_in_gnu(table, name),
            Index::SystemV(table) => self.find_in_system_v(table, name),
        }
    }

    fn entry(&self, array: u64, index: u32) -> Option<u32> {
        Some(self.memory.block(array.wrapping_add(4 * u64::from(index)), 4)?.int(0) as u32)
    }

    fn find_in_gnu(&self, table: u64, name: &str) -> Option<u64> {
        let hash = name.bytes().fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let bucket_count = self.entry(table, 0)?;
        let first_hashed = self.entry(table, 1)?;
        let buckets = table.wrapping_add(16 + 8 * u64::from(self.entry(table, 2)?));
        let chains = buckets.wrapping_add(4 * u64::from(bucket_count));
        let first = self.entry(buckets, hash.checked_rem(bucket_count)?).filter(|&first| first != 0)?;
        for index in first..first.saturating_add(MAX_CHAIN) {
            let its_hash = self.entry(chains, index.checked_sub(first_hashed)?)?;
            let found = (its_hash | 1 == hash | 1).then(|| self.defined_as(index, name)).flatten();
            let is_last = its_hash & 1 == 1;
            if found.is_some() || is_last {
                return found;
            }
        }
        None
    }

    fn find_in_system_v(&self, table: u64, name: &str) -> Option<u64> {
        let mix = |hash: u32, byte: u8| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        };
        let bucket_count = self.entry(table, 0)?;
        let buckets = table.wrapping_add(8);
        let chains = buckets.wrapping_add(4 * u64::from(bucket_count));
        let first = self.entry(buckets, name.bytes().fold(0, mix).checked_rem(bucket_count)?);
        let chain = std::iter::successors(first, |&index| self.entry(chains, index));
        chain.take_while(|&index| index != 0).take(MAX_CHAIN as usize).find_map(|index| self.defined_as(index, name))
    }

    fn defined_as(&self, index: u32, name: &str) -> Option<u64> {
        let address = self.symbols.wrapping_add(u64::from(index) * size_of::<Elf64_Sym>() as u64);
        let symbol = self.memory.block(address, size_of::<Elf64_Sym>())?;
        let name_at = self.names.wrapping_add(u64::from(symbol.int(offset_of!(Elf64_Sym, st_name)) as u32));
        let is_named = self.memory.bytes(name_at, name.len() + 1)?.strip_suffix(b"\0") == Some(name.as_bytes());
        let is_defined = symbol.short(offset_of!(Elf64_Sym, st_shndx)) != 0;
        (is_named && is_defined).then(|| symbol.word(offset_of!(Elf64_Sym, st_value)).wrapping_add(self.bias))
    }
}
