//! Reads statuses and error codes.

use std::ffi::{CStr, c_int};
use std::mem::transmute;

use super::{Abi, Family};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: c_int,
    pub bytes: u64,
    /// No `bool`, which `Option` would test: for a request on a file it is undefined.
    pub cancelled: c_int,
}

type GetCount = unsafe extern "C" fn(usize, u64, &mut i64) -> c_int;
type TestCancelled = unsafe extern "C" fn(usize, &mut c_int) -> c_int;
type ErrorClass = unsafe extern "C" fn(c_int, &mut c_int) -> c_int;

pub struct Queries {
    get_count: GetCount,
    test_cancelled: TestCancelled,
    error_class: ErrorClass,
}

impl Queries {
    pub fn bind(address_of: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        // SAFETY: the signatures are the standard's.
        Some(unsafe {
            Self {
                get_count: transmute::<usize, GetCount>(address_of(c"PMPI_Get_count_c")?),
                test_cancelled: transmute::<usize, TestCancelled>(address_of(c"PMPI_Test_cancelled")?),
                error_class: transmute::<usize, ErrorClass>(address_of(c"PMPI_Error_class")?),
            }
        })
    }
}

impl Abi {
    /// MPICH keeps an error's class in its low bits; Open MPI returns the class itself.
    pub fn error_class(&self, code: c_int) -> c_int {
        let mut class = if self.family == Family::Mpich { code & 0x7F } else { code };
        if let Some(queries) = &self.queries {
            // SAFETY: a call that is allowed at any time, with a pointer to a live local.
            unsafe { (queries.error_class)(code, &mut class) };
        }
        class
    }

    /// # Safety
    /// `array` holds more than `index` statuses.
    #[inline]
    pub unsafe fn status_error_at(&self, array: usize, index: usize) -> c_int {
        let field = if self.family == Family::Mpich { 4 } else { 2 };
        // SAFETY: the caller's promise.
        unsafe { ((array + index * self.status_size) as *const c_int).add(field).read_unaligned() }
    }

    /// # Safety
    /// `array` holds more than `index` statuses, and MPI is running.
    #[inline]
    pub unsafe fn status_at(&self, array: usize, index: usize) -> Status {
        let address = array + index * self.status_size;
        // SAFETY: the caller's promise. Every layout begins with five ints.
        let ints = unsafe { (address as *const [i32; 5]).read_unaligned() };
        match (&self.queries, self.family, ints) {
            (Some(queries), _, [source, tag, error, ..]) => {
                let mut bytes = 0;
                let mut cancelled = 0;
                // SAFETY: the caller's promise. Both calls only decode the status.
                unsafe {
                    (queries.get_count)(address, self.byte, &mut bytes);
                    (queries.test_cancelled)(address, &mut cancelled);
                }
                Status { source, tag, error, bytes: bytes.max(0) as u64, cancelled }
            }
            (None, Family::Mpich, [low, high, source, tag, error]) => {
                let bytes = u64::from(high as u32 >> 1) << 32 | u64::from(low as u32);
                Status { source, tag, error, bytes, cancelled: high & 1 }
            }
            (None, _, [source, tag, error, cancelled, _]) => {
                // SAFETY: the caller's promise. In Open MPI the size follows four ints.
                let bytes = unsafe { ((address + 16) as *const u64).read_unaligned() };
                Status { source, tag, error, bytes, cancelled }
            }
        }
    }
}
