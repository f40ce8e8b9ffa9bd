//! The functions of `libperfmpi.so`, if it is in this process.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

type Named = unsafe extern "C" fn(*const c_char);

pub struct Library {
    pub begin_region: Named,
    pub end_region: Named,
    pub is_on: unsafe extern "C" fn() -> bool,
    pub step: unsafe extern "C" fn(),
    pub value: unsafe extern "C" fn(*const c_char, f64),
    pub attach: unsafe extern "C" fn(*const c_char) -> bool,
    pub flush: unsafe extern "C" fn(),
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

#[inline]
pub fn library() -> Option<&'static Library> {
    LIBRARY.get()
}

/// # Safety
/// `F` is the type of the function of that name.
unsafe fn function<F>(handle: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(handle, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

fn take_from(handle: *mut c_void) -> Option<&'static Library> {
    // SAFETY: `cdylib/src/annotations.rs` defines them so, and the library cannot be unloaded.
    let found = unsafe {
        Library {
            begin_region: function(handle, c"perfmpi_record_region_begin")?,
            end_region: function(handle, c"perfmpi_record_region_end_named")?,
            is_on: function(handle, c"perfmpi_record_is_on")?,
            step: function(handle, c"perfmpi_record_step")?,
            value: function(handle, c"perfmpi_record_value")?,
            attach: function(handle, c"perfmpi_record_attach")?,
            flush: function(handle, c"perfmpi_record_flush")?,
        }
    };
    Some(LIBRARY.get_or_init(|| found))
}

pub fn find_preloaded() {
    // SAFETY: only its presence is asked.
    let is_there = unsafe { function::<*mut c_void>(libc::RTLD_DEFAULT, c"perfmpi_record_step") }.is_some();
    if is_there && take_from(libc::RTLD_DEFAULT).is_none() {
        let line = b"perfmpi: the preloaded library is older than the Python package, whose annotations are left out\n";
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line);
    }
}

/// Privately, so that it does not come between the process and MPI. A preloaded one is taken first.
pub fn load(path: &CStr) -> Result<&'static Library, String> {
    library().map(Ok).unwrap_or_else(|| {
        // SAFETY: the path is a C string, and so is the message after a failure.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            if handle.is_null() {
                return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
            }
            take_from(handle).ok_or_else(|| format!("{path:?} is of another version of perfmpi"))
        }
    })
}
