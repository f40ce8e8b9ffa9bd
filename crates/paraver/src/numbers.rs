//! The numbers of states and event types: Extrae's, nsys2prv's for GPUs, and our own.

pub mod state {
    pub const IDLE: u32 = 0;
    pub const RUNNING: u32 = 1;
    pub const NOT_CREATED: u32 = 2;
    pub const RECEIVE: u32 = 3;
    pub const SEND: u32 = 4;
    pub const SYNCHRONISATION: u32 = 5;
    pub const PROBE: u32 = 6;
    pub const WAIT: u32 = 8;
    pub const IMMEDIATE_SEND: u32 = 10;
    pub const IMMEDIATE_RECEIVE: u32 = 11;
    pub const IO: u32 = 12;
    pub const COLLECTIVE: u32 = 13;
    pub const NOT_TRACED: u32 = 14;
    pub const OTHER: u32 = 15;
    pub const SEND_RECEIVE: u32 = 16;
    pub const MEMORY_TRANSFER: u32 = 17;

    /// Paraver's own labels and colours, by number.
    pub const ALL: [(&str, [u8; 3]); 18] = [
        ("Idle", [117, 195, 255]),
        ("Running", [0, 0, 255]),
        ("Not created", [255, 255, 255]),
        ("Waiting a message", [255, 0, 0]),
        ("Blocking Send", [255, 0, 174]),
        ("Synchronization", [179, 0, 0]),
        ("Test/Probe", [0, 255, 0]),
        ("Scheduling and Fork/Join", [255, 255, 0]),
        ("Wait/WaitAll", [235, 0, 0]),
        ("Blocked", [0, 162, 0]),
        ("Immediate Send", [255, 0, 255]),
        ("Immediate Receive", [100, 100, 177]),
        ("I/O", [172, 174, 41]),
        ("Group Communication", [255, 144, 26]),
        ("Tracing Disabled", [2, 255, 177]),
        ("Others", [192, 224, 0]),
        ("Send Receive", [66, 66, 66]),
        ("Memory transfer", [255, 0, 96]),
    ];
}

pub const APPLICATION: u32 = 40_000_001;
pub const TRACER_START: u32 = 40_000_002;
pub const TRACER_FLUSH: u32 = 40_000_003;
pub const PROCESS_ID: u32 = 40_000_036;
pub const HARDWARE_COUNTERS: std::ops::Range<u32> = 42_000_000..43_000_000;

pub const POINT_TO_POINT: u32 = 50_000_001;
pub const COLLECTIVE: u32 = 50_000_002;
pub const OTHER_MPI: u32 = 50_000_003;
pub const ONE_SIDED: u32 = 50_000_004;
pub const MPI_IO: u32 = 50_000_005;
pub const ONE_SIDED_BYTES: u32 = 50_001_000;
pub const COLLECTIVE_SENT: u32 = 50_100_001;
pub const COLLECTIVE_RECEIVED: u32 = 50_100_002;
pub const IS_ROOT: u32 = 50_100_003;
pub const COMMUNICATOR: u32 = 50_100_004;
pub const CALLER: u32 = 70_000_001;
pub const CALLER_LINE: u32 = 80_000_001;

pub const PARALLEL_FUNCTION: u32 = 60_000_018;
pub const USER_FUNCTION: u32 = 60_000_019;

pub const CUDA_CALL: u32 = 63_000_000;
/// In Extrae before version 4, this is the CUDA call.
pub const COPY: u32 = 63_000_001;
pub const COPY_BYTES: u32 = 63_000_002;
pub const EXTRAE_COPY_BYTES: u32 = 63_000_004;
pub const KERNEL: u32 = 63_000_006;
/// In Extrae, this is the kernel's source line.
pub const NCCL_KERNEL: u32 = 63_000_007;
pub const GRAPH: u32 = 63_000_008;
pub const OLD_KERNEL: u32 = 63_000_019;
/// Other, data and launch.
pub const OPENACC: std::ops::RangeInclusive<u32> = 66_000_000..=66_000_002;

pub const LOOSE_RANGE: u32 = 9004;
/// Grid and block in x, y and z; static and dynamic shared memory; local memory; registers.
pub const GEOMETRY: std::ops::RangeInclusive<u32> = 9101..=9110;
pub const CORRELATION: u32 = 9200;
pub const GPU_METRICS: std::ops::Range<u32> = 9400..9500;
pub const NCCL_RANGE: u32 = 9500;
pub const RANGE: u32 = 9600;

/// The tags of the lines from a call to what it put on a GPU.
pub const KERNEL_LAUNCH_TAG: i64 = 55_001;
pub const COPY_LAUNCH_TAG: i64 = 55_002;

/// What Extrae has no number for.
pub mod own {
    /// On a call's entry, where they differ from what the rest of the trace implies.
    pub const CALLS: u32 = 86_000_001;
    pub const SENT: u32 = 86_000_003;
    pub const RECEIVED: u32 = 86_000_004;
    pub const SEQUENCE: u32 = 86_000_005;

    pub const STEP: u32 = 86_000_010;
    pub const STEP_LENGTH: u32 = 86_000_011;

    /// Where single calls or messages are missing, the exact totals of each interval stand at its end. A line has
    /// its length, one of the next three, and the amounts of that.
    pub const INTERVAL: u32 = 86_000_020;
    pub const OF_FUNCTION: u32 = 86_000_021;
    pub const OF_PEER: u32 = 86_000_022;
    pub const OF_REGION: u32 = 86_000_023;
    pub const TOTAL_COUNT: u32 = 86_000_024;
    pub const TOTAL_TIME: u32 = 86_000_025;
    pub const TOTAL_SENT: u32 = 86_000_026;
    pub const TOTAL_RECEIVED: u32 = 86_000_027;
    pub const TOTAL_COUNT_RECEIVED: u32 = 86_000_028;
    pub const TOTAL_EMPTY_POLLS: u32 = 86_000_029;
    pub const SHORTEST: u32 = 86_000_030;
    /// With a function, the line is about its calls of this size, and the messages that they sent.
    pub const SIZE_CLASS: u32 = 86_000_031;
    pub const TOTAL_MESSAGES: u32 = 86_000_032;

    /// Regions that overlap those of the usual type without nesting take the first of these that they fit.
    pub const OVERLAPPING_RANGES: std::ops::Range<u32> = 86_000_100..86_000_200;

    /// Sampled metrics, and the program's own values.
    pub const SAMPLES: u32 = 86_100_000;
    pub const VALUES: std::ops::Range<u32> = 86_200_000..87_000_000;

    /// Ends the label of a type whose values were multiplied to make them whole.
    pub const SCALED: (&str, f64) = (" [millionths]", 1e6);
}
