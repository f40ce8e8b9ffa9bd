//! Turns return addresses into modules and offsets, which mean the same in every process.
//!
//! It reads `/proc/self/maps` rather than ask the loader, whose lock a fork would leave held in the child.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use perfmpi_format::records::{Module, Record};
use perfmpi_runtime::procfs;
use rustc_hash::FxHashMap;

use crate::objects::cache::HandleCache;

const MAX_SITES: usize = 14_000;
const UNKNOWN: u32 = 0;

#[derive(Default)]
pub struct Sites {
    recent: HandleCache<u32, 256>,
    all: AllSites,
}

#[derive(Default)]
struct AllSites {
    ids: FxHashMap<u64, u32>,
    modules: Vec<LoadedModule>,
}

struct LoadedModule {
    code: Range<u64>,
    /// What to subtract from its addresses.
    base: u64,
}

impl Sites {
    #[inline(always)]
    pub fn id(&mut self, address: u64, definitions: &mut Vec<Record>) -> u32 {
        let all = &mut self.all;
        let look_up = move || all.ids.get(&address).copied().unwrap_or_else(|| all.define(address, definitions));
        let place = self.recent.find(address, 0, look_up);
        *self.recent.at(place)
    }
}

impl AllSites {
    fn define(&mut self, address: u64, definitions: &mut Vec<Record>) -> u32 {
        if address == 0 || self.ids.len() == MAX_SITES {
            return UNKNOWN;
        }
        let known = self.modules.iter().position(|module| module.code.contains(&address));
        let id = known.or_else(|| self.define_module(address, definitions)).map_or(UNKNOWN, |module| {
            let id = self.ids.len() as u32 + 1;
            definitions.push(Record::Site { id, module: module as u32, offset: address - self.modules[module].base });
            id
        });
        self.ids.insert(address, id);
        id
    }

    fn define_module(&mut self, address: u64, definitions: &mut Vec<Record>) -> Option<usize> {
        let maps = procfs::read("/proc/self/maps")?;
        let mappings: Vec<Mapping> = maps.lines().filter_map(Mapping::parse).collect();
        let at = mappings.iter().position(|mapping| mapping.addresses.contains(&address))?;
        let Mapping { addresses, path, .. } = &mappings[at];
        let first = mappings[..=at].iter().rev().find(|mapping| mapping.path == *path && mapping.starts_file)?;

        let mut file = File::open(path).ok()?;
        let (metadata, mut header) = (file.metadata().ok()?, [0; 18]);
        file.read_exact(&mut header).ok()?;
        let fixed_addresses = u16::from_ne_bytes([header[16], header[17]]) == libc::ET_EXEC;
        let id = self.modules.len();
        let base = if fixed_addresses { 0 } else { first.addresses.start };
        self.modules.push(LoadedModule { code: addresses.clone(), base });
        let size = metadata.len();
        let modified_unix_s = metadata.mtime();
        definitions.push(Record::Module(Module { id: id as u32, path: path.to_string(), size, modified_unix_s }));
        Some(id)
    }
}

struct Mapping<'a> {
    addresses: Range<u64>,
    starts_file: bool,
    path: &'a str,
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let starts_file = hex(fields.nth(1)?)? == 0;
        Some(Self { addresses: hex(start)?..hex(end)?, starts_file, path: fields.nth(2)?.trim_start() })
    }
}
