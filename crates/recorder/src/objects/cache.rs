//! A thread's copy of the entries that it uses from a shared table, so that the usual call takes no lock.

use perfmpi_handover::slot_of;

/// `N` is a power of two.
pub struct HandleCache<T, const N: usize>([Option<(u64, u64, T)>; N]);

impl<T: Copy, const N: usize> Default for HandleCache<T, N> {
    fn default() -> Self {
        Self([None; N])
    }
}

impl<T: Copy, const N: usize> HandleCache<T, N> {
    /// A copy holds only while the table's `version` stays the same, since MPI reuses the handles of freed objects.
    #[inline]
    pub fn get(&mut self, handle: u64, version: u64, look_up: impl FnOnce() -> T) -> T {
        match &mut self.0[slot_of(handle, N)] {
            Some(entry) if (entry.0, entry.1) == (handle, version) => entry.2,
            slot => slot.insert((handle, version, look_up())).2,
        }
    }
}
