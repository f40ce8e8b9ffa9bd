//! The vocabulary of `mpi_functions.txt`: what a function does, and what each of its parameters means.

#[derive(Clone, Copy)]
pub enum Action {
    Init,
    Finalize,
    Abort,
    OpenSession,
    CloseSession,
    /// Is not counted, but shows that MPI is in use where its start was not seen.
    Notice,
    /// Is not counted. Its handler is replaced by one of ours, which calls it.
    CreateHandler,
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
    MakeDatatype,
    /// Makes a window or a file, which is tracked as a communicator with the members of `comm`.
    Open(Object),
    Close(Object),
    /// Reads or writes a window or a file.
    Access,
    /// Changes one element of a window, and fetches what it was.
    Atomic,
    Time,
}

#[derive(Clone, Copy)]
pub enum Object {
    Window,
    File,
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
    Win,
    Newwin,
    WinAt,
    File,
    Newfile,
    FileAt,
    Partitions,
    PartitionCount,
    Op,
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
    Handler,
    Unread,
}

const ABSENT: u8 = u8::MAX;

/// One C function. The large-count form has a spec of its own, but the same `function`.
#[derive(Clone, Copy)]
pub struct Spec {
    pub function: u16,
    pub action: Action,
    pub large: bool,
    pub persistent: bool,
    /// Whether every member of its communicator, window or file makes this call, in the same order.
    pub is_collective: bool,
    /// If not, it is bound in its callers once the MPI is known to have it.
    pub is_exported: bool,
    positions: [u8; Param::Unread as usize + 1],
}

impl Spec {
    pub const fn new(
        function: u16,
        action: Action,
        large: bool,
        persistent: bool,
        by_whole_group: bool,
        is_exported: bool,
        parameters: &[Param],
    ) -> Self {
        let mut positions = [ABSENT; Param::Unread as usize + 1];
        let mut position = 0;
        while position < parameters.len() {
            positions[parameters[position] as usize] = position as u8;
            position += 1;
        }
        let has_communicator = positions[Param::Comm as usize] != ABSENT;
        let is_collective = by_whole_group || (has_communicator && !matches!(action, Action::Transfer | Action::Probe));
        Self { function, action, large, persistent, is_collective, is_exported, positions }
    }

    /// Past the end of any argument list if the function has no such parameter.
    #[inline(always)]
    pub fn position(&self, parameter: Param) -> usize {
        self.positions[parameter as usize].into()
    }

    #[inline(always)]
    pub fn has(&self, parameter: Param) -> bool {
        self.positions[parameter as usize] != ABSENT
    }
}
