//! A thread's copy of the entries that it uses from a shared table, so that the usual call takes no lock.

use perfmpi_lockfree::slot_of;

/// `N` is a power of two.
pub struct HandleCache<T, const N: usize>([Entry<T>; N]);

#[derive(Clone, Copy)]
struct Entry<T> {
    handle: u64,
    version: u64,
    value: T,
}

/// No table gets so far.
const NO_VERSION: u64 = u64::MAX;

impl<T: Copy + Default, const N: usize> Default for HandleCache<T, N> {
    fn default() -> Self {
        Self([Entry { handle: 0, version: NO_VERSION, value: T::default() }; N])
    }
}

impl<T: Copy, const N: usize> HandleCache<T, N> {
    /// A copy holds only while the table's `version` stays the same, since MPI reuses the handles of freed objects.
    /// Returns its place.
    #[inline(always)]
    pub fn find(&mut self, handle: u64, version: u64, look_up: impl FnOnce() -> T) -> usize {
        #[cold]
        #[inline(never)]
        fn renew<T>(entry: &mut Entry<T>, handle: u64, version: u64, look_up: impl FnOnce() -> T) {
            *entry = Entry { handle, version, value: look_up() };
        }
        let place = slot_of(handle, N);
        let entry = &mut self.0[place];
        if entry.handle != handle || entry.version != version {
            renew(entry, handle, version, look_up);
        }
        place
    }

    #[inline(always)]
    pub fn at(&self, place: usize) -> &T {
        &self.0[place % N].value
    }
}
