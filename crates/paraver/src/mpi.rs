//! Extrae's number for each MPI function.

use crate::numbers::{COLLECTIVE, MPI_IO, ONE_SIDED, OTHER_MPI, POINT_TO_POINT};

/// Functions that Extrae does not trace are numbered from here.
pub const FIRST_FREE: i64 = 1000;

pub const TYPES: [(u32, &str); 5] = [
    (POINT_TO_POINT, "MPI Point-to-point"),
    (COLLECTIVE, "MPI Collective Comm"),
    (OTHER_MPI, "MPI Other"),
    (ONE_SIDED, "MPI One-sided"),
    (MPI_IO, "MPI I/O"),
];

/// For each of [`TYPES`].
const FUNCTIONS: [&str; 5] = [
    "Send=1 Recv=2 Isend=3 Irecv=4 Wait=5 Waitall=6 Bsend=33 Ssend=34 Rsend=35 Ibsend=36 Issend=37 Irsend=38 Cancel=40 \
     Sendrecv=41 Sendrecv_replace=42 Waitany=59 Waitsome=60 Probe=61 Iprobe=62 Bsend_init=112 Recv_init=116 \
     Send_init=117 Rsend_init=121 Ssend_init=122 Mprobe=190 Improbe=191 Mrecv=192 Imrecv=193",
    "Bcast=7 Barrier=8 Reduce=9 Allreduce=10 Alltoall=11 Alltoallv=12 Gather=13 Gatherv=14 Scatter=15 Scatterv=16 \
     Allgather=17 Allgatherv=18 Scan=30 Reduce_scatter=80 Reduce_scatter_block=168 Alltoallw=170 Exscan=214 \
     Ireduce=154 Iallreduce=155 Ibarrier=156 Ibcast=157 Ialltoall=158 Ialltoallv=159 Iallgather=160 Iallgatherv=161 \
     Igather=162 Igatherv=163 Iscatter=164 Iscatterv=165 Ireduce_scatter=166 Iscan=167 Ireduce_scatter_block=169 \
     Ialltoallw=171 Iexscan=215 Neighbor_allgather=174 Ineighbor_allgather=175 Neighbor_allgatherv=176 \
     Ineighbor_allgatherv=177 Neighbor_alltoall=178 Ineighbor_alltoall=179 Neighbor_alltoallv=180 \
     Ineighbor_alltoallv=181 Neighbor_alltoallw=182 Ineighbor_alltoallw=183",
    "Comm_rank=19 Comm_size=20 Comm_create=21 Comm_dup=22 Comm_split=23 Comm_free=25 Init=31 Finalize=32 Test=39 \
     Cart_create=43 Cart_coords=45 Cart_sub=49 Graph_create=54 Intercomm_create=96 Intercomm_merge=97 \
     Request_free=115 Start=123 Startall=124 Testall=125 Testany=126 Testsome=128 Comm_spawn=151 \
     Comm_spawn_multiple=152 Request_get_status=153 Dist_graph_create=173 Comm_split_type=194 Comm_dup_with_info=211 \
     Dist_graph_create_adjacent=212 Comm_create_group=213",
    "Win_create=63 Win_free=64 Put=65 Get=66 Win_fence=68 Win_start=69 Win_complete=70 Win_post=71 Win_wait=72 \
     Win_lock=74 Win_unlock=75 Get_accumulate=172 Fetch_and_op=184 Compare_and_swap=185 Win_flush=186 \
     Win_flush_all=187 Win_flush_local=188 Win_flush_local_all=189",
    "File_open=141 File_close=142 File_read=143 File_read_all=144 File_write=145 File_write_all=146 File_read_at=147 \
     File_read_at_all=148 File_write_at=149 File_write_at_all=150",
];

/// Each function without its `MPI_`, with its type and value.
fn all() -> impl Iterator<Item = (&'static str, u32, i64)> {
    TYPES.iter().zip(FUNCTIONS).flat_map(|(&(kind, _), functions)| {
        let entries = functions.split_whitespace().filter_map(|entry| entry.split_once('='));
        entries.filter_map(move |(name, value)| Some((name, kind, value.parse().ok()?)))
    })
}

pub fn number_of(function: &str) -> Option<(u32, i64)> {
    let name = function.strip_prefix("MPI_")?;
    all().find(|entry| entry.0 == name).map(|(_, kind, value)| (kind, value))
}

/// No two types share a value.
pub fn function_of(value: i64) -> Option<String> {
    all().find(|entry| entry.2 == value).map(|(name, ..)| format!("MPI_{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_has_a_value_of_its_own() {
        for (name, kind, value) in all() {
            assert_eq!(number_of(&function_of(value).unwrap()), Some((kind, value)), "{name}");
            assert_eq!(function_of(value), Some(format!("MPI_{name}")));
        }
        assert_eq!(all().count(), FUNCTIONS.concat().matches('=').count());
        assert_eq!(number_of("MPI_Allreduce"), Some((50_000_002, 10)));
    }
}
