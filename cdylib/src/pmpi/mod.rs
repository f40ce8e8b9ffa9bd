//! Wraps MPI without being built for any: every argument is passed on as a machine word, and the few that matter
//! are read by the rules of the ABI that turns out to be loaded.

mod access;
mod arguments;
mod callers;
mod collectives;
mod communicators;
mod error_handlers;
mod imitation;
mod intercept;
mod library;
mod lifecycle;
mod point_to_point;
mod rebind;
mod requests;
mod spec;
mod wait_all;
mod world;
mod wrappers;

pub use lifecycle::on_unload;
pub use rebind::catch_sessions;
pub use table::FUNCTIONS;

/// Generated from `mpi_functions.txt`. Entry `2n` is `MPI_` and entry `2n + 1` is `PMPI_` for spec `n`.
#[allow(non_snake_case)]
mod table {
    use perfmpi_format::records::CallClass;
    use perfmpi_recorder::Function;
    use perfmpi_recorder::Tally;

    use super::spec::{Action, Param, Pattern, Spec};
    use super::wrappers;

    include!(concat!(env!("OUT_DIR"), "/table.rs"));
}
