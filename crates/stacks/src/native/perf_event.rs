//! Has the kernel copy a running thread's registers and the top of its stack.
//!
//! The event is switched on for one sample at a time. `PERF_EVENT_IOC_REFRESH` would switch it off by itself, but with
//! a software clock that hangs the whole machine on some releases of Linux 6.16 and 6.17.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use perfmpi_arch::STACK_REGISTERS;
use perfmpi_runtime::checked_read::has_seccomp_filter;

use super::unwind::Registers;

/// The thread runs for this long before its sample. On a shared core, getting back to its code takes part of that.
const PERIOD_NS: u64 = 50_000;

/// A thread that has run for this long without a sample is in the kernel.
const IN_KERNEL_NS: u64 = 8 * PERIOD_NS;

/// A thread that leaves its core so often before its sample, and stays runnable, is giving it away.
const YIELDS: usize = 2;

/// The ring holds just one sample, so that later ones cost no copy.
const RING_BYTES: usize = 32 << 10;
const STACK_BYTES: u32 = RING_BYTES as u32 - 256;

const TYPE_SOFTWARE: u32 = 1;
const TASK_CLOCK: u64 = 1;
const SAMPLE_READ: u64 = 1 << 4;
const SAMPLE_USER_REGISTERS: u64 = 1 << 12;
const SAMPLE_USER_STACK: u64 = 1 << 13;
const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const CONTEXT_SWITCHES: u64 = 1 << 26;
const CLOSE_ON_EXEC: usize = 8;
const ENABLE: u32 = 0x2400;
const DISABLE: u32 = 0x2401;
const RESET: u32 = 0x2403;
const RECORD_SAMPLE: u32 = 9;
const RECORD_SWITCH: u32 = 14;
const LEFT_RUNNABLE: u16 = 1 << 14;
const ABI_64: u64 = 2;

/// In the page before the ring.
const HEAD_AT: usize = 1024;
const TAIL_AT: usize = 1032;

/// `perf_event_attr`, as of Linux 3.7.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    breakpoint_type: u32,
    unused: [u64; 3],
    user_registers: u64,
    user_stack_bytes: u32,
    clock: i32,
}

pub struct Event {
    file: File,
    mapping: *mut u8,
    page_bytes: usize,
    sees_kernel: bool,
}

pub struct Snapshot {
    pub registers: Registers,
    /// From the stack pointer up.
    stack: Vec<u8>,
}

pub enum Outcome {
    Taken(Snapshot),
    InKernel,
    /// It spins, and hands a shared core on at every turn. It would not get to its sample before it has stopped that.
    Yields,
    /// The thread did not run in time.
    Missed,
}

/// What the ring says so far.
#[derive(PartialEq)]
enum News {
    Nothing,
    SampleAt(u64),
    Yields,
}

impl Snapshot {
    pub fn word(&self, address: u64) -> Option<u64> {
        let at = address.checked_sub(self.registers.stack_pointer)?;
        self.stack.get(at as usize..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

fn open_file(thread: u32, flags: u64) -> io::Result<File> {
    let attributes = Attributes {
        kind: TYPE_SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: TASK_CLOCK,
        sample_period: PERIOD_NS,
        sample_type: SAMPLE_READ | SAMPLE_USER_REGISTERS | SAMPLE_USER_STACK,
        flags: DISABLED | flags,
        wakeup_events: 1,
        user_registers: STACK_REGISTERS.sampled.iter().map(|number| 1 << number).sum(),
        user_stack_bytes: STACK_BYTES,
        ..Attributes::default()
    };
    // SAFETY: the pointer is to a live local, and a descriptor that is returned is new.
    unsafe {
        match libc::syscall(
            libc::SYS_perf_event_open,
            &raw const attributes,
            thread as usize,
            -1isize,
            -1isize,
            CLOSE_ON_EXEC,
        ) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as RawFd)),
        }
    }
}

impl Event {
    pub fn open(thread: u32) -> io::Result<Self> {
        if has_seccomp_filter() {
            return Err(io::Error::new(ErrorKind::Unsupported, "a seccomp filter might kill the process for them"));
        }
        // Switches came with Linux 4.3.
        let open = |flags| open_file(thread, flags | CONTEXT_SWITCHES).or_else(|_| open_file(thread, flags));
        let with_kernel = open(0);
        let sees_kernel = with_kernel.is_ok();
        let file = with_kernel.or_else(|_| open(EXCLUDE_KERNEL))?;
        // SAFETY: `sysconf` has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let length = page_bytes + RING_BYTES.max(page_bytes);
        let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
        // By system call, since MPI libraries patch `mmap` to watch the program's memory.
        // SAFETY: a new mapping touches nothing that exists.
        match unsafe {
            libc::syscall(
                libc::SYS_mmap,
                0usize,
                length,
                access,
                libc::MAP_SHARED as usize,
                file.as_raw_fd() as usize,
                0usize,
            )
        } {
            -1 => Err(io::Error::last_os_error()),
            address => Ok(Self { file, mapping: address as *mut u8, page_bytes, sees_kernel }),
        }
    }

