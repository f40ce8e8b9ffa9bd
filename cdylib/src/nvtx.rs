//! The tool's side of NVTX. Each library that uses NVTX has its own table of functions, and has us fill it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Mutex;

use perfmpi_recorder::{Domain, shortest_name};

use crate::annotations::{annotate_any_thread, bytes};
use crate::errno::preserve_errno;

const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const DOMAINS: c_int = 5;

/// What a push or pop returns when the tool keeps no depth, as it does without a tool.
const NO_DEPTH: c_int = -2;

const MAX_TEXTS: usize = 4096;
const MAX_WIDE_TEXT: usize = 256;

/// A domain or a registered string. Null is the default domain, or the empty string.
type Handle = Option<&'static Domain>;

#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(c_int, *mut *const *mut *const (), *mut c_uint) -> c_int,
}

#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: c_int,
    message: *const c_void,
}

/// How a function is given its name. The numbers of the first three are those of `message_type`.
const NARROW: c_int = 1;
const WIDE: c_int = 2;
const REGISTERED: c_int = 3;
const IN_ATTRIBUTES: c_int = 4;

/// # Safety
/// `message` is null, or of the kind that `form` names.
unsafe fn name<'a>(form: c_int, message: *const c_void) -> Cow<'a, [u8]> {
    // SAFETY: the caller's promise.
    unsafe {
        match form {
            _ if message.is_null() => Cow::default(),
            NARROW => bytes(message.cast()).into(),
            WIDE => {
                let units = (0..MAX_WIDE_TEXT).map(|at| *message.cast::<u32>().add(at)).take_while(|&unit| unit != 0);
                units.map(|unit| char::from_u32(unit).unwrap_or('\u{fffd}')).collect::<String>().into_bytes().into()
            }
            REGISTERED => Cow::Borrowed(*message.cast::<Domain>()),
            IN_ATTRIBUTES if usize::from(*message.cast::<u16>().add(1)) >= size_of::<Attributes>() => {
                let attributes = &*message.cast::<Attributes>();
                if attributes.message_type == IN_ATTRIBUTES {
                    Cow::default()
                } else {
                    name(attributes.message_type, attributes.message)
                }
            }
            _ => Cow::default(),
        }
    }
}

fn domain(handle: Handle) -> Domain {
    handle.copied().unwrap_or_default()
}

unsafe extern "C" fn push_in<const FORM: c_int>(handle: Handle, message: *const c_void) -> c_int {
    // SAFETY: NVTX passes what the function's slot says, as in all of these.
    annotate_any_thread(|thread| thread.push_range(domain(handle), &unsafe { name(FORM, message) }));
    NO_DEPTH
}

extern "C" fn pop_in(handle: Handle) -> c_int {
    annotate_any_thread(|thread| thread.pop_range(domain(handle)));
    NO_DEPTH
}

unsafe extern "C" fn mark_in<const FORM: c_int>(handle: Handle, message: *const c_void) {
    // SAFETY: as above.
    annotate_any_thread(|thread| thread.mark_range(domain(handle), &unsafe { name(FORM, message) }));
}

unsafe extern "C" fn start_in<const FORM: c_int>(handle: Handle, message: *const c_void) -> u64 {
    // SAFETY: as above.
    annotate_any_thread(|thread| thread.start_range(domain(handle), &unsafe { name(FORM, message) })).unwrap_or(0)
}

extern "C" fn end_in(_: Handle, range: u64) {
    annotate_any_thread(|thread| thread.end_range(range));
}

unsafe extern "C" fn push<const FORM: c_int>(message: *const c_void) -> c_int {
    // SAFETY: as above.
    unsafe { push_in::<FORM>(None, message) }
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

unsafe extern "C" fn mark<const FORM: c_int>(message: *const c_void) {
    // SAFETY: as above.
    unsafe { mark_in::<FORM>(None, message) }
}

unsafe extern "C" fn start<const FORM: c_int>(message: *const c_void) -> u64 {
    // SAFETY: as above.
    unsafe { start_in::<FORM>(None, message) }
}

extern "C" fn end(range: u64) {
    end_in(None, range);
}

/// Handles are made before recording starts too, and are never freed. The same text gets the same one.
fn handle_of(text: &[u8]) -> Handle {
    static HANDLES: Mutex<BTreeMap<Domain, &'static Domain>> = Mutex::new(BTreeMap::new());
    // After a fork, the lock's holder may be gone for good.
    let mut handles = (0..1000).find_map(|_| HANDLES.try_lock().map_err(|_| std::thread::yield_now()).ok())?;
    if !handles.contains_key(text) && !text.is_empty() && handles.len() < MAX_TEXTS {
        let text: Domain = text.to_vec().leak();
        handles.insert(text, Box::leak(Box::new(text)));
    }
    handles.get(text).copied()
}

unsafe extern "C" fn create_domain<const FORM: c_int>(text: *const c_void) -> Handle {
    // SAFETY: as above.
    preserve_errno(|| handle_of(shortest_name(&unsafe { name(FORM, text) })))?
}

unsafe extern "C" fn register<const FORM: c_int>(_: Handle, text: *const c_void) -> Handle {
    // SAFETY: as above.
    unsafe { create_domain::<FORM>(text) }
}

/// Slots that are left alone do nothing.
///
/// # Safety
/// `export` is NVTX's own function.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(export: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    let slots: [(c_int, usize, *const ()); 20] = [
        (CORE, 1, mark::<IN_ATTRIBUTES> as _),
        (CORE, 2, mark::<NARROW> as _),
        (CORE, 3, mark::<WIDE> as _),
        (CORE, 4, start::<IN_ATTRIBUTES> as _),
        (CORE, 5, start::<NARROW> as _),
        (CORE, 6, start::<WIDE> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<IN_ATTRIBUTES> as _),
        (CORE, 9, push::<NARROW> as _),
        (CORE, 10, push::<WIDE> as _),
        (CORE, 11, pop as _),
        (DOMAINS, 1, mark_in::<IN_ATTRIBUTES> as _),
        (DOMAINS, 2, start_in::<IN_ATTRIBUTES> as _),
        (DOMAINS, 3, end_in as _),
        (DOMAINS, 4, push_in::<IN_ATTRIBUTES> as _),
        (DOMAINS, 5, pop_in as _),
        (DOMAINS, 10, register::<NARROW> as _),
        (DOMAINS, 11, register::<WIDE> as _),
        (DOMAINS, 12, create_domain::<NARROW> as _),
        (DOMAINS, 13, create_domain::<WIDE> as _),
    ];
    // SAFETY: the caller's promise. A table holds the addresses of so many slots.
    unsafe {
        let Some(callbacks) = export(CALLBACKS).as_ref().filter(|it| it.size >= size_of::<Callbacks>()) else {
            return 0;
        };
        for (module, slot, function) in slots {
            let mut table = std::ptr::null();
            let mut count = 0;
            if (callbacks.table_of)(module, &mut table, &mut count) != 0
                && slot < count as usize
                && let Some(slot) = (*table.add(slot)).as_mut()
            {
                *slot = function;
            }
        }
    }
    1
}
