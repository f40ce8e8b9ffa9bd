//! The library's own memory, apart from the program's.
//!
//! `malloc` tunes itself by what it is asked for, so sharing it would change how fast the program runs. And Rust ends the
//! process when an allocation fails, so none may: it ends the recording, and is served from a reserve.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use dlmalloc::Dlmalloc;

use crate::status::note_out_of_memory;
use crate::threads::{self, lock};

/// From this size on, a block is a mapping of its own, so its pages cost nothing until they are used.
const MIN_MAPPED_BYTES: usize = 128 << 10;
const MAX_MAPPED_ALIGNMENT: usize = 4096;

/// Several times what the work that is under way at a failure can need. Until then it is only address space.
/// A block whose size the program chooses is asked for with [`reserve`].
const RESERVE_BYTES: usize = 8 << 20;

static HEAP: Mutex<Dlmalloc<Pages>> = Mutex::new(Dlmalloc::new_with_allocator(Pages));
static RESERVE: Reserve = Reserve { bytes: UnsafeCell::new([0; RESERVE_BYTES]), used: AtomicUsize::new(0) };

/// The global allocator of `libperfmpi.so`.
pub struct Allocator;

// SAFETY: each block comes from one of three sources, and its address and layout tell which.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match is_mapped(layout) {
            true => map(layout.size()),
            // SAFETY: the layout is valid.
            false => unsafe { lock(&HEAP).malloc(layout.size(), layout.align()) },
        };
        if block.is_null() { from_reserve(layout) } else { block }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the block has that size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && !is_mapped(layout) {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if RESERVE.holds(block) {
            return;
        }
        match is_mapped(layout) {
            true => _ = unmap(block, layout.size()),
            // SAFETY: the block came from the heap, with this layout.
            false => unsafe { lock(&HEAP).free(block, layout.size(), layout.align()) },
        }
    }
}

/// Makes room for a number of items that the program chooses. Without the memory it panics, which ends the recording.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize) {
    assert!(items.try_reserve(additional).is_ok(), "out of memory");
}

/// The same as `collect`.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut collected = Vec::new();
    reserve(&mut collected, items.len());
    collected.extend(items);
    collected
}

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= MIN_MAPPED_BYTES && layout.align() <= MAX_MAPPED_ALIGNMENT
}

/// By system call, since MPI libraries patch `mmap` and `munmap` to watch the program's memory.
fn map(bytes: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping touches nothing that exists.
    let address =
        unsafe { libc::syscall(libc::SYS_mmap, 0usize, bytes, access as usize, kind as usize, -1isize, 0usize) };
    if address == -1 { std::ptr::null_mut() } else { address as *mut u8 }
}

fn unmap(block: *mut u8, bytes: usize) -> bool {
    // SAFETY: the callers give back what `map` gave them.
    unsafe { libc::syscall(libc::SYS_munmap, block, bytes) == 0 }
}

/// Where the heap gets its memory.
struct Pages;

// SAFETY: it hands out fresh mappings, and takes back only whole segments.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, bytes: usize) -> (*mut u8, usize, u32) {
        (map(bytes), bytes, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        std::ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, segment: *mut u8, bytes: usize) -> bool {
        unmap(segment, bytes)
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        MAX_MAPPED_ALIGNMENT
    }
}

/// Handed out from its start, and never taken back.
struct Reserve {
    bytes: UnsafeCell<[u8; RESERVE_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: `used` gives each caller bytes of its own.
unsafe impl Sync for Reserve {}

impl Reserve {
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.bytes.get().addr()) < RESERVE_BYTES
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let needed = layout.size() + layout.align();
        let grow = |used: usize| used.checked_add(needed).filter(|&used| used <= RESERVE_BYTES);
        let offset = self.used.fetch_update(Relaxed, Relaxed, grow).ok()?;
        let start = self.bytes.get().cast::<u8>().wrapping_add(offset);
        Some(start.map_addr(|address| address.next_multiple_of(layout.align())))
    }
}

#[cold]
fn from_reserve(layout: Layout) -> *mut u8 {
    note_out_of_memory();
    let block = RESERVE.take(layout);
    // A thread of ours that stops for good is the lesser evil.
    while block.is_none() && threads::is_ours() {
        std::thread::sleep(Duration::from_secs(3600));
    }
    block.unwrap_or(std::ptr::null_mut())
}

/// The heap's lock, for the length of a `fork`.
struct HeldOverFork(UnsafeCell<Option<MutexGuard<'static, Dlmalloc<Pages>>>>);

// SAFETY: only the holder of that lock touches it.
unsafe impl Sync for HeldOverFork {}

static HELD: HeldOverFork = HeldOverFork(UnsafeCell::new(None));

/// Keeps a forked child from inheriting a heap that another thread has locked.
pub fn guard_forks() {
    extern "C" fn before() {
        let guard = lock(&HEAP);
        // SAFETY: this thread holds the lock.
        unsafe { *HELD.0.get() = Some(guard) };
    }
    extern "C" fn after() {
        // SAFETY: this thread has held the lock since `before`.
        drop(unsafe { (*HELD.0.get()).take() });
    }
    // SAFETY: the handlers stay loaded, since the library cannot be unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}