    fn ring_bytes(&self) -> usize {
        RING_BYTES.max(self.page_bytes)
    }

    fn control(&self, request: u32) {
        // SAFETY: these requests take no pointer.
        unsafe { libc::ioctl(self.file.as_raw_fd(), request as _, 0) };
    }

    fn shared_word(&self, at: usize) -> &AtomicU64 {
        // SAFETY: the callers ask for aligned words of the mapping, which stays.
        unsafe { AtomicU64::from_ptr(self.mapping.add(at).cast()) }
    }

    fn news(&self) -> News {
        let head = self.shared_word(HEAD_AT).load(Ordering::Acquire);
        let mut record = self.shared_word(TAIL_AT).load(Ordering::Relaxed);
        let mut yields = 0;
        while record < head && yields < YIELDS {
            let [kind @ .., a, b, c, d] = self.word(record).to_ne_bytes();
            match u32::from_ne_bytes(kind) {
                RECORD_SAMPLE => return News::SampleAt(record + 8),
                RECORD_SWITCH => yields += usize::from(u16::from_ne_bytes([a, b]) & LEFT_RUNNABLE != 0),
                _ => {}
            }
            record += u64::from(u16::from_ne_bytes([c, d]).max(8));
        }
        if yields == YIELDS { News::Yields } else { News::Nothing }
    }

    /// The sample comes a moment later, if the thread runs.
    pub fn start(&self) {
        self.control(RESET);
        self.control(ENABLE);
    }

    /// Waits for at most about `patience_ms`. `None` if the thread has ended.
    pub fn finish(&mut self, patience_ms: i32) -> Option<Outcome> {
        let mut waited_ms = 0;
        let mut is_alive = true;
        while self.news() == News::Nothing && is_alive && waited_ms < patience_ms && !self.is_in_kernel() {
            // Each timer that falls in the kernel is wasted, so a long system call is soon given up on.
            let slice_ms = waited_ms + 1;
            let mut wanted = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one live local.
            let ready = unsafe { libc::poll(&mut wanted, 1, slice_ms) };
            is_alive = wanted.revents & !libc::POLLIN == 0;
            // The sample before may have left it ready.
            waited_ms += if ready > 0 { 0 } else { slice_ms };
        }
        self.control(DISABLE);
        let outcome = match self.news() {
            News::SampleAt(start) => Some(self.parse(start).map_or(Outcome::Missed, |(ran_ns, snapshot)| {
                if ran_ns > IN_KERNEL_NS && !self.sees_kernel { Outcome::InKernel } else { Outcome::Taken(snapshot) }
            })),
            News::Yields => Some(Outcome::Yields),
            News::Nothing if self.is_in_kernel() => Some(Outcome::InKernel),
            News::Nothing => is_alive.then_some(Outcome::Missed),
        };
        self.shared_word(TAIL_AT).store(self.shared_word(HEAD_AT).load(Ordering::Acquire), Ordering::Release);
        outcome
    }

    fn is_in_kernel(&self) -> bool {
        let mut ran_ns = [0; 8];
        !self.sees_kernel && (&self.file).read_exact(&mut ran_ns).is_ok() && u64::from_ne_bytes(ran_ns) > IN_KERNEL_NS
    }

    /// With how long the thread had run until then.
    fn parse(&self, start: u64) -> Option<(u64, Snapshot)> {
        let field = |index: usize| self.word(start + 8 * index as u64);
        let count = STACK_REGISTERS.sampled.len();
        if field(1) != ABI_64 {
            return None;
        }
        let registers = Registers {
            frame_pointer: Some(field(2)),
            link: (count == 4).then(|| field(3)),
            stack_pointer: field(count),
            program_counter: field(count + 1),
        };
        // The room for the stack is followed by how much of it was used.
        let room = field(count + 2).min(STACK_BYTES.into());
        let stack_at = start + 8 * (count as u64 + 3);
        let stack = self.bytes(stack_at, self.word(stack_at + room).min(room) as usize);
        Some((field(0), Snapshot { registers, stack }))
    }

    /// Records are aligned, so no word wraps around. The kernel does not touch those that have not been taken.
    fn word(&self, position: u64) -> u64 {
        self.shared_word(self.page_bytes + position as usize % self.ring_bytes() / 8 * 8).load(Ordering::Relaxed)
    }

    fn bytes(&self, position: u64, length: usize) -> Vec<u8> {
        // SAFETY: the ring stays mapped, and the event is off by now.
        let ring = unsafe { std::slice::from_raw_parts(self.mapping.add(self.page_bytes), self.ring_bytes()) };
        let (wrapped, first) = ring.split_at(position as usize % self.ring_bytes());
        [&first[..length.min(first.len())], &wrapped[..length.saturating_sub(first.len())]].concat()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: gives back what `open` mapped.
        unsafe { libc::syscall(libc::SYS_munmap, self.mapping, self.page_bytes + self.ring_bytes()) };
    }
}
