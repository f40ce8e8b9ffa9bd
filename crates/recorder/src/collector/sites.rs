//! Turns return addresses into modules and offsets, which mean the same in every process.

use perfmpi_format::records::Record;
use perfmpi_stacks::StackReader;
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
struct AllSites(FxHashMap<u64, u32>);

impl Sites {
    #[inline(always)]
    pub fn id(&mut self, address: u64, reader: &mut StackReader, definitions: &mut Vec<Record>) -> u32 {
        let all = &mut self.all;
        let look_up = move || all.0.get(&address).copied().unwrap_or_else(|| all.define(address, reader, definitions));
        let place = self.recent.find(address, 0, look_up);
        *self.recent.at(place)
    }
}

impl AllSites {
    fn define(&mut self, address: u64, reader: &mut StackReader, definitions: &mut Vec<Record>) -> u32 {
        if address == 0 || self.0.len() == MAX_SITES {
            return UNKNOWN;
        }
        let id = reader.own_module(address).map_or(UNKNOWN, |module| {
            let id = self.0.len() as u32 + 1;
            definitions.extend(reader.take_definitions());
            definitions.push(Record::Site { id, module: module.id, offset: address.wrapping_sub(module.image.bias) });
            id
        });
        self.0.insert(address, id);
        id
    }
}
