//! A few columns of a large table, which are quicker to read than all.

use crate::Name;
use crate::table::table;

table! {
    /// Of [`Call`](super::Call).
    CallTime in "calls" {
        process: u32,
        start_ns: i64,
        end_ns: i64,
        function: Name,
        site: Option<u32>,
        count: u64,
        time_ns: u64,
    }
}

table! {
    /// Of [`Wait`](super::Wait).
    WaitTime in "waits" {
        process: u32,
        start_ns: i64,
        end_ns: i64,
        wait_ns: u64,
        late_process: u32,
    }
}
