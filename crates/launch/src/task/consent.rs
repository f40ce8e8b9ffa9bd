//! Lets a task's watcher read its stacks where Yama, as on Ubuntu, lets only a process's ancestors read it.

use std::ffi::OsString;

use once_cell::race::OnceBox;
use perfmpi_format::signature::process_signature;
use perfmpi_runtime::environment;

use crate::settings::Settings;

/// The id and signature of the watcher, or of its parent. A launcher may carry it to a host where that id is another's.
const READER_VARIABLE: &str = "PERFMPI_READER";

static READER: OnceBox<u32> = OnceBox::new();

/// For the process that has started the watcher. Returns what its descendants need in their environment.
pub fn give_to(reader: u32) -> Option<(&'static str, OsString)> {
    let signature = process_signature(reader).filter(|_| Settings::from_environment().stacks)?;
    give_for_good(reader);
    Some((READER_VARIABLE, format!("{reader} {signature}").into()))
}

/// For those descendants.
pub fn renew() {
    let inherited = environment::text(READER_VARIABLE).and_then(|value| value.split_once(' '));
    let Some((Ok(reader), signature)) = inherited.map(|(pid, signature)| (pid.parse(), signature)) else { return };
    if process_signature(reader).is_some_and(|now| now == signature) {
        give_for_good(reader);
    }
}

/// Consent outlasts `exec`, but a forked child has to give its own.
fn give_for_good(reader: u32) {
    extern "C" fn give() {
        if let Some(&reader) = READER.get() {
            // SAFETY: the request takes a number. Without Yama it fails, which the program must not find in `errno`.
            unsafe {
                let errno = *libc::__errno_location();
                libc::prctl(libc::PR_SET_PTRACER, libc::c_ulong::from(reader), 0, 0, 0);
                *libc::__errno_location() = errno;
            }
        }
    }
    READER.get_or_init(|| Box::new(reader));
    give();
    // SAFETY: the handler stays loaded, since the library cannot be unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(give)) };
}
