//! The simulated job. Any rank's calls in any step follow from those two numbers alone, so ranks are written apart
//! and steps that are not kept cost nothing. Times are true nanoseconds since `MPI_Init` returned.

use perfmpi_format::detail::{Origin, Part, Role, SEQUENCE_COUNT_BITS, peer};
use perfmpi_format::records::CallClass;

/// In the order of a step's calls, which is also that of their ids.
pub const FUNCTIONS: [(&str, CallClass, bool); 6] = [
    ("MPI_Irecv", CallClass::Receive, false),
    ("MPI_Isend", CallClass::Send, false),
    ("MPI_Waitall", CallClass::Completion, true),
    ("MPI_Sendrecv", CallClass::SendReceive, true),
    ("MPI_Allreduce", CallClass::AllToAll, true),
    ("MPI_Bcast", CallClass::OneToAll, true),
];
pub const CALLS_PER_STEP: u64 = FUNCTIONS.len() as u64;
pub const COLLECTIVES_PER_STEP: u64 = 2;
pub const WAITALL: usize = 2;
pub const ALLREDUCE: usize = 4;

pub const WORLD: u32 = 1;
pub const HALO_BYTES: u64 = 24_576;
pub const SMALL_BYTES: u64 = 8;

const STEP_NS: u64 = 600_000;
const COMPUTE_NS: u64 = 480_000;
/// What the fault adds to each step of the second half.
const SLOWER_NS: u64 = 300_000;

/// The first five hold up the slow rank. A backlog is of messages from that rank to rank 0.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Fault {
    Compute,
    OffCpu,
    CpuQuota,
    MemoryPressure,
    PythonGc,
    MessageBacklog,
    Network,
    None,
}

pub struct Program {
    pub fault: Fault,
    slower_ns: u64,
    pub ranks: u32,
    pub steps: u64,
    /// The halo goes to the rank so far ahead, from 1 to this in turn.
    pub distances: u64,
}

