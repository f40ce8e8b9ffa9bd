//! Gives names their types and values, and writes the `.pcf` file that explains them.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use perfmpi_dataset::tables::{Function, Site};
use perfmpi_dataset::{ByAddress, CallClass, Name};
use perfmpi_paraver::labels::escape;
use perfmpi_paraver::mpi;
use perfmpi_paraver::numbers::{self as n, own, state};
use rustc_hash::FxHashMap;

use super::lines::Event;
use super::text::one_line;
use crate::cut::Cut;
use crate::series::{CounterTrack, Origin};
use crate::timeline::Legend;

const OPTIONS: &str = "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\nFLAG_ICONS ENABLED\n\
    NUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37\n\n\nDEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\n";

const TYPES: [(u32, &str); 45] = [
    (n::APPLICATION, "Application"),
    (n::PROCESS_ID, "Process IDentifier"),
    (n::COLLECTIVE_SENT, "Send Size in MPI Global OP"),
    (n::COLLECTIVE_RECEIVED, "Recv Size in MPI Global OP"),
    (n::IS_ROOT, "Root in MPI Global OP"),
    (n::COMMUNICATOR, "Communicator in MPI Global OP"),
    (n::CALLER, "Caller at level 1"),
    (n::CALLER_LINE, "Caller line at level 1"),
    (n::CUDA_CALL, "CUDA library call"),
    (n::COPY, "CUDA memcpy kernel"),
    (n::COPY_BYTES, "Memcopy size"),
    (n::KERNEL, "CUDA kernel"),
    (n::NCCL_KERNEL, "NCCL kernel"),
    (n::GRAPH, "CUDA graph"),
    (*n::OPENACC.start(), "OpenACC"),
    (n::RANGE, "Regions and NVTX ranges"),
    (n::CORRELATION, "Correlation ID"),
    (9101, "Kernel GrdX"),
    (9102, "Kernel GrdY"),
    (9103, "Kernel GrdZ"),
    (9104, "Kernel BlkX"),
    (9105, "Kernel BlkY"),
    (9106, "Kernel BlkZ"),
    (9107, "Kernel static shared memory [B]"),
    (9108, "Kernel dynamic shared memory [B]"),
    (9109, "Kernel local memory [B]"),
    (9110, "Kernel Registers/Thread"),
    (own::CALLS, "Polls that this stands for"),
    (own::SENT, "Bytes sent"),
    (own::RECEIVED, "Bytes received"),
    (own::SEQUENCE, "Number of the collective on its communicator"),
    (own::STEP, "Step that ends"),
    (own::STEP_LENGTH, "Length of the step [ns]"),
    (own::INTERVAL, "Totals: length of the interval [ns]"),
    (own::OF_FUNCTION, "Totals: of function"),
    (own::OF_PEER, "Totals: with task"),
    (own::OF_REGION, "Totals: of region"),
    (own::TOTAL_COUNT, "Totals: calls, regions or messages sent"),
    (own::TOTAL_TIME, "Totals: time [ns]"),
    (own::TOTAL_SENT, "Totals: bytes sent"),
    (own::TOTAL_RECEIVED, "Totals: bytes received"),
    (own::TOTAL_COUNT_RECEIVED, "Totals: messages received"),
    (own::TOTAL_EMPTY_POLLS, "Totals: polls that found nothing"),
    (own::SHORTEST, "Totals: shortest call [ns]"),
    (own::SIZE_CLASS, "Totals: of sizes from [B]"),
];

/// How a function is drawn.
#[derive(Clone, Copy)]
pub struct FunctionStyle {
    pub event: Event,
    pub state: u32,
}

#[derive(Default)]
pub struct Labels {
    types: BTreeMap<u32, String>,
    /// By type: the names of its values.
    values: BTreeMap<u32, BTreeMap<i64, Name>>,
    numbers: FxHashMap<(u32, ByAddress), i64>,
    functions: FxHashMap<ByAddress, FunctionStyle>,
    sites: FxHashMap<u32, Site>,
    callers: FxHashMap<u32, Vec<Event>>,
    /// By number of the series: its type, and what its values are multiplied by.
    series: Vec<(u32, f64)>,
}

fn type_and_state(function: &Function) -> (u32, u32) {
    let either =
        |blocking: u32, immediate: u32| (n::POINT_TO_POINT, if function.blocking { blocking } else { immediate });
    match function.class {
        CallClass::Send => either(state::SEND, state::IMMEDIATE_SEND),
        CallClass::Receive => either(state::RECEIVE, state::IMMEDIATE_RECEIVE),
        CallClass::SendReceive => (n::POINT_TO_POINT, state::SEND_RECEIVE),
        CallClass::Probe => (n::POINT_TO_POINT, state::PROBE),
        CallClass::Completion => (n::OTHER_MPI, state::WAIT),
        CallClass::AllToAll | CallClass::OneToAll | CallClass::AllToOne | CallClass::Prefix | CallClass::Neighbour => {
            (n::COLLECTIVE, state::COLLECTIVE)
        }
        CallClass::File => (n::MPI_IO, state::IO),
        CallClass::OneSided if ["create", "allocate", "free"].iter().any(|word| function.function.0.contains(word)) => {
            (n::ONE_SIDED, state::OTHER)
        }
        CallClass::OneSided => (n::ONE_SIDED, state::MEMORY_TRANSFER),
        _ => (n::OTHER_MPI, state::OTHER),
    }
}

