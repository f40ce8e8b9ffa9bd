//! Where the program ignores statuses, we give MPI our own. After a failed request, `MPI_Waitall` acts differently with
//! statuses and without, so these modules restore what the program would have seen.

pub mod mpich;
pub mod open_mpi;
