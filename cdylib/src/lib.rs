//! `libperfmpi.so`: the symbols that a preloaded process sees. It links no MPI and does nothing until `MPI_Init`.

mod annotations;
mod pmpi;

#[ctor::ctor(unsafe)]
fn on_load() {
    // SAFETY: a preloaded library's constructor runs before the program has started any thread.
    perfmpi_recorder::contain(|| unsafe { perfmpi_recorder::job::on_load() });
}

/// Runs bookkeeping so that neither a panic in it nor its `errno` reaches the program.
#[inline]
fn unnoticed<T>(work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: glibc returns the address of this thread's own `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: as above.
    let before = unsafe { errno.read() };
    let result = perfmpi_recorder::contain(work);
    // SAFETY: as above.
    unsafe { errno.write(before) };
    result
}
