//! Tells a library's family by its symbols, since vendors and wheels rename the file.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;

use super::Abi;

/// The libraries that have promised to keep MPICH's ABI. Cray's and ParaStation's name MPICH too.
const MPICH_NAMES: [&str; 3] = ["MPICH", "MVAPICH", "Intel(R) MPI"];

pub struct Identity {
    /// What the library calls itself, in one line.
    pub name: String,
    /// `None` for an MPI that perfmpi does not know.
    pub abi: Option<Abi>,
}

/// Makes only calls that are allowed before `MPI_Init`.
///
/// # Safety
/// `address_of` looks up the symbols of one MPI library, which stays loaded for good.
pub unsafe fn identify(address_of: impl Fn(&CStr) -> Option<usize>) -> Identity {
    // SAFETY: the caller's promise, and each address is that of the function that the callee expects.
    let (version, standard_abi) = unsafe {
        let version = address_of(c"PMPI_Get_library_version").and_then(|function| library_version(function));
        (version.unwrap_or_default(), address_of(c"PMPI_Abi_get_version").map(|function| abi_version(function)))
    };
    // A layer that translates between ABIs passes on the name of the MPI below it, but not this symbol.
    let is_mpich = MPICH_NAMES.iter().any(|name| version.contains(name)) && address_of(c"MPIR_Dup_fn").is_some();
    let abi = match standard_abi {
        Some(1) => Abi::standard(&address_of),
        Some(2..) => None,
        _ => Abi::open_mpi(&address_of).or(is_mpich.then_some(Abi::MPICH)),
    };
    let words: Vec<&str> = version.split(['\n', ',']).next().unwrap_or_default().split_whitespace().collect();
    let name = if words.is_empty() { "no name".into() } else { words.join(" ").replace(" Version:", "") };
    Identity { name, abi }
}

/// # Safety
/// `function` is `MPI_Get_library_version`.
unsafe fn library_version(function: usize) -> Option<String> {
    const MAX_IN_ANY_MPI: usize = 8192;
    let mut text = vec![0u8; 2 * MAX_IN_ANY_MPI];
    // SAFETY: the standard's signature, and a buffer larger than any MPI asks for.
    unsafe {
        transmute::<usize, unsafe extern "C" fn(*mut c_char, &mut c_int) -> c_int>(function)(
            text.as_mut_ptr().cast(),
            &mut 0,
        )
    };
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
}

/// Negative for a library that has an ABI of its own.
///
/// # Safety
/// `function` is `MPI_Abi_get_version`.
unsafe fn abi_version(function: usize) -> c_int {
    let mut major = 0;
    // SAFETY: the standard's signature.
    unsafe { transmute::<usize, unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int>(function)(&mut major, &mut 0) };
    major
}
