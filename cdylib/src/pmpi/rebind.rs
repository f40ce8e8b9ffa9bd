//! Reaches the functions that only some MPIs have.
//!
//! Exporting them would make a program that probes for them, as mpi4py does, call what its MPI lacks. So they are
//! not exported: once the MPI is known, the addresses that the loader gave each caller are replaced with ours.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use libc::{Elf64_Phdr, Elf64_Sym};
use perfmpi_arch::ADDRESS_RELOCATIONS;

use super::library;
use super::loader::{self, Object, Pin};
use super::spec::Action;
use super::table::{SPECS, UNEXPORTED};

/// About a tenth of a second.
const TICKS_BETWEEN_CHECKS: u64 = 1 << 28;

static NEXT_CHECK: AtomicU64 = AtomicU64::new(u64::MAX);
static STATE: Mutex<Option<State>> = Mutex::new(None);

struct State {
    stubs: HashMap<Vec<u8>, usize>,
    /// The loader's counts of objects added and removed, at the last scan.
    loads: (u64, u64),
    scanned: HashSet<usize>,
}

/// A program that uses sessions may never call `MPI_Init`, so their start is bound as soon as the program is loaded.
///
/// # Safety
/// No other thread is loading or unloading libraries.
pub unsafe fn catch_sessions() {
    if loader::symbol(libc::RTLD_DEFAULT, c"PMPI_Session_init").is_some() {
        let opening = UNEXPORTED.iter().filter(|(entry, _)| matches!(SPECS[entry / 2].action, Action::OpenSession));
        let stubs = by_name(opening);
        for object in loader::objects() {
            // SAFETY: the caller's promise, and constructors run after all relocation.
            unsafe { rebind(&object, &stubs) };
        }
    }
}

fn by_name<'a>(stubs: impl Iterator<Item = &'a (usize, unsafe extern "C" fn())>) -> HashMap<Vec<u8>, usize> {
    stubs.map(|&(entry, stub)| (library::symbol_name(entry).into_bytes(), stub as usize)).collect()
}

pub fn start() {
    let stubs = by_name(UNEXPORTED.iter().filter(|&&(entry, _)| library::next(entry).is_some()));
    if let (false, Ok(mut state)) = (stubs.is_empty(), STATE.lock()) {
        *state = Some(State { stubs, loads: (0, 0), scanned: HashSet::new() });
        drop(state);
        check(0);
    }
}

/// Now and then, looks for libraries that have been loaded since the last time.
#[inline]
pub fn keep_up(now: u64) {
    if now >= NEXT_CHECK.load(Relaxed) {
        check(now);
    }
}

#[cold]
fn check(now: u64) {
    NEXT_CHECK.store(now + TICKS_BETWEEN_CHECKS, Relaxed);
    let Ok(mut state) = STATE.try_lock() else { return };
    let Some(state) = state.as_mut() else { return };
    let mut loads = state.loads;
    loader::visit_objects(|info| {
        loads = (info.dlpi_adds, info.dlpi_subs);
        false
    });
    if loads == state.loads {
        return;
    }
    if std::mem::replace(&mut state.loads, loads).1 != loads.1 {
        // A new library may lie where an unloaded one lay.
        state.scanned.clear();
    }
    let fresh = |objects: Vec<Object>| objects.into_iter().filter(|object| !state.scanned.contains(&object.base));
    let pins: HashMap<_, _> = fresh(loader::objects())
        .filter_map(|object| Some((Pin::new(&object.name)?, object.name)))
        .map(|(pin, name)| (name, pin))
        .collect();
    // Listed again, since until it was pinned an object could have been unloaded, or loaded elsewhere.
    for object in fresh(loader::objects()).filter(|object| pins.contains_key(&object.name)).collect::<Vec<_>>() {
        // SAFETY: the object is pinned.
        unsafe { rebind(&object, &state.stubs) };
        state.scanned.insert(object.base);
    }
}

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;

/// # Safety
/// The object is fully loaded and stays so.
unsafe fn rebind(object: &Object, stubs: &HashMap<Vec<u8>, usize>) -> Option<()> {
    // SAFETY: the caller's promise.
    let headers = unsafe { &*object.headers };
    let dynamic = extent(object, headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?);
    // SAFETY: the dynamic section is an array of (tag, value) pairs.
    let dynamic = unsafe { std::slice::from_raw_parts(dynamic.start as *const [u64; 2], dynamic.len() / 16) };
    let value = |tag| {
        dynamic.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1] as usize)
    };
    // The loader makes these absolute, unless the section is read-only.
    let address = |tag| value(tag).map(|value| if value < object.base { value + object.base } else { value });
    let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)?);

    for (table, size) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
        let Some((table, size)) = address(table).zip(value(size).filter(|&size| size > 0)) else { continue };
        // SAFETY: the dynamic section gives the table's place and size.
        let relocations =
            unsafe { std::slice::from_raw_parts(table as *const Relocation, size / size_of::<Relocation>()) };
        for relocation in
            relocations.iter().filter(|it| ADDRESS_RELOCATIONS.contains(&(it.info as u32)) && it.addend == 0)
        {
            // SAFETY: the loader has followed the same index and offset.
            let (symbol, name) = unsafe {
                let symbol = &*symbols.add((relocation.info >> 32) as usize);
                (symbol, (names + symbol.st_name as usize) as *const libc::c_char)
            };
            // SAFETY: `name` is a C string, so it has a first byte.
            let may_be_ours = symbol.st_shndx == 0 && matches!(unsafe { *name.cast::<u8>() }, b'M' | b'P');
            // SAFETY: as above.
            if let Some(&stub) = may_be_ours.then(|| stubs.get(unsafe { CStr::from_ptr(name) }.to_bytes())).flatten() {
                // SAFETY: the relocation says that the slot holds this function's address.
                unsafe { replace(object, headers, object.base + relocation.offset as usize, stub) };
            }
        }
    }
    Some(())
}

fn extent(object: &Object, header: &Elf64_Phdr) -> Range<usize> {
    let start = object.base + header.p_vaddr as usize;
    start..start + header.p_memsz as usize
}

/// # Safety
/// `slot` is a function pointer in `object`, and `stub` can stand for that function.
unsafe fn replace(object: &Object, headers: &[Elf64_Phdr], slot: usize, stub: usize) {
    // SAFETY: `sysconf` has no preconditions.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let page_of = |address: usize| address & !(page_size - 1);
    let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
    let in_data =
        of_type(libc::PT_LOAD).any(|header| header.p_flags & libc::PF_W != 0 && extent(object, header).contains(&slot));
    // The loader protects whole pages only, rounding both ends down.
    let mut protected = of_type(libc::PT_GNU_RELRO).map(|header| extent(object, header));
    let protected = protected.any(|range| (page_of(range.start)..page_of(range.end)).contains(&slot));
    if !in_data || !slot.is_multiple_of(align_of::<usize>()) {
        return;
    }
    let page = page_of(slot) as *mut c_void;
    // SAFETY: the slot is aligned and in mapped data, which is writable or is made so for this one store.
    unsafe {
        let slot = AtomicUsize::from_ptr(slot as *mut usize);
        // A weak reference that resolved to nothing must stay so.
        if slot.load(Relaxed) != 0
            && (!protected || libc::mprotect(page, page_size, libc::PROT_READ | libc::PROT_WRITE) == 0)
        {
            slot.store(stub, Relaxed);
            if protected {
                libc::mprotect(page, page_size, libc::PROT_READ);
            }
        }
    }
}
