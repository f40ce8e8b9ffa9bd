//! What the one-sided functions do, for those who look for waiting in them.

use crate::Name;

/// A byte takes no longer than this on a network that reaches a target's memory without the target's help. So much
/// of a one-sided call's time may be transfer, and is never called waiting.
pub const SLOWEST_NS_PER_BYTE: u64 = 1;

/// A fence, and the calls that make and free a window, are collectives instead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OneSided {
    /// A put, a get or an atomic operation.
    Access,
    Lock,
    Unlock,
    Flush,
    Post,
    Start,
    Complete,
    Wait,
}

impl OneSided {
    pub fn of(function: Name) -> Option<Self> {
        Some(match function.0.strip_prefix("MPI_")? {
            "Put" | "Get" | "Accumulate" | "Get_accumulate" | "Fetch_and_op" | "Compare_and_swap" => Self::Access,
            "Rput" | "Rget" | "Raccumulate" | "Rget_accumulate" => Self::Access,
            "Win_lock" | "Win_lock_all" => Self::Lock,
            "Win_unlock" | "Win_unlock_all" => Self::Unlock,
            "Win_flush" | "Win_flush_all" | "Win_flush_local" | "Win_flush_local_all" => Self::Flush,
            "Win_post" => Self::Post,
            "Win_start" => Self::Start,
            "Win_complete" => Self::Complete,
            "Win_wait" => Self::Wait,
            _ => return None,
        })
    }
}
