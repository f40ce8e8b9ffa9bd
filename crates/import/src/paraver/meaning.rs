//! What each event type stands for, and the names of its values.

use perfmpi_dataset::Name;
use perfmpi_paraver::labels::Labels;
use perfmpi_paraver::numbers::{self as n, own, state};
use rustc_hash::FxHashMap;

use crate::functions::without_version;
use crate::sink::AnnotationSink;

/// What lasts from a value of its type to the next zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slice {
    Mpi,
    /// The tracer's own work, which is no more useful than a call.
    Tracer,
    Cuda,
    OpenAcc,
    Kernel,
    NcclKernel,
    Graph,
    Copy,
    Region,
    LooseRegion,
}

impl Slice {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Mpi | Self::Tracer | Self::Cuda | Self::OpenAcc)
    }

    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::Kernel | Self::NcclKernel | Self::Graph | Self::Copy)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Slice(Slice),
    /// Says more of what begins at the same moment.
    Attribute,
    Value,
    Ignored,
}

pub struct Meanings {
    pub labels: Labels,
    known: FxHashMap<u32, Meaning>,
    names: FxHashMap<(u32, i64), Name>,
}

/// For a trace that has states, but no events for its calls.
pub fn call_in_state(state: u32) -> Option<&'static str> {
    Some(match state {
        state::RECEIVE => "MPI_Recv",
        state::SEND => "MPI_Send",
        state::PROBE => "MPI_Probe",
        state::WAIT => "MPI_Wait",
        state::IMMEDIATE_SEND => "MPI_Isend",
        state::IMMEDIATE_RECEIVE => "MPI_Irecv",
        state::SEND_RECEIVE => "MPI_Sendrecv",
        state::SYNCHRONISATION | state::COLLECTIVE => "MPI collective",
        _ => return None,
    })
}

impl Meanings {
    pub fn new(labels: Labels) -> Self {
        Self { labels, known: FxHashMap::default(), names: FxHashMap::default() }
    }

    pub fn of(&mut self, kind: u32) -> Meaning {
        *self.known.entry(kind).or_insert_with(|| find(&self.labels, kind))
    }

    /// With what its values were multiplied by.
    pub fn name_of_type(&mut self, kind: u32) -> (Name, f64) {
        let label = self.labels.of_type(kind);
        let plain = label.and_then(|label| label.strip_suffix(own::SCALED.0));
        let name = || plain.or(label).map_or_else(|| Name::new(&format!("type {kind}")), Name::new);
        (*self.names.entry((kind, 0)).or_insert_with(name), if plain.is_some() { own::SCALED.1 } else { 1.0 })
    }

    /// For a value other than 0.
    pub fn name(&mut self, slice: Slice, kind: u32, value: i64) -> Name {
        let labels = &self.labels;
        *self.names.entry((kind, value)).or_insert_with(|| match (slice, labels.of_value(kind, value)) {
            (Slice::Tracer, _) => {
                Name::new(if kind == n::TRACER_START { "(tracer starting)" } else { "(tracer writing)" })
            }
            (Slice::Region | Slice::LooseRegion, Some(label)) => {
                range_name(labels.of_type(kind).unwrap_or_default(), label)
            }
            (Slice::Cuda, Some(label)) => without_version(Name::new(label)),
            (_, Some(label)) => Name::new(label),
            (Slice::Mpi, None) => {
                Name::new(&perfmpi_paraver::mpi::function_of(value).unwrap_or(format!("MPI call {value}")))
            }
            (Slice::Kernel | Slice::NcclKernel, None) => Name::new(&format!("kernel {value}")),
            (_, None) => Name::new(&format!("value {value} of type {kind}")),
        })
    }

    /// The function, file and line of a label such as `71 (balance.F90, epoch2d)`.
    pub fn caller(&self, function: Option<i64>, line: Option<i64>) -> (Option<Name>, Option<Name>, Option<u32>) {
        let is_known = |label: &&str| !["End", "Unresolved", "_NOT_Found"].contains(label);
        let label = |kind, value: Option<i64>| self.labels.of_value(kind, value?).filter(is_known);
        // Long names come shortened, and then whole in brackets.
        let whole = |label: &'_ str| {
            label.strip_suffix(']').and_then(|it| it.split_once(" [")).map_or(label, |it| it.1).to_owned()
        };
        let place = label(n::CALLER_LINE, line).map(whole).and_then(|label| {
            let (line, rest) = label.split_once(" (")?;
            Some((Name::new(rest.split([',', ')']).next()?), line.parse().ok().filter(|&line: &u32| line > 0)?))
        });
        (label(n::CALLER, function).map(|label| Name::new(&whole(label))), place.map(|it| it.0), place.map(|it| it.1))
    }
}

/// nsys2prv puts the domain and a colon before a range's name, and the colon alone for the default domain.
fn range_name(of_type: &str, label: &str) -> Name {
    let has_domain = |(domain, name): &(&str, &str)| {
        of_type.starts_with("NVTX") && of_type.ends_with(domain) && !name.starts_with([' ', ':'])
    };
    let (domain, name) = label.split_once(':').filter(has_domain).unwrap_or(("", label));
    AnnotationSink::name((!domain.is_empty()).then(|| Name::new(domain)), name)
}

/// Whether the program chose the type's number.
pub fn is_users(kind: u32) -> bool {
    kind < 40_000_000 && !(9000..10_000).contains(&kind)
}

fn find(labels: &Labels, kind: u32) -> Meaning {
    let label = labels.of_type(kind).unwrap_or_default().to_lowercase();
    let is_users = is_users(kind);
    Meaning::Slice(match kind {
        n::POINT_TO_POINT..=n::MPI_IO => Slice::Mpi,
        n::TRACER_START | n::TRACER_FLUSH => Slice::Tracer,
        n::CUDA_CALL => Slice::Cuda,
        n::COPY if label.contains("call") => Slice::Cuda,
        n::COPY => Slice::Copy,
        n::KERNEL | n::OLD_KERNEL => Slice::Kernel,
        n::NCCL_KERNEL if label.contains("nccl") || labels.is_empty() => Slice::NcclKernel,
        n::GRAPH if label.contains("graph") || labels.is_empty() => Slice::Graph,
        _ if n::OPENACC.contains(&kind) => Slice::OpenAcc,
        n::USER_FUNCTION | n::PARALLEL_FUNCTION | n::RANGE | n::NCCL_RANGE => Slice::Region,
        n::LOOSE_RANGE => Slice::LooseRegion,
        _ if own::OVERLAPPING_RANGES.contains(&kind) => Slice::LooseRegion,
        _ if label.contains("nvtx") && kind.is_multiple_of(100) || is_users && labels.names_values(kind) => {
            Slice::Region
        }
        _ if is_users || [n::HARDWARE_COUNTERS, n::GPU_METRICS, own::VALUES].iter().any(|it| it.contains(&kind)) => {
            return Meaning::Value;
        }
        n::COLLECTIVE_SENT..=n::COMMUNICATOR
        | n::CALLER
        | n::CALLER_LINE
        | n::CORRELATION
        | n::COPY_BYTES
        | n::EXTRAE_COPY_BYTES => {
            return Meaning::Attribute;
        }
        own::CALLS..=own::TOTAL_MESSAGES => return Meaning::Attribute,
        _ => return if n::GEOMETRY.contains(&kind) { Meaning::Attribute } else { Meaning::Ignored },
    })
}
