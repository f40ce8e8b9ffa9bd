//! The OTF2 library, which is loaded only when it is needed. The signatures are those of version 3.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, OsString, c_char, c_void};
use std::io;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};

const SETTING: &str = "PERFMPI_OTF2_LIBRARY";
const NAMES: [&str; 5] =
    ["libopen-trace-format2.so.10", "libotf2.so.10", "libotf2.so.11", "libotf2.so", "libopen-trace-format2.so"];

/// Came with version 3, in which several of the others gained arguments.
const SIGN_OF_VERSION_3: &[u8] = b"OTF2_GlobalDefWriter_WriteInterComm";

/// An archive or a writer. Only the library makes one, and it is not used after it is closed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

impl Handle {
    pub const NONE: Self = Self(std::ptr::null_mut());
}

#[repr(C)]
pub struct FlushCallbacks {
    before: extern "C" fn(*mut c_void, u8, u64, *mut c_void, bool) -> u8,
    after: usize,
}

extern "C" fn flush(_: *mut c_void, _: u8, _: u64, _: *mut c_void, _: bool) -> u8 {
    1
}

pub static ALWAYS_FLUSH: FlushCallbacks = FlushCallbacks { before: flush, after: 0 };

type Describe = unsafe extern "C" fn(i32) -> *const c_char;
type GiveUp = fn(anyhow::Error) -> !;

/// Takes the user's data, the file, line and function of the error, its code, and a format with its arguments.
type ErrorCallback =
    extern "C" fn(*mut c_void, *const c_char, u64, *const c_char, i32, *const c_char, *mut c_void) -> i32;

static ON_ERROR: Mutex<Option<(GiveUp, Describe)>> = Mutex::new(None);

/// It must not return from an error: after a failed write, OTF2 3.0 crashes while it closes the file.
extern "C" fn on_error(
    _: *mut c_void,
    _: *const c_char,
    _: u64,
    _: *const c_char,
    code: i32,
    _: *const c_char,
    _: *mut c_void,
) -> i32 {
    let system_error = io::Error::last_os_error();
    let handler = *ON_ERROR.lock().unwrap_or_else(PoisonError::into_inner);
    // Warnings have negative codes.
    let Some((give_up, describe)) = handler.filter(|_| code > 0) else { return code };
    let cause = match system_error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => system_error.into(),
        // SAFETY: the library has a static description for every code.
        _ => anyhow!("{}", unsafe { CStr::from_ptr(describe(code)) }.to_string_lossy()),
    };
    give_up(cause.context("cannot write the OTF2 archive"))
}

trait Outcome: Sized {
    fn checked(self, library: &Library) -> Result<Self>;
}

impl Outcome for Handle {
    fn checked(self, _: &Library) -> Result<Self> {
        if self.0.is_null() { Err(anyhow!("it gave nothing")) } else { Ok(self) }
    }
}

impl Outcome for i32 {
    fn checked(self, library: &Library) -> Result<Self> {
        // SAFETY: the library has a static description for every code.
        ensure!(self == 0, "{}", unsafe { CStr::from_ptr((library.describe)(self)) }.to_string_lossy());
        Ok(self)
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        pub struct Library {
            $($name: unsafe extern "C" fn($($kind),*) -> $result,)*
            describe: Describe,
            register: unsafe extern "C" fn(ErrorCallback, *mut c_void) -> *const c_void,
            _loaded: libloading::Library,
        }

        impl Library {
            fn bind(loaded: libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of OTF2's headers, and the library stays loaded as long as they are kept.
                unsafe {
                    loaded.get::<*const c_void>(SIGN_OF_VERSION_3)?;
                    let describe = *loaded.get(b"OTF2_Error_GetDescription")?;
                    let register = *loaded.get(b"OTF2_Error_RegisterCallback")?;
                    Ok(Self { $($name: *loaded.get(concat!("OTF2_", stringify!($name)).as_bytes())?,)* describe, register, _loaded: loaded })
                }
            }

            $(pub fn $name(&self, $($argument: $kind),*) -> Result<$result> {
                // SAFETY: this module's parent passes only open handles, and pointers to as much as the call reads.
                unsafe { (self.$name)($($argument),*) }.checked(self).context(concat!("OTF2_", stringify!($name), " failed"))
            })*
        }
    };
}

