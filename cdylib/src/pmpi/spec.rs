//! The vocabulary of `mpi_functions.txt`: what a function does, and what each of its parameters means.

use perfmpi_recorder::Tally;

#[derive(Clone, Copy)]
pub enum Action {
    Init,
    Finalize,
    Abort,
    Control,
    /// Sends, receives or both, as its parameters say.
    Transfer,
    Probe,
    ReceiveMatched,
    Start,
    Complete,
    FreeRequest,
    Collective(Pattern),
    /// Makes a communicator with the members of `comm`.
    Duplicate,
    /// Makes a communicator in a call that all its members make on `comm`.
    Derive,
    /// Makes a communicator whose members have no such call in common.
    Assemble,
    FreeCommunicator,
    CommitDatatype,
    FreeDatatype,
    Make(Tally),
    Release(Tally),
    Time,
}

/// Which buffers of a collective matter on which rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    Barrier,
    Broadcast,
    Reduce,
    Allreduce,
    Exscan,
    ReduceScatter,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    NeighbourGather,
    NeighbourExchange,
}

#[derive(Clone, Copy)]
pub enum Param {
    Sbuf,
    Scount,
    Scounts,
    Stype,
    Stypes,
    Rbuf,
    Rcount,
    Rcounts,
    Rtype,
    Rtypes,
    Dest,
    Stag,
    Source,
    Rtag,
    Root,
    Comm,
    Newcomm,
    Request,
    N,
    Requests,
    Flag,
    Index,
    Outcount,
    Indices,
    Status,
    Statuses,
    Message,
    Handle,
    Code,
    Unread,
}

const ABSENT: u8 = u8::MAX;

/// One C function. The large-count form has a spec of its own, but the same `function`.
pub struct Spec {
    pub function: u16,
    pub action: Action,
    pub large: bool,
    pub persistent: bool,
    positions: [u8; Param::Unread as usize + 1],
}

impl Spec {
    pub const fn new(function: u16, action: Action, large: bool, persistent: bool, parameters: &[Param]) -> Self {
        let mut positions = [ABSENT; Param::Unread as usize + 1];
        let mut position = 0;
        while position < parameters.len() {
            positions[parameters[position] as usize] = position as u8;
            position += 1;
        }
        Self { function, action, large, persistent, positions }
    }

    /// Past the end of any argument list if the function has no such parameter.
    #[inline]
    pub fn position(&self, parameter: Param) -> usize {
        self.positions[parameter as usize].into()
    }

    #[inline]
    pub fn has(&self, parameter: Param) -> bool {
        self.positions[parameter as usize] != ABSENT
    }

    /// Whether every member of its communicator makes this call, in the same order.
    #[inline]
    pub fn is_collective(&self) -> bool {
        self.has(Param::Comm) && !matches!(self.action, Action::Transfer | Action::Probe)
    }
}
