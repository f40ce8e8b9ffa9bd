//! The only code that touches the process's environment. Clippy forbids it elsewhere.
//!
//! `setenv` frees the array that `getenv` walks, and programs and `MPI_Init` call it at any time. So one of the program's
//! own threads takes a copy, and everything else reads that.
#![allow(clippy::disallowed_methods)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::got::{self, Replacement};
use crate::{loader, threads};

type Snapshot = BTreeMap<OsString, CString>;

/// Never freed, since other threads may be reading an older one.
static SNAPSHOT: AtomicPtr<Snapshot> = AtomicPtr::new(std::ptr::null_mut());

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Takes a new copy. Call it only on the program's own thread, where the program expects its environment to be read.
pub fn capture() {
    let mut snapshot = Snapshot::new();
    for (name, value) in std::env::vars_os() {
        // Of two with one name, `getenv` finds the first.
        snapshot.entry(name).or_insert(CString::new(value.into_vec()).unwrap_or_default());
    }
    SNAPSHOT.store(Box::into_raw(Box::new(snapshot)), Ordering::Release);
}

fn snapshot() -> &'static Snapshot {
    // The library has captured it on loading. Our own commands do so here.
    if SNAPSHOT.load(Ordering::Acquire).is_null() {
        capture();
    }
    // SAFETY: the pointer is from a box that is never freed.
    unsafe { &*SNAPSHOT.load(Ordering::Acquire) }
}

pub fn get(name: &str) -> Option<&'static OsStr> {
    snapshot().get(OsStr::new(name)).map(|value| OsStr::from_bytes(value.as_bytes()))
}

/// `None` also where it is empty, or no text.
pub fn text(name: &str) -> Option<&'static str> {
    get(name)?.to_str().filter(|value| !value.is_empty())
}

pub fn number(name: &str) -> Option<u32> {
    text(name)?.trim().parse().ok()
}

pub fn all() -> impl Iterator<Item = (&'static OsStr, &'static OsStr)> {
    snapshot().iter().map(|(name, value)| (name.as_os_str(), OsStr::from_bytes(value.as_bytes())))
}

/// Sets variables, on the program's own thread.
///
/// Unlike `setenv`, it leaves the old array as it is, so another thread may be inside `getenv` meanwhile.
pub fn set(variables: &[(impl AsRef<OsStr>, OsString)]) {
    if variables.is_empty() {
        return;
    }
    let wanted: BTreeMap<&[u8], &[u8]> =
        variables.iter().map(|(name, value)| (name.as_ref().as_bytes(), value.as_bytes())).collect();
    let mut entries = current_entries();
    entries.retain(|&entry| {
        // SAFETY: each entry of the environment is a C string.
        let entry = unsafe { CStr::from_ptr(entry) }.to_bytes();
        entry.split(|&byte| byte == b'=').next().is_none_or(|name| !wanted.contains_key(name))
    });
    let added = wanted.iter().filter_map(|(name, value)| CString::new([name, &b"="[..], value].concat()).ok());
    entries.extend(added.map(CString::into_raw));
    entries.push(std::ptr::null_mut());
    // SAFETY: the new array and its strings are never freed, and the C library copies an array that is not its own.
    unsafe { AtomicPtr::from_ptr(&raw mut environ) }.store(entries.leak().as_mut_ptr(), Ordering::Release);
    capture();
}

fn current_entries() -> Vec<*mut c_char> {
    // SAFETY: `environ` is null, or an array that ends with a null pointer.
    unsafe {
        let array = environ;
        if array.is_null() {
            return Vec::new();
        }
        (0..).map(|at| *array.add(at)).take_while(|entry| !entry.is_null()).collect()
    }
}

/// Loads a library that our threads are about to call, and has its `getenv` give them the copy.
pub fn load_with_own_environment(library: &CStr) {
    // SAFETY: the name is a C string. The library is never unloaded.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) };
    let Some(base) = loader::base_of(handle) else { return };
    let replacement =
        Replacement { real: libc::getenv as *const () as usize, stub: snapshot_getenv as *const () as usize };
    let replacements = got::Replacements::from([(b"getenv".to_vec(), replacement)]);
    for object in loader::objects().iter().filter(|object| object.base == base) {
        // SAFETY: the object stays loaded, and the stub has the signature of `getenv`.
        unsafe { got::replace_all(object, &replacements) };
    }
}

/// The program may use the same library, and its threads see the real environment.
unsafe extern "C" fn snapshot_getenv(name: *const c_char) -> *mut c_char {
    if !threads::is_ours() {
        // SAFETY: the caller's own call, passed on.
        return unsafe { libc::getenv(name) };
    }
    // SAFETY: `getenv` takes a C string.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes());
    snapshot().get(name).map_or(std::ptr::null_mut(), |value| value.as_ptr().cast_mut())
}
