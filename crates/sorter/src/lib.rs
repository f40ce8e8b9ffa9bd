//! A stable sort in bounded memory. What does not fit goes to a nameless file in `TMPDIR`, which no ending leaves behind.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What is sorted in memory at a time.
const RUN_BYTES: usize = 48 << 20;

/// What the merge holds of each run.
const BLOCK_BYTES: usize = 64 << 10;

const NO_ROOM: &str = "cannot use a temporary file; set TMPDIR to a folder with more room";

pub struct Sorter<K, V> {
    /// Each with the place of its value in `values`.
    keys: Vec<(K, u32, u32)>,
    values: Vec<u8>,
    run_bytes: usize,
    spilled: io::Result<Spilled>,
    value: PhantomData<V>,
}

#[derive(Default)]
struct Spilled {
    file: Option<File>,
    length: u64,
    /// The blocks of each run.
    runs: Vec<Vec<Range<u64>>>,
}

impl<K, V> Default for Sorter<K, V> {
    fn default() -> Self {
        let spilled = Ok(Spilled::default());
        Self { keys: Vec::new(), values: Vec::new(), run_bytes: RUN_BYTES, spilled, value: PhantomData }
    }
}

fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("plain data has no failing part");
}

impl<K: Ord + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Sorter<K, V> {
    /// A failure shows in [`Self::drain`].
    #[inline]
    pub fn push(&mut self, key: K, value: &V) {
        let start = self.values.len() as u32;
        append(&mut self.values, value);
        self.keys.push((key, start, self.values.len() as u32));
        if self.values.len() + size_of_val(&self.keys[..]) >= self.run_bytes {
            self.spill();
        }
    }

    #[cold]
    fn spill(&mut self) {
        self.keys.sort_unstable();
        if let Ok(spilled) = &mut self.spilled
            && let Err(error) = spilled.add_run(&self.keys, &self.values)
        {
            self.spilled = Err(error);
        }
        self.keys.clear();
        self.values.clear();
    }

    /// Visits everything in order of the keys, and equal keys in the order that they came.
    pub fn drain(mut self, mut visit: impl FnMut(K, V) -> Result<()>) -> Result<()> {
        if self.spilled.as_ref().is_ok_and(|spilled| spilled.runs.is_empty()) {
            self.keys.sort_unstable();
            let value = |start: u32| postcard::from_bytes(&self.values[start as usize..]);
            return self.keys.into_iter().try_for_each(|(key, start, _)| visit(key, value(start)?));
        }
        self.spill();
        drop((self.keys, self.values));
        let Spilled { file, runs, .. } = self.spilled.context(NO_ROOM)?;
        let file = file.context(NO_ROOM)?;
        let mut heads = BinaryHeap::new();
        let mut values = Vec::new();
        let reader = |blocks: Vec<_>| RunReader { blocks: blocks.into_iter(), block: Vec::new(), at: 0 };
        let mut readers: Vec<RunReader> = runs.into_iter().map(reader).collect();
        for (run, reader) in readers.iter_mut().enumerate() {
            let (key, value) = reader.next::<(K, V)>(&file)?.unzip();
            heads.extend(key.map(|key| Reverse((key, run))));
            values.push(value);
        }
        while let Some(mut head) = heads.peek_mut() {
            let run = head.0.1;
            let (next_key, next_value) = readers[run].next::<(K, V)>(&file)?.unzip();
            let key = match next_key {
                Some(next_key) => std::mem::replace(&mut head.0.0, next_key),
                None => PeekMut::pop(head).0.0,
            };
            std::mem::replace(&mut values[run], next_value).map_or(Ok(()), |value| visit(key, value))?;
        }
        Ok(())
    }
}

impl Spilled {
    fn add_run(&mut self, keys: &[(impl Serialize, u32, u32)], values: &[u8]) -> io::Result<()> {
        let file = match self.file {
            Some(ref mut file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let mut blocks = Vec::new();
        let mut block = Vec::new();
        for (at, (key, start, end)) in keys.iter().enumerate() {
            append(&mut block, key);
            block.extend_from_slice(&values[*start as usize..*end as usize]);
            if block.len() >= BLOCK_BYTES || at + 1 == keys.len() {
                file.write_all(&block)?;
                blocks.push(self.length..self.length + block.len() as u64);
                self.length += block.len() as u64;
                block.clear();
            }
        }
        self.runs.push(blocks);
        Ok(())
    }
}

struct RunReader {
    blocks: std::vec::IntoIter<Range<u64>>,
    block: Vec<u8>,
    at: usize,
}

impl RunReader {
    fn next<T: DeserializeOwned>(&mut self, file: &File) -> Result<Option<T>> {
        if self.at == self.block.len() {
            let Some(place) = self.blocks.next() else { return Ok(None) };
            self.block.resize((place.end - place.start) as usize, 0);
            file.read_exact_at(&mut self.block, place.start).context(NO_ROOM)?;
            self.at = 0;
        }
        let (item, rest) = postcard::take_from_bytes(&self.block[self.at..])?;
        self.at = self.block.len() - rest.len();
        Ok(Some(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_stable_sort_whether_or_not_it_spills() {
        let items: Vec<(i64, String)> = (0..30_000i64).map(|n| (n * 7919 % 101 - 50, n.to_string())).collect();
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0);
        for run_bytes in [1, 1000, 300_000, RUN_BYTES] {
            let mut sorter = Sorter { run_bytes, ..Sorter::default() };
            let mut sorted = Vec::new();
            for (key, value) in &items {
                sorter.push(*key, value);
            }
            let keep = |key, value| {
                sorted.push((key, value));
                Ok(())
            };
            sorter.drain(keep).unwrap();
            assert!(sorted == expected, "{run_bytes}");
        }
    }
}
