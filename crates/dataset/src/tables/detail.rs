//! Single events, which cover the run apart from its `gaps`.

use crate::Name;
use crate::table::table;

/// The depth of a region that may overlap others in any way.
pub const LOOSE_DEPTH: u32 = 64;
/// A trace's regions that nest deeper still are given this depth.
pub const MAX_NESTED_DEPTH: u32 = LOOSE_DEPTH - 1;

table! {
    /// Single MPI calls.
    Call in "calls" {
        process: u32,
        /// From 0, which started MPI. A number is used again after its thread has exited.
        thread: u32,
        /// The call's place among its thread's events.
        call: u64,
        start_ns: i64,
        end_ns: i64,
        function: Name,
        site: Option<u32>,
        /// 1, but for a run of polls that found nothing, which is one row.
        count: u64,
        /// Time inside MPI: from start to end, less the pauses in a run of polls.
        time_ns: u64,
        failed: bool,
        /// Null if the call concerns none, or several; likewise the next two.
        communicator: Option<u32>,
        /// The other end, or a collective's root. For `MPI_Sendrecv`, see `messages`.
        peer: Option<u32>,
        tag: Option<i32>,
        /// For a collective, its number on the communicator.
        sequence: Option<u64>,
        bytes_sent: u64,
        /// Null for a nonblocking receive whose completion was not kept.
        bytes_received: Option<u64>,
    }
}

table! {
    /// Point-to-point messages. One whose other end was not kept, or is in doubt, has nulls there.
    Message in "messages" {
        src: u32,
        dst: u32,
        communicator: u32,
        tag: i32,
        bytes: u64,
        send_thread: Option<u32>,
        /// The call that began the send.
        send_call: Option<u64>,
        send_start_ns: Option<i64>,
        /// When the sender learnt that it was complete.
        send_end_ns: Option<i64>,
        receive_thread: Option<u32>,
        /// The call that began the receive.
        receive_call: Option<u64>,
        receive_start_ns: Option<i64>,
        /// When the receiver learnt that it was complete.
        receive_end_ns: Option<i64>,
    }
}

table! {
    /// Collectives, each once. Join `calls` on communicator and sequence for the members' own times.
    Collective in "collectives" {
        communicator: u32,
        /// From 1. The starts of persistent collectives are numbered apart, from 2^62.
        sequence: u64,
        function: Name,
        root: Option<u32>,
        /// How many members' calls were kept. The rest of the row is about those.
        members_seen: u32,
        first_start_ns: i64,
        last_start_ns: i64,
        /// The member that came last.
        last_process: u32,
        last_end_ns: i64,
    }
}

table! {
    /// For each call that had to wait, the time until the last of its partners arrived.
    Wait in "waits" {
        process: u32,
        thread: u32,
        call: u64,
        /// The start of the call, or of the empty polls that led up to it.
        start_ns: i64,
        /// When the partner arrived.
        end_ns: i64,
        /// How much of that was spent inside MPI, and for a `late_target` while the target was not.
        wait_ns: u64,
        /// `late_sender`, `late_receiver` or `collective`. On a window: `late_target` (outside MPI, or before its `MPI_Win_post`),
        /// `lock_held`, or `late_origin` (before its `MPI_Win_complete`).
        kind: Name,
        /// The partner, which may itself have been waiting for another.
        late_process: u32,
    }
}

table! {
    /// Single regions.
    Region in "regions" {
        process: u32,
        thread: u32,
        start_ns: i64,
        end_ns: i64,
        name: Name,
        /// 0 for an outermost region, and 64 for one that need not nest.
        depth: u32,
    }
}

table! {
    /// Single values.
    Value in "named_values" {
        process: u32,
        thread: u32,
        at_ns: i64,
        name: Name,
        value: f64,
    }
}

table! {
    /// Where a process made calls that are not in `calls`: outside the budget, paused, dropped, damaged or unfinished.
    Gap in "gaps" {
        process: u32,
        start_ns: i64,
        end_ns: i64,
    }
}
