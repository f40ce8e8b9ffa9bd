//! What one task hands to others in the third pass: a file of lanes, each a sequence of items in the order of their batches.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A lane is packed and written once it has so much.
const BLOCK_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub struct Spilled {
    path: PathBuf,
    /// The blocks of each lane.
    lanes: Vec<Vec<Range<u64>>>,
}

pub struct Spill {
    file: File,
    length: u64,
    unwritten: Vec<Vec<u8>>,
    spilled: Spilled,
}

impl Spill {
    pub fn new(path: PathBuf, lanes: usize) -> Result<Self> {
        let file = File::create_new(&path).with_context(|| format!("cannot write {path:?}"))?;
        let spilled = Spilled { path, lanes: vec![Vec::new(); lanes] };
        Ok(Self { file, length: 0, unwritten: vec![Vec::new(); lanes], spilled })
    }

    pub fn push(&mut self, lane: usize, batch: usize, item: &impl Serialize) -> Result<()> {
        self.unwritten[lane] = postcard::to_extend(&(batch, item), std::mem::take(&mut self.unwritten[lane]))?;
        if self.unwritten[lane].len() >= BLOCK_BYTES { self.write(lane) } else { Ok(()) }
    }

    fn write(&mut self, lane: usize) -> Result<()> {
        let block = zstd::bulk::compress(&std::mem::take(&mut self.unwritten[lane]), 1)?;
        self.file.write_all(&block).with_context(|| format!("cannot write {:?}", self.spilled.path))?;
        self.spilled.lanes[lane].push(self.length..self.length + block.len() as u64);
        self.length += block.len() as u64;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Spilled> {
        for lane in 0..self.unwritten.len() {
            self.write(lane)?;
        }
        Ok(self.spilled)
    }
}

pub struct Lane<'a, T> {
    spilled: &'a Spilled,
    blocks: std::slice::Iter<'a, Range<u64>>,
    items: VecDeque<(usize, T)>,
}

impl<'a, T: DeserializeOwned + Default> Lane<'a, T> {
    pub fn new(spilled: &'a Spilled, lane: usize) -> Self {
        Self { spilled, blocks: spilled.lanes[lane].iter(), items: VecDeque::new() }
    }

    /// Empty if the batch left nothing in this lane.
    pub fn take(&mut self, batch: usize) -> Result<T> {
        if self.items.is_empty()
            && let Some(block) = self.blocks.next()
        {
            self.read(block).with_context(|| format!("cannot read {:?}", self.spilled.path))?;
        }
        let is_next = self.items.front().is_some_and(|&(of_batch, _)| of_batch == batch);
        let next = if is_next { self.items.pop_front() } else { None };
        Ok(next.map(|(_, item)| item).unwrap_or_default())
    }

    /// The file is opened each time, since a task may read thousands of lanes at once.
    fn read(&mut self, block: &Range<u64>) -> Result<()> {
        let mut packed = vec![0; (block.end - block.start) as usize];
        File::open(&self.spilled.path)?.read_exact_at(&mut packed, block.start)?;
        let mut rest = &zstd::decode_all(&packed[..])?[..];
        while !rest.is_empty() {
            let item;
            (item, rest) = postcard::take_from_bytes(rest)?;
            self.items.push_back(item);
        }
        Ok(())
    }
}
