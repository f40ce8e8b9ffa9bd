//! Reads a call's arguments by their meaning.
//!
//! The pointers are the program's. Before the call, only those that MPI is about to read are followed, and never a
//! null one; after it, only those that MPI has used with success. Nothing is read that MPI ignores.

use std::cell::Cell;
use std::ffi::c_int;

use perfmpi_format::detail::{ANY_TAG, peer};
use perfmpi_mpi::abi::{Abi, Status};
use perfmpi_mpi::spec::{Param, Spec};
use perfmpi_recorder::{Arrival, Call, Route};

use super::library::Mpi;
use super::table::{ANY, SPECS};

// Windows and files share the table of communicators, under keys that no communicator's handle has.
const WINDOW_KEY: u64 = 1 << 63;
const FILE_KEY: u64 = 1 << 62;

#[inline(always)]
pub fn arrival(Status { source, tag, bytes, .. }: Status) -> Arrival {
    Arrival { source, tag, bytes }
}

/// Passed by value, so that the compiler can see through it to a constant `spec`.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub spec: &'static Spec,
    pub mpi: &'static Mpi,
    words: &'a [Cell<usize>],
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `words` are the arguments of a call to the function of `spec`, and are read as this module's heading says.
    #[inline(always)]
    pub unsafe fn new(spec: &'static Spec, mpi: &'static Mpi, words: &'a [Cell<usize>]) -> Self {
        Self { spec, mpi, words }
    }

    /// The same, with a spec that the compiler can see is `SPEC`, unless that is `ANY`.
    #[inline(always)]
    pub fn known<const SPEC: usize>(self) -> Self {
        const { &if SPEC == ANY { None } else { Some(SPECS[SPEC]) } }
            .as_ref()
            .map_or(self, |spec| Self { spec, ..self })
    }

    #[inline(always)]
    pub fn abi(self) -> &'static Abi {
        &self.mpi.abi
    }

    #[inline(always)]
    pub fn word(self, parameter: Param) -> Option<usize> {
        self.words.get(self.spec.position(parameter)).map(Cell::get)
    }

    #[inline(always)]
    fn pointer(self, parameter: Param) -> Option<usize> {
        self.word(parameter).filter(|&address| address != 0)
    }

    #[inline(always)]
    pub fn int(self, parameter: Param) -> Option<c_int> {
        self.word(parameter).map(|word| word as c_int)
    }

    #[inline(always)]
    pub fn handle(self, parameter: Param) -> Option<u64> {
        self.word(parameter).map(|word| self.abi().handle(word))
    }

    #[inline(always)]
    pub fn int_at(self, array: Param, index: usize) -> Option<c_int> {
        // SAFETY: see `new`.
        self.pointer(array).map(|array| unsafe { (array as *const c_int).add(index).read_unaligned() })
    }

    #[inline(always)]
    pub fn handle_at(self, array: Param, index: usize) -> Option<u64> {
        // SAFETY: see `new`.
        self.pointer(array).map(|array| unsafe { self.abi().handle_at(array, index) })
    }

    /// The key of the communicator, window or file that the call is made on.
    #[inline(always)]
    pub fn scope(self) -> Option<u64> {
        self.handle(Param::Comm).or_else(|| {
            let window = self.handle(Param::Win).map(|window| window | WINDOW_KEY);
            let file = self.word(Param::File).map(|file| file as u64 | FILE_KEY);
            window.or(file).or_else(|| self.scope_at(Param::WinAt, Param::FileAt))
        })
    }

    /// The key of the window or file whose handle one of the two parameters points to.
    #[inline(always)]
    pub fn scope_at(self, window: Param, file: Param) -> Option<u64> {
        // SAFETY: see `new`. A file's handle is a pointer in every ABI.
        let file = self.pointer(file).map(|file| unsafe { (file as *const u64).read_unaligned() } | FILE_KEY);
        file.or_else(|| Some(self.handle_at(window, 0)? | WINDOW_KEY))
    }

    /// The count of all partitions together.
    #[inline(always)]
    pub fn partitioned_count(self) -> Option<u64> {
        let each = (self.word(Param::PartitionCount)? as i64).max(0) as u64;
        Some(each.saturating_mul(self.int(Param::Partitions)?.max(0) as u64))
    }

    #[inline(always)]
    pub fn receive_tag(self) -> i32 {
        self.int(Param::Rtag).filter(|&tag| tag != self.abi().any_tag).unwrap_or(ANY_TAG)
    }

    #[inline(always)]
    pub fn count(self, parameter: Param) -> Option<u64> {
        self.word(parameter)
            .map(|word| if self.spec.large { word as i64 } else { (word as c_int).into() }.max(0) as u64)
    }

    #[inline(always)]
    pub fn count_at(self, array: Param, index: usize) -> Option<u64> {
        // SAFETY: see `new`.
        let large = |array: usize| unsafe { (array as *const i64).add(index).read_unaligned() };
        let count =
            if self.spec.large { self.pointer(array).map(large) } else { self.int_at(array, index).map(i64::from) };
        count.map(|count| count.max(0) as u64)
    }

    /// The parameter that takes the call's status or statuses, if the program has asked for none.
    #[inline(always)]
    pub fn ignored_status(self) -> Option<Param> {
        [Param::Status, Param::Statuses].into_iter().find(|&status| self.word(status) == Some(self.abi().status_ignore))
    }

    /// Statuses go to `room` instead of nowhere.
    #[inline(always)]
    pub fn redirect(self, status: Param, room: &mut [u64]) {
        self.words[self.spec.position(status)].set(room.as_mut_ptr() as usize);
    }

    #[inline(always)]
    pub fn status_at(self, index: usize) -> Option<Status> {
        let array = self.pointer(Param::Status).or(self.pointer(Param::Statuses));
        // SAFETY: see `new`.
        array
            .filter(|&array| array != self.abi().status_ignore)
            .map(|array| unsafe { self.abi().status_at(array, index) })
    }

    /// The world rank that a rank in the communicator stands for.
    #[inline(always)]
    pub fn peer(self, route: Route, rank: c_int) -> u32 {
        match rank {
            _ if rank == self.abi().proc_null => peer::NONE,
            _ if rank == self.abi().any_source => peer::ANY,
            _ => route.world_rank(rank),
        }
    }

    /// A count of 0 may come with any datatype, even an invalid one, so then the datatype is not looked at.
    #[inline(always)]
    pub fn bytes(self, call: &mut Call, count: Option<u64>, datatype: Option<u64>) -> u64 {
        let since = call.start();
        count.filter(|&count| count > 0).zip(datatype).map_or(0, |(count, datatype)| {
            count.saturating_mul(call.thread.datatype_size(datatype, since, move || self.ask_size(datatype)))
        })
    }

    /// For a datatype that MPI has just accepted.
    #[cold]
    pub fn ask_size(self, datatype: u64) -> u64 {
        let mut size = 0;
        // SAFETY: the handle is valid, as MPI has just used it.
        unsafe { (self.mpi.type_size)(datatype, &mut size) };
        size.max(0) as u64
    }

    /// The new request, unless it has no handle of its own.
    #[inline(always)]
    pub fn new_request(self) -> Option<u64> {
        let abi = self.abi();
        self.handle_at(Param::Request, 0)
            .filter(|&request| request != abi.request_null && !self.mpi.is_shared_request(request))
    }
}
