//! How the two families of MPI lay out handles, statuses and constants.

use std::ffi::{CStr, c_char, c_int};

use perfmpi_recorder::Arrival;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    OpenMpi,
    /// MPICH and those that keep its ABI.
    Mpich,
}

type RaiseRequestError = unsafe extern "C-unwind" fn(c_int, usize, *const c_char) -> c_int;

pub struct Abi {
    family: Family,
    pub comm_world: u64,
    pub comm_self: u64,
    pub comm_null: u64,
    pub request_null: u64,
    /// Open MPI's one handle for every request that is complete from the start.
    request_empty: u64,
    pub message_no_proc: u64,
    pub proc_null: i32,
    pub any_source: i32,
    pub root: i32,
    pub in_place: usize,
    /// For one status and for an array alike.
    pub status_ignore: usize,
    pub status_size: usize,
    pub topology_cart: c_int,
    pub topology_graph: c_int,
    pub err_truncate: c_int,
    pub err_in_status: c_int,
    /// Open MPI's own way to raise the error of a failed request: count, requests and the function's name.
    pub raise_request_error: Option<RaiseRequestError>,
}

pub struct Status {
    pub arrival: Arrival,
    pub cancelled: bool,
    pub error: c_int,
}

impl Abi {
    /// Open MPI's predefined handles are the addresses of its symbols.
    pub fn open_mpi(address_of: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        let handle = |name| address_of(name).map(|address| address as u64);
        Some(Self {
            family: Family::OpenMpi,
            comm_world: handle(c"ompi_mpi_comm_world")?,
            comm_self: handle(c"ompi_mpi_comm_self")?,
            comm_null: handle(c"ompi_mpi_comm_null")?,
            request_null: handle(c"ompi_request_null")?,
            request_empty: handle(c"ompi_request_empty").unwrap_or(0),
            message_no_proc: handle(c"ompi_message_no_proc")?,
            proc_null: -2,
            any_source: -1,
            root: -4,
            in_place: 1,
            status_ignore: 0,
            status_size: 24,
            topology_cart: 1,
            topology_graph: 2,
            err_truncate: 15,
            err_in_status: 18,
            // SAFETY: this is the function's signature in Open MPI.
            raise_request_error: address_of(c"ompi_errhandler_request_invoke")
                .map(|address| unsafe { std::mem::transmute::<usize, RaiseRequestError>(address) }),
        })
    }

    pub const MPICH: Self = Self {
        family: Family::Mpich,
        comm_world: 0x4400_0000,
        comm_self: 0x4400_0001,
        comm_null: 0x0400_0000,
        request_null: 0x2c00_0000,
        request_empty: 0,
        message_no_proc: 0x6c00_0000,
        proc_null: -1,
        any_source: -2,
        root: -3,
        in_place: usize::MAX,
        status_ignore: 1,
        status_size: 20,
        topology_cart: 2,
        topology_graph: 1,
        err_truncate: 14,
        err_in_status: 17,
        raise_request_error: None,
    };

    /// A handle that was passed in a register, whose upper half is undefined if the handle is an `int`.
    #[inline]
    pub fn handle(&self, word: usize) -> u64 {
        if self.family == Family::Mpich { (word as u32).into() } else { word as u64 }
    }

    /// # Safety
    /// `array` holds more than `index` handles.
    #[inline]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.family {
                Family::Mpich => (array as *const u32).add(index).read_unaligned().into(),
                Family::OpenMpi => (array as *const u64).add(index).read_unaligned(),
            }
        }
    }

    /// Whether many requests have this handle, because each was complete when it was made.
    #[inline]
    pub fn is_shared_request(&self, request: u64) -> bool {
        const BUILTIN: u64 = 1;
        if self.family == Family::Mpich { request >> 30 == BUILTIN } else { request == self.request_empty }
    }

    /// Whether an array of statuses has its error fields set also by a call that succeeds.
    pub fn always_sets_status_errors(&self) -> bool {
        self.family == Family::OpenMpi
    }

    /// MPICH 4.0 completes `MPI_Isendrecv` with whatever its request last held.
    pub fn fills_isendrecv_status(&self) -> bool {
        self.family != Family::Mpich
    }

    /// MPICH keeps an error's class in its low bits; Open MPI returns the class itself.
    pub fn error_class(&self, code: c_int) -> c_int {
        if self.family == Family::Mpich { code & 0x7F } else { code }
    }

    /// # Safety
    /// `array` holds more than `index` statuses.
    #[inline]
    pub unsafe fn status_at(&self, array: usize, index: usize) -> Status {
        let address = array + index * self.status_size;
        // SAFETY: the caller's promise. Both layouts begin with five ints.
        let ints = unsafe { (address as *const [i32; 5]).read_unaligned() };
        match (self.family, ints) {
            (Family::Mpich, [low, high, source, tag, error]) => {
                let bytes = u64::from(high as u32 >> 1) << 32 | u64::from(low as u32);
                Status { arrival: Arrival { source, tag, bytes }, cancelled: high & 1 == 1, error }
            }
            (Family::OpenMpi, [source, tag, error, cancelled, _]) => {
                // SAFETY: the caller's promise. The size follows four ints.
                let bytes = unsafe { ((address + 16) as *const u64).read_unaligned() };
                Status { arrival: Arrival { source, tag, bytes }, cancelled: cancelled != 0, error }
            }
        }
    }
}
