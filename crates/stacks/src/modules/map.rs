//! Which module holds an address of a process.
//!
//! It reads `/proc/<pid>/maps` rather than ask the loader, whose lock a fork would leave held in the child.

use std::ops::Range;
use std::rc::Rc;

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::clock::now_ns;
use perfmpi_runtime::procfs;

use super::elf::{Image, fingerprint};
use super::{Module, Modules};

/// The list is long, and a damaged stack has addresses that are in no list. So each vain reading doubles the pause.
const MIN_PAUSE_NS: u64 = 50_000_000;
const MAX_PAUSE_NS: u64 = 30_000_000_000;

/// Memory that holds code.
pub struct Mapping {
    pub addresses: Range<u64>,
    /// Empty for code that was made at run time.
    pub path: Rc<str>,
    /// Where its file's start lies.
    header: u64,
    /// Of that start, when the list was read.
    fingerprint: Option<u64>,
    /// The look in which it was last found unchanged.
    checked_in: u64,
    module: Option<Box<Module>>,
}

#[derive(Default)]
pub struct MemoryMap {
    pub mappings: Vec<Mapping>,
    look: u64,
    next_reading_ns: u64,
    pause_ns: u64,
}

struct Line<'a> {
    addresses: Range<u64>,
    is_code: bool,
    starts_file: bool,
    path: &'a str,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let is_code = fields.next()?.contains('x');
        let starts_file = hex(fields.next()?)? == 0;
        let path = fields.nth(2).unwrap_or_default().trim_start();
        Some(Self { addresses: hex(start)?..hex(end)?, is_code, starts_file, path })
    }
}

impl Mapping {
    pub fn image(&self, memory: &Memory) -> Option<Image> {
        self.fingerprint?;
        Image::read(memory, self.header, self.addresses.start)
    }
}

impl MemoryMap {
    pub fn read(&mut self, pid: u32, memory: &Memory, modules: &mut Modules) {
        let text = procfs::read(procfs::folder_of(pid) + "/maps").unwrap_or_default();
        self.mappings.clear();
        // Some linkers map the first page of a small file several times. Its first place is the one that counts.
        let mut file = ("", 0);
        for line in text.lines().filter_map(Line::parse) {
            if line.starts_file && !line.path.is_empty() && line.path != file.0 {
                file = (line.path, line.addresses.start);
            }
            if line.is_code {
                let header = if line.path == file.0 { file.1 } else { 0 };
                let path = modules.shared_path(line.path);
                self.mappings.push(Mapping {
                    addresses: line.addresses,
                    path,
                    header,
                    fingerprint: fingerprint(memory, header),
                    checked_in: self.look,
                    module: None,
                });
            }
        }
    }

    /// `None` for an address that holds no code of a file.
    pub fn module(&mut self, pid: u32, memory: &Memory, modules: &mut Modules, address: u64) -> Option<Module> {
        if !self.knows(memory, address) && !self.read_again(pid, memory, modules, address) {
            return None;
        }
        let at = self.position(address)?;
        let mapping = &mut self.mappings[at];
        if mapping.module.is_none() {
            mapping.module = Some(Box::new(modules.define(memory, mapping.image(memory)?, &mapping.path)?));
        }
        mapping.module.as_deref().copied()
    }

    /// From here on, each module is checked once more for having been unloaded.
    pub fn begin_look(&mut self) {
        self.look += 1;
    }

    /// The next address that is not known has the list read at once.
    pub fn end_pause(&mut self) {
        self.next_reading_ns = 0;
    }

    /// Returns whether that has found the address.
    fn read_again(&mut self, pid: u32, memory: &Memory, modules: &mut Modules, address: u64) -> bool {
        if now_ns() < self.next_reading_ns {
            return false;
        }
        self.read(pid, memory, modules);
        let is_found = self.position(address).is_some();
        self.pause_ns = if is_found { 0 } else { (2 * self.pause_ns).clamp(MIN_PAUSE_NS, MAX_PAUSE_NS) };
        self.next_reading_ns = now_ns() + self.pause_ns;
        is_found
    }

    fn position(&self, address: u64) -> Option<usize> {
        let at = self.mappings.partition_point(|mapping| mapping.addresses.end <= address);
        self.mappings.get(at)?.addresses.contains(&address).then_some(at)
    }

    /// Whether the list that was last read still says what is at that address.
    fn knows(&mut self, memory: &Memory, address: u64) -> bool {
        let Some(at) = self.position(address) else { return false };
        let mapping = &mut self.mappings[at];
        let is_unchanged = mapping.checked_in == self.look
            || mapping.fingerprint.is_none()
            || fingerprint(memory, mapping.header) == mapping.fingerprint;
        if is_unchanged {
            mapping.checked_in = self.look;
        }
        is_unchanged
    }
}
