//! The ids of the names of regions and values.

use std::sync::Mutex;

use perfmpi_format::records::Record;
use perfmpi_runtime::threads::lock;
use rustc_hash::FxHashMap;

pub type NameIds = FxHashMap<Box<[u8]>, u16>;

#[derive(Default)]
pub struct Names(Mutex<Table>);

#[derive(Default)]
struct Table {
    ids: NameIds,
    unwritten: Vec<Record>,
}

impl Names {
    /// `None` for a new name, once there are `max_names`.
    pub fn id(&self, name: &[u8], max_names: usize) -> Option<u16> {
        let Table { ids, unwritten } = &mut *lock(&self.0);
        if !ids.contains_key(name) && ids.len() < max_names {
            unwritten.push(Record::Name { id: ids.len() as u32, text: String::from_utf8_lossy(name).into_owned() });
            ids.insert(name.into(), ids.len() as u16);
        }
        ids.get(name).copied()
    }

    pub fn take_definitions(&self) -> Vec<Record> {
        std::mem::take(&mut lock(&self.0).unwritten)
    }
}
