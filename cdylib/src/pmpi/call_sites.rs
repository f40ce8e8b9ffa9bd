//! Finds who makes a call that has been sampled, past MPI's own Fortran and C++ bindings.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use once_cell::race::OnceBox;
use perfmpi_mpi::spec::Param;
use perfmpi_recorder::{Caller, Thread};
use perfmpi_runtime::loader::{self, Object};

use super::arguments::Arguments;

const BINDINGS: [&str; 5] = ["libmpi_", "libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx"];

/// Our own frames and a binding's are fewer.
const MAX_FRAMES: u32 = 24;

static BINDING_CODE: OnceBox<Vec<Range<u64>>> = OnceBox::new();

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

pub fn find_bindings() {
    let is_binding = |object: &&Object| {
        let path = object.name.to_string_lossy();
        BINDINGS.iter().any(|start| path.rsplit('/').next().is_some_and(|name| name.starts_with(start)))
    };
    let code = |object: &Object| {
        let base = object.base as u64;
        // SAFETY: the headers stay mapped while the object is loaded, and MPI's bindings stay while it starts.
        let headers = unsafe { &*object.headers };
        let code = headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0);
        code.map(move |header| base + header.p_vaddr..base + header.p_vaddr + header.p_memsz)
    };
    BINDING_CODE.get_or_init(|| Box::new(loader::objects().iter().filter(is_binding).flat_map(code).collect()));
}

fn is_in_binding(address: u64) -> bool {
    BINDING_CODE.get().is_some_and(|code| code.iter().any(|range| range.contains(&address)))
}

/// Reads the arguments in line: handing them on would keep those of every call out of registers.
#[inline(always)]
pub fn sample_call_site(thread: &mut Thread, arguments: Arguments, site: u64, peer: Option<u32>) {
    let caller = Caller {
        function: arguments.spec.function,
        site,
        past_binding: None,
        peer,
        tag: arguments.int(Param::Stag).or(arguments.int(Param::Rtag)).filter(|&tag| tag >= 0),
        count: arguments.count(Param::Scount).or(arguments.count(Param::Rcount)),
    };
    thread.cold_path(move |thread| sample_past_binding(thread, caller));
}

#[cold]
#[inline(never)]
fn sample_past_binding(thread: &mut Thread, caller: Caller) {
    thread.sample_call_site(Caller { past_binding: is_in_binding(caller.site).then(past_binding).flatten(), ..caller });
}

/// Stops at the program's first frame, so only this library's and MPI's own unwinding tables are relied on.
fn past_binding() -> Option<u64> {
    #[derive(Default)]
    struct Walk {
        frames: u32,
        was_in_binding: bool,
        found: Option<u64>,
    }
    unsafe extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the pointer given below.
        let (address, walk) = unsafe { (_Unwind_GetIP(frame) as u64, &mut *walk.cast::<Walk>()) };
        let was_in_binding = std::mem::replace(&mut walk.was_in_binding, is_in_binding(address));
        walk.found = (was_in_binding && !walk.was_in_binding).then_some(address);
        walk.frames += 1;
        c_int::from(walk.found.is_some() || walk.frames == MAX_FRAMES)
    }
    let mut walk = Walk::default();
    // SAFETY: `walk` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.found
}