impl Labels {
    pub fn new(cut: &Cut, legend: &Legend) -> Result<Self> {
        let known = TYPES.into_iter().chain(mpi::TYPES).chain([(own::TOTAL_MESSAGES, "Totals: messages of that size")]);
        let sites = cut.dataset.rows()?.into_iter().map(|site: Site| (site.site, site)).collect();
        let types = known.map(|(kind, label)| (kind, label.into())).collect();
        let mut labels = Self { types, sites, ..Self::default() };
        labels.values.insert(n::APPLICATION, [(1, Name("Begin"))].into());
        labels.add_functions(cut.dataset.rows()?);
        let mut sampled = own::SAMPLES..;
        let mut hardware = n::GPU_METRICS.chain(own::VALUES.rev());
        let mut programs = own::VALUES;
        for &CounterTrack { name, unit, origin } in &legend.series.all {
            let (kind, label, scale) = match origin {
                Origin::Sample => (sampled.next(), format!("{name} [{unit}]"), 1.0),
                Origin::Hardware => (hardware.next(), name.to_string(), 1.0),
                Origin::Program => (programs.next(), format!("{name}{}", own::SCALED.0), own::SCALED.1),
            };
            let kind = kind.unwrap_or(own::VALUES.end);
            labels.types.insert(kind, label);
            labels.series.push((kind, scale));
        }
        Ok(labels)
    }

    fn add_functions(&mut self, functions: Vec<Function>) {
        // Extrae has one number for both.
        let has_plain_init = functions.iter().any(|function| function.function.0 == "MPI_Init");
        for (free, function) in (mpi::FIRST_FREE..).zip(functions) {
            let name = function.function;
            let (kind, state) = type_and_state(&function);
            let event =
                mpi::number_of(if name.0 == "MPI_Init_thread" && !has_plain_init { "MPI_Init" } else { name.0 })
                    .unwrap_or((kind, free));
            self.values.entry(event.0).or_default().insert(event.1, name);
            self.functions.insert(ByAddress(name), FunctionStyle { event, state });
        }
    }

    pub fn function(&mut self, name: Name) -> FunctionStyle {
        if let Some(&style) = self.functions.get(&ByAddress(name)) {
            return style;
        }
        let style =
            FunctionStyle { event: (n::OTHER_MPI, mpi::FIRST_FREE + self.functions.len() as i64), state: state::OTHER };
        self.values.entry(n::OTHER_MPI).or_default().insert(style.event.1, name);
        self.functions.insert(ByAddress(name), style);
        style
    }

    /// Values are numbered from 1 in each type.
    pub fn event(&mut self, kind: u32, name: Name) -> Event {
        let value = self.numbers.entry((kind, ByAddress(name))).or_insert_with(|| {
            let values = self.values.entry(kind).or_default();
            let value = values.len() as i64 + 1;
            values.insert(value, name);
            value
        });
        (kind, *value)
    }

    pub fn callers(&mut self, site: u32) -> &[Event] {
        if !self.callers.contains_key(&site) {
            let Site { symbol, file, line, module, .. } = self.sites.get(&site).copied().unwrap_or_default();
            let last_part = |path: Name| path.0.rsplit('/').next().unwrap_or_default();
            let place = file
                .zip(line)
                .map(|(file, line)| Name::new(&format!("{line} ({}, {})", last_part(file), last_part(module))));
            let named = [(n::CALLER, symbol), (n::CALLER_LINE, place)];
            let events = named.into_iter().filter_map(|(kind, name)| Some(self.event(kind, name?))).collect();
            self.callers.insert(site, events);
        }
        &self.callers[&site]
    }

    pub fn counter_value(&self, series: u32, value: f64) -> Event {
        let (kind, scale) = self.series[series as usize];
        (kind, (value * scale).round() as i64)
    }

    pub fn to_pcf(&self) -> Result<String> {
        let mut text = format!("{OPTIONS}STATES\n");
        for (number, (label, _)) in (0..).zip(state::ALL) {
            writeln!(text, "{number}    {label}")?;
        }
        text += "\n\nSTATES_COLOR\n";
        for (number, (_, [r, g, b])) in (0..).zip(state::ALL) {
            writeln!(text, "{number}    {{{r},{g},{b}}}")?;
        }
        let overlapping = self.values.keys().filter(|kind| !self.types.contains_key(kind));
        let overlapping: Vec<(u32, String)> = (1..)
            .zip(overlapping)
            .map(|(lane, &kind)| (kind, format!("Regions and NVTX ranges, overlapping {lane}")))
            .collect();
        for (kind, label) in self.types.iter().chain(overlapping.iter().map(|(kind, label)| (kind, label))) {
            let is_mpi = mpi::TYPES.iter().any(|known| known.0 == *kind);
            let gradient = if is_mpi {
                9
            } else if *kind >= own::SAMPLES {
                7
            } else {
                0
            };
            writeln!(text, "\n\nEVENT_TYPE\n{gradient}    {kind}    {}", escape(&one_line(label)))?;
            if let Some(values) = self.values.get(kind) {
                writeln!(text, "VALUES\n0    {}", if is_mpi { "Outside MPI" } else { "End" })?;
                for (value, name) in values {
                    writeln!(text, "{value}    {}", escape(&one_line(name.0)))?;
                }
            }
        }
        Ok(text + "\n")
    }
}
