//! Reads this process's memory through the kernel, so that a stale or wild address is an error and never a crash.

pub fn read_into(address: u64, buffer: &mut [u8]) -> Option<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: only `buffer` is written to, and the kernel checks the other address.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    (read == buffer.len() as isize).then_some(())
}

pub fn word(address: u64) -> Option<u64> {
    Some(Block::read(address, 8)?.word(0))
}

/// A copy of the start of a C structure.
pub struct Block([u8; 144]);

impl Block {
    pub fn read(address: u64, length: usize) -> Option<Self> {
        let mut block = Self([0; 144]);
        read_into(address, &mut block.0[..length]).map(|()| block)
    }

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
        assert_eq!(word(&raw const value as u64), Some(value));
        assert_eq!([0, 8, u64::MAX - 3, 1 << 60].map(word), [None; 4]);
    }
}
