//! What perfmpi knows of MPI itself: its functions, and its three ABIs.

pub mod abi;
pub mod functions;
pub mod spec;

/// `MPI_SUCCESS`, in every ABI.
pub const SUCCESS: std::ffi::c_int = 0;