/// A well-mixed number below `limit`.
pub fn noise(rank: u32, step: u64, purpose: u64, limit: u64) -> u64 {
    let seed = (step ^ u64::from(rank) << 36 ^ purpose << 56).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (((seed ^ seed >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) * limit) >> 32
}

impl Program {
    pub fn new(ranks: u32, peers: u32, length_ns: u64, fault: Fault) -> Self {
        let distances = if ranks - 1 <= peers { ranks - 1 } else { peers.div_ceil(2) };
        let slower_ns = if fault == Fault::None { 0 } else { SLOWER_NS };
        Self { fault, slower_ns, ranks, steps: length_ns / (2 * STEP_NS + slower_ns) * 2, distances: distances.into() }
    }

    pub fn is_slowed(&self, step: u64) -> bool {
        step >= self.steps / 2
    }

    /// What the fault adds to this rank's work in this step.
    pub fn late_ns(&self, rank: u32, step: u64) -> u64 {
        let is_late = rank == self.slow_rank() && !matches!(self.fault, Fault::MessageBacklog | Fault::Network);
        if is_late && self.is_slowed(step) { self.slower_ns } else { 0 }
    }

    pub fn slow_rank(&self) -> u32 {
        self.ranks / 2
    }

    pub fn start_of(&self, step: u64) -> u64 {
        step * STEP_NS + step.saturating_sub(self.steps / 2) * self.slower_ns
    }

    /// How many steps have ended by then.
    pub fn steps_by(&self, at_ns: u64) -> u64 {
        let half_ns = self.start_of(self.steps / 2);
        (at_ns.min(half_ns) / STEP_NS + at_ns.saturating_sub(half_ns) / (STEP_NS + self.slower_ns)).min(self.steps)
    }

    pub fn ahead(&self, rank: u32, distance: u64) -> u32 {
        (rank + distance as u32) % self.ranks
    }

    pub fn behind(&self, rank: u32, distance: u64) -> u32 {
        (rank + self.ranks - distance as u32) % self.ranks
    }

    fn distance(&self, step: u64) -> u64 {
        1 + step % self.distances
    }

    fn computed(&self, rank: u32, step: u64) -> u64 {
        self.start_of(step) + COMPUTE_NS + noise(rank, step, 0, 40_000) + self.late_ns(rank, step)
    }

    fn exchanged(&self, rank: u32, step: u64) -> u64 {
        let both = self.computed(rank, step).max(self.computed(self.behind(rank, self.distance(step)), step));
        both + 12_000 + noise(rank, step, 1, 3000)
    }

    /// The start and end of each call.
    pub fn times(&self, rank: u32, step: u64) -> [(u64, u64); FUNCTIONS.len()] {
        let computed = self.computed(rank, step);
        let exchanged = self.exchanged(rank, step);
        let end = self.start_of(step + 1);
        let jitter = |purpose, limit| noise(rank, step, purpose, limit);
        let passed = exchanged.max(self.exchanged(self.behind(rank, 1), step)) + 3000 + jitter(2, 1000);
        let posted = computed + 300 + jitter(3, 200);
        let lost_detail = end - 20_000 + jitter(4, 2000);
        let sent = posted + 1500 + jitter(5, 600);
        [
            (computed, posted),
            (posted + 60, sent),
            (sent + 60, exchanged),
            (exchanged + 900, passed),
            (passed + 100, lost_detail),
            (lost_detail + 100, end - 10_000 + jitter(6, 2000)),
        ]
    }

    /// The parts of one call. `began` gives the origin of an earlier call of the step.
    pub fn parts(&self, rank: u32, step: u64, call: usize, began: impl Fn(usize) -> Origin) -> [Option<Part>; 2] {
        let message = |role, peer, tag, bytes, earlier: u64| {
            let number = earlier.wrapping_mul((40_503 + tag as u64) << SEQUENCE_COUNT_BITS | 1);
            Part { peer, tag, bytes, number, ..Part::new(role, WORLD) }
        };
        let halo = |role, peer, bytes| message(role, peer, 0, bytes, step / self.distances);
        let ring = |role, peer| Some(message(role, peer, 1, SMALL_BYTES, step));
        let collective = |peer, (bytes, bytes_received)| {
            let number = self.sequence(step, call);
            [Some(Part { peer, bytes, bytes_received, number, ..Part::new(Role::Collective, WORLD) }), None]
        };
        let to = self.ahead(rank, self.distance(step));
        let from = self.behind(rank, self.distance(step));
        match call {
            0 => [Some(Part { number: 0, ..halo(Role::ReceiveBegun, from, 0) }), None],
            1 => [Some(halo(Role::SendBegun, to, HALO_BYTES)), None],
            WAITALL => [
                Some(Part { origin: Some(began(0)), ..halo(Role::Received, from, HALO_BYTES) }),
                Some(Part { origin: Some(began(1)), ..halo(Role::SendDone, to, 0) }),
            ],
            3 => [ring(Role::Sent, self.ahead(rank, 1)), ring(Role::Received, self.behind(rank, 1))],
            ALLREDUCE => collective(peer::NONE, self.bytes(rank, call)),
            _ => collective(0, self.bytes(rank, call)),
        }
    }

    /// Of a call that is a collective.
    pub fn sequence(&self, step: u64, call: usize) -> u64 {
        COLLECTIVES_PER_STEP * step + 1 + (call - ALLREDUCE) as u64
    }

    /// What one call sends and receives.
    pub fn bytes(&self, rank: u32, call: usize) -> (u64, u64) {
        let broadcast = if rank == 0 { (SMALL_BYTES, 0) } else { (0, SMALL_BYTES) };
        let both = (SMALL_BYTES, SMALL_BYTES);
        [(0, HALO_BYTES), (HALO_BYTES, 0), (0, 0), both, both, broadcast][call]
    }
}
