//! Text that many rows repeat.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};

static INTERNED: Mutex<FxHashSet<&'static str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));

/// A function, host or region name. Each distinct one is stored once, for the life of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Name(pub &'static str);

impl Name {
    pub fn new(text: &str) -> Self {
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        let text = interned.get(text).copied().unwrap_or_else(|| String::leak(text.to_owned()));
        interned.insert(text);
        Self(text)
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
