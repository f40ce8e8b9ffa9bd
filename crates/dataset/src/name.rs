//! Text that many rows repeat.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

static INTERNED: Mutex<FxHashSet<&'static str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));

/// A function, host or region name. Each distinct one is stored once, for the life of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Name(pub &'static str);

impl Name {
    pub fn new(text: &str) -> Self {
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        let text = interned.get(text).copied().unwrap_or_else(|| String::leak(text.to_owned()));
        interned.insert(text);
        Self(text)
    }
}

impl<'de> serde::Deserialize<'de> for Name {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer).map(Self::new)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.0)
    }
}

/// A key that is quick to compare. Names from [`Name::new`], as all that are read are, have one address for each text.
#[derive(Clone, Copy, Debug, Eq)]
pub struct ByAddress(pub Name);

impl PartialEq for ByAddress {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0.0, other.0.0)
    }
}

impl std::hash::Hash for ByAddress {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.0.as_ptr().addr());
    }
}

/// Numbers things from 0, in the order that they are first met.
pub struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    pub all: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { numbers: FxHashMap::default(), all: Vec::new() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbering<T> {
    #[inline]
    pub fn number(&mut self, thing: T) -> u32 {
        *self.numbers.entry(thing).or_insert_with_key(|thing| {
            self.all.push(thing.clone());
            self.all.len() as u32 - 1
        })
    }

    pub fn get(&self, thing: &T) -> Option<u32> {
        self.numbers.get(thing).copied()
    }
}

impl<T> std::ops::Index<u32> for Numbering<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.all[number as usize]
    }
}
