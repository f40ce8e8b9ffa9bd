//! Reads this process's memory through the kernel, so that a stale or wild address is an error and never a crash.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// A way to read, for one thread and a few moments.
pub enum Memory {
    SystemCall,
    /// `/proc/self/mem`.
    File(File),
}

impl Memory {
    /// A seccomp filter may kill the process for `process_vm_readv`, and cannot be asked whether it would. So a thread
    /// that has any filter reads the file. That is checked each time, since a program can add a filter when it likes.
    pub fn open() -> Option<Self> {
        // SAFETY: this request takes no further arguments.
        let has_filter = unsafe { libc::prctl(libc::PR_GET_SECCOMP, 0, 0, 0, 0) } != 0;
        if has_filter { Self::open_file() } else { Some(Self::SystemCall) }
    }

    fn open_file() -> Option<Self> {
        File::open("/proc/self/mem").ok().map(Self::File)
    }

    pub fn read_into(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        match self {
            Self::SystemCall => read_by_system_call(address, buffer),
            Self::File(file) => file.read_exact_at(buffer, address).ok(),
        }
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(self.block(address, 8)?.word(0))
    }

    pub fn block(&self, address: u64, length: usize) -> Option<Block> {
        let mut block = Block([0; 144]);
        self.read_into(address, &mut block.0[..length]).map(|()| block)
    }
}

fn read_by_system_call(address: u64, buffer: &mut [u8]) -> Option<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: only `buffer` is written to, and the kernel checks the other address.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    (read == buffer.len() as isize).then_some(())
}

/// A copy of the start of a C structure.
pub struct Block([u8; 144]);

impl Block {
    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[at + index])
    }

    pub fn byte(&self, at: usize) -> u8 {
        self.0[at]
    }

    pub fn int(&self, at: usize) -> i32 {
        i32::from_ne_bytes(self.bytes(at))
    }

    pub fn word(&self, at: usize) -> u64 {
        u64::from_ne_bytes(self.bytes(at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wild_address_is_an_error() {
        let value = 0x1234_5678_9abc_u64;
        for memory in [Memory::open().unwrap(), Memory::open_file().unwrap()] {
            assert_eq!(memory.word(&raw const value as u64), Some(value));
            assert_eq!([0, 8, u64::MAX - 3, 1 << 60].map(|address| memory.word(address)), [None; 4]);
        }
    }
}