functions! {
    Archive_Open(folder: *const c_char, name: *const c_char, mode: u8, event_chunk: u64, definition_chunk: u64, substrate: u8, compression: u8) -> Handle;
    Archive_SetFlushCallbacks(archive: Handle, callbacks: &'static FlushCallbacks, data: Handle) -> i32;
    Archive_SetSerialCollectiveCallbacks(archive: Handle) -> i32;
    Archive_SetCreator(archive: Handle, creator: *const c_char) -> i32;
    Archive_OpenEvtFiles(archive: Handle) -> i32;
    Archive_GetEvtWriter(archive: Handle, location: u64) -> Handle;
    Archive_CloseEvtWriter(archive: Handle, writer: Handle) -> i32;
    Archive_CloseEvtFiles(archive: Handle) -> i32;
    Archive_OpenDefFiles(archive: Handle) -> i32;
    Archive_GetDefWriter(archive: Handle, location: u64) -> Handle;
    Archive_CloseDefWriter(archive: Handle, writer: Handle) -> i32;
    Archive_CloseDefFiles(archive: Handle) -> i32;
    Archive_GetGlobalDefWriter(archive: Handle) -> Handle;
    Archive_Close(archive: Handle) -> i32;
    EvtWriter_GetNumberOfEvents(writer: Handle, count: &mut u64) -> i32;
    EvtWriter_Enter(writer: Handle, attributes: Handle, time: u64, region: u32) -> i32;
    EvtWriter_Leave(writer: Handle, attributes: Handle, time: u64, region: u32) -> i32;
    EvtWriter_MpiSend(writer: Handle, attributes: Handle, time: u64, peer: u32, communicator: u32, tag: u32, bytes: u64) -> i32;
    EvtWriter_MpiRecv(writer: Handle, attributes: Handle, time: u64, peer: u32, communicator: u32, tag: u32, bytes: u64) -> i32;
    EvtWriter_MpiCollectiveBegin(writer: Handle, attributes: Handle, time: u64) -> i32;
    EvtWriter_MpiCollectiveEnd(writer: Handle, attributes: Handle, time: u64, operation: u8, communicator: u32, root: u32, sent: u64, received: u64) -> i32;
    EvtWriter_Metric(writer: Handle, attributes: Handle, time: u64, metric: u32, count: u8, kinds: &u8, values: &f64) -> i32;
    GlobalDefWriter_WriteClockProperties(writer: Handle, ticks_a_second: u64, offset: u64, length: u64, unix_ns: u64) -> i32;
    GlobalDefWriter_WriteString(writer: Handle, id: u32, text: *const c_char) -> i32;
    GlobalDefWriter_WriteRegion(writer: Handle, id: u32, name: u32, canonical: u32, description: u32, role: u8, paradigm: u8, flags: u32, file: u32, first_line: u32, last_line: u32) -> i32;
    GlobalDefWriter_WriteSystemTreeNode(writer: Handle, id: u32, name: u32, class: u32, parent: u32) -> i32;
    GlobalDefWriter_WriteLocationGroup(writer: Handle, id: u32, name: u32, kind: u8, node: u32, creator: u32) -> i32;
    GlobalDefWriter_WriteLocation(writer: Handle, id: u64, name: u32, kind: u8, events: u64, group: u32) -> i32;
    GlobalDefWriter_WriteGroup(writer: Handle, id: u32, name: u32, kind: u8, paradigm: u8, flags: u32, count: u32, members: *const u64) -> i32;
    GlobalDefWriter_WriteComm(writer: Handle, id: u32, name: u32, group: u32, parent: u32, flags: u32) -> i32;
    GlobalDefWriter_WriteMetricMember(writer: Handle, id: u32, name: u32, description: u32, kind: u8, mode: u8, value_kind: u8, base: u8, exponent: i64, unit: u32) -> i32;
    GlobalDefWriter_WriteMetricClass(writer: Handle, id: u32, count: u8, members: &u32, occurrence: u8, recorder: u8) -> i32;
}

impl Library {
    /// From now on, an error inside the library goes to `give_up`.
    pub fn on_error(&self, give_up: GiveUp) {
        *ON_ERROR.lock().unwrap_or_else(PoisonError::into_inner) = Some((give_up, self.describe));
        // SAFETY: the callback has the type of OTF2's header, and takes no data.
        unsafe { (self.register)(on_error, std::ptr::null_mut()) };
    }

    pub fn load() -> Result<Self> {
        let chosen = std::env::var_os(SETTING).filter(|path| !path.is_empty());
        let names: Vec<OsString> = chosen.clone().map_or(NAMES.map(OsString::from).into(), |path| vec![path]);
        // SAFETY: OTF2 runs nothing when it is loaded, and another library is the user's own choice.
        let loaded = names.iter().find_map(|name| unsafe { libloading::Library::new(name) }.ok());
        let remedy = format!(
            "install the package libopen-trace-format2-10 (Debian, Ubuntu) or otf2 (elsewhere), or set {SETTING} to its file"
        );
        let which = chosen.map_or("the OTF2 library".into(), |path| format!("the OTF2 library at {path:?}"));
        let loaded = loaded.with_context(|| format!("cannot load {which}; {remedy}"))?;
        Self::bind(loaded).map_err(|_| anyhow!("{which} is not OTF2 3.0 or later; {remedy}"))
    }
}
