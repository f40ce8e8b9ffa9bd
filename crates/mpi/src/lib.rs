//! What perfmpi knows of MPI itself.

pub mod abi;
