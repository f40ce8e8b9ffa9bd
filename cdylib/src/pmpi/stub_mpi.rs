//! Serial solvers ship a few MPI functions that do nothing. Loaded privately, as by Python, such a stub MPI gets only
//! its own library's calls, even beside a real MPI. Preloading catches those calls too, and must hand them back.

use std::ffi::CStr;

use perfmpi_runtime::loader::{LibraryHandle, describe, next_symbol, objects};

use super::library::{self, MARKER_SYMBOL};

/// The function that the code at `site` would have reached without perfmpi, if that is a private stub MPI's.
#[cold]
pub fn of_caller(entry: usize, site: u64) -> Option<usize> {
    let name = library::symbol_name(entry);
    if next_symbol(&name).is_some() {
        return None;
    }
    // SAFETY: the file's name is a C string, and the caller is loaded while it calls.
    within(&LibraryHandle::new(unsafe { CStr::from_ptr(describe(site as usize)?.dli_fname) })?, &name)
}

/// For a call that no real MPI can take, and whose caller a tail call may have hidden.
#[cold]
pub fn any(entry: usize) -> Option<usize> {
    let name = library::symbol_name(entry);
    objects().iter().find_map(|object| within(&LibraryHandle::new(&object.name)?, &name))
}

fn within(library: &LibraryHandle, name: &CStr) -> Option<usize> {
    let base_of = |address| Some(describe(address)?.dli_fbase);
    let is_ours = |address| base_of(address) == base_of(within as *const () as usize);
    library.symbol(name).filter(|&address| !is_ours(address) && library.symbol(MARKER_SYMBOL).is_none())
}
