//! The rows of calls whose receives have yet to say what they got.

use std::collections::BTreeMap;

use perfmpi_dataset::tables::Call;

/// Nearly all are completed before so many more have begun.
const RECENT: usize = 32;

/// Bounds what a process that leaks receives can make the merge hold.
const MAX_PENDING: usize = 8192;

/// A call's index and thread.
type Key = (u64, u32);

pub struct PendingCall {
    pub row: Call,
    pub receives_left: usize,
}

#[derive(Default)]
pub struct PendingReceives {
    recent: Vec<PendingCall>,
    older: BTreeMap<Key, PendingCall>,
}

fn key_of(call: &PendingCall) -> Key {
    (call.row.call, call.row.thread)
}

impl PendingReceives {
    #[inline]
    pub fn push(&mut self, call: PendingCall) {
        if self.recent.len() == RECENT {
            self.older.extend(self.recent.drain(..).map(|call| (key_of(&call), call)));
        }
        self.recent.push(call);
    }

    /// One of the oldest rows, while there are too many.
    #[inline]
    pub fn excess(&mut self) -> Option<Call> {
        (self.older.len() > MAX_PENDING).then(|| self.older.pop_first())?.map(|(_, call)| call.row)
    }

    #[inline]
    pub fn take(&mut self, key: Key) -> Option<PendingCall> {
        match self.recent.iter().position(|call| key_of(call) == key) {
            Some(at) => Some(self.recent.swap_remove(at)),
            None => self.older.remove(&key),
        }
    }

    pub fn into_rows(self) -> impl Iterator<Item = Call> {
        self.older.into_values().chain(self.recent).map(|call| call.row)
    }
}
