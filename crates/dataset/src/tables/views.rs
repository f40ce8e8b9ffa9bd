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

table! {
    /// Of [`Counter`](super::Counter).
    CounterAmounts in "counters" {
        process: u32,
        start_ns: i64,
        end_ns: i64,
        function: Name,
        calls: u64,
        empty_polls: u64,
        time_ns: u64,
        bytes_sent: u64,
    }
}

table! {
    /// Of [`Call`](super::Call): what a replay needs, like the next two.
    CallLink in "calls" {
        process: u32,
        thread: u32,
        start_ns: i64,
        end_ns: i64,
        function: Name,
        site: Option<u32>,
        count: u64,
        time_ns: u64,
        communicator: Option<u32>,
        peer: Option<u32>,
        sequence: Option<u64>,
        bytes_sent: u64,
    }
}

table! {
    /// Of [`Message`](super::Message).
    MessageLink in "messages" {
        src: u32,
        dst: u32,
        send_start_ns: Option<i64>,
        receive_end_ns: Option<i64>,
    }
}

table! {
    /// Of [`Wait`](super::Wait).
    WaitLink in "waits" {
        process: u32,
        end_ns: i64,
        late_process: u32,
    }
}

table! {
    /// Of [`Kernel`](super::Kernel).
    KernelTime in "kernels" {
        process: u32,
        gpu: u32,
        stream: u64,
        start_ns: i64,
        end_ns: i64,
        name: Name,
        kind: Option<Name>,
    }
}
