//! For two ranks. It also holds the ABI that perfmpi detects against the constants that `mpi-sys` took from the header.

use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::traits::*;

fn main() {
    let universe = mpi::initialize().expect("MPI starts");
    let world = universe.world();
    // SAFETY: the program is linked with one MPI, and the constants are never written.
    let abi = unsafe {
        let symbol = |name: &std::ffi::CStr| Some(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as usize);
        let abi =
            perfmpi_mpi::abi::identify(|name| symbol(name).filter(|&address| address != 0)).abi.expect("a known ABI");
        let handle = |constant: *const ()| abi.handle_at(constant as usize, 0);
        assert_eq!(handle((&raw const ffi::RSMPI_COMM_WORLD).cast()), abi.comm_world);
        assert_eq!(handle((&raw const ffi::RSMPI_COMM_SELF).cast()), abi.comm_self);
        assert_eq!(handle((&raw const ffi::RSMPI_COMM_NULL).cast()), abi.comm_null);
        assert_eq!(handle((&raw const ffi::RSMPI_REQUEST_NULL).cast()), abi.request_null);
        assert_eq!(handle((&raw const ffi::RSMPI_MESSAGE_NO_PROC).cast()), abi.message_no_proc);
        assert_eq!([ffi::RSMPI_PROC_NULL, ffi::RSMPI_ANY_SOURCE], [abi.proc_null, abi.any_source]);
        assert_eq!(ffi::RSMPI_STATUS_IGNORE as usize, abi.status_ignore);
        abi
    };
    assert_eq!(size_of::<ffi::MPI_Status>(), abi.status_size);

    let mut sums = [0.0f64; 2];
    world.all_reduce_into(&[1.0f64, 2.0], &mut sums, SystemOperation::sum());
    assert_eq!(sums, [2.0, 4.0]);
    match world.rank() {
        0 => world.process_at_rank(1).send(&[1u64, 2, 3]),
        _ => assert_eq!(world.any_process().receive_vec::<u64>().0, [1, 2, 3]),
    }
}
