//! Which ranks and which time a report is about.

use anyhow::{Context, Result, ensure};
use perfmpi_dataset::{ByAddress, CallClass, Dataset, During, Ending, Name, tables};
use rustc_hash::FxHashMap;

use crate::axis::{Axis, Span, clip, seconds};
use crate::selection::Selection;
use crate::units;
use crate::worlds::{self, World};

const MOST_BINS: usize = 480;
const FEWEST_BINS: usize = 24;
/// Ranks times bins, which bounds the memory of the analysis and the size of the page.
const MOST_CELLS: usize = 160_000;

/// A recorded rank of the chosen world. Its place among them is its "row".
pub struct Member {
    pub process: tables::Process,
    pub rank: u32,
    /// From the return of `MPI_Init` to the call of `MPI_Finalize`.
    pub life: Span,
    pub selected: bool,
}

impl Member {
    /// Whether it ended its recording itself.
    pub fn has_left(&self) -> bool {
        self.is_whole() || matches!(self.process.ending, Ending::Abort | Ending::Exit | Ending::Signal)
    }

    /// Whether it made no call after its end.
    pub fn is_whole(&self) -> bool {
        matches!(self.process.ending, Ending::Finalize | Ending::TraceEnd)
    }

    /// Whether its recording stops short, in this call.
    pub fn ends_in(&self, call: &tables::OpenCall) -> bool {
        !self.has_left() && call.at_ns >= self.life.1
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Starts or ends MPI, and so lies outside the run.
    Lifecycle,
    Collective {
        can_wait: bool,
    },
    PointToPoint {
        can_wait: bool,
    },
    Other,
}

pub struct Scope<'a> {
    pub dataset: &'a Dataset,
    pub axis: Axis,
    pub members: Vec<Member>,
    pub narrowed: bool,
    pub world: World,
    pub worlds: Vec<World>,
    /// The axis's span, but open at an end that is the run's, since what lies beyond that is counted there.
    reach: [Span; 1],
    after_first_end: [Span; 1],
    rows: Vec<Option<usize>>,
    functions: FxHashMap<ByAddress, (Role, tables::Function)>,
}

impl<'a> Scope<'a> {
    pub fn new(dataset: &'a Dataset, selection: &Selection) -> Result<Self> {
        let processes = dataset.rows::<tables::Process>()?;
        let worlds = worlds::read(dataset, &processes)?;
        let world = *worlds.get(selection.world as usize).with_context(|| {
            format!("the job has no world {}; its worlds are 0 to {}", selection.world, worlds.len() - 1)
        })?;
        let member = |(rank, process): (u32, tables::Process)| Member {
            rank,
            life: (process.start_ns.unwrap_or(process.end_ns).min(process.end_ns), process.end_ns),
            selected: selection.ranks.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&rank))),
            process,
        };
        let in_world = processes.into_iter().filter_map(|process| Some((world.rank_of(process.process)?, process)));
        let members: Vec<Member> = in_world.map(member).collect();
        let last_rank = world.size.saturating_sub(1);
        ensure!(
            members.iter().any(|member| member.selected),
            "none of those ranks was recorded; the job has ranks 0 to {last_rank}"
        );
        let mut rows = vec![None; world.size as usize];
        members.iter().enumerate().for_each(|(row, member)| rows[member.rank as usize] = Some(row));

        let end_ns = members.iter().map(|member| member.life.1).max().unwrap_or(0).max(0);
        let spawned_ns = members.iter().map(|member| member.life.0).min().filter(|_| world.id > 0);
        let span = (selection.from_ns.or(spawned_ns).unwrap_or(0), selection.to_ns.unwrap_or(end_ns).min(end_ns));
        let has_times = selection.from_ns.or(selection.to_ns).is_some();
        ensure!(
            !has_times || span.0 < span.1,
            "that range holds none of the run, which lasts {}",
            units::seconds(seconds(end_ns))
        );
        let axis = Axis::new(span, (MOST_CELLS / members.len()).clamp(FEWEST_BINS, MOST_BINS));
        let functions = dataset
            .rows::<tables::Function>()?
            .iter()
            .map(|function| (ByAddress(function.function), (role(function), *function)))
            .collect();
        let first_end_ns = members.iter().map(|member| member.life.1).min().unwrap_or(0);
        let last_start_ns = members.iter().map(|member| member.life.0).max().unwrap_or(0);
        let from_ns = if span.0 <= last_start_ns { i64::MIN } else { span.0 };
        Ok(Self {
            reach: [(from_ns, if span.1 >= first_end_ns { i64::MAX } else { span.1 })],
            after_first_end: [(first_end_ns, i64::MAX)],
            dataset,
            axis,
            members,
            narrowed: has_times || selection.ranks.is_some(),
            world,
            worlds,
            rows,
            functions,
        })
    }

    /// For tables whose rows outside the report's time do not matter.
    pub fn inside(&self) -> During<'_> {
        self.dataset.during(&self.reach)
    }

    /// For what the ranks were doing when their recordings ended.
    pub fn after_first_end(&self) -> During<'_> {
        self.dataset.during(&self.after_first_end)
    }

    #[inline]
    pub fn row(&self, process: u32) -> Option<usize> {
        self.rows[self.world.rank_of(process)? as usize]
    }

    #[inline]
    pub fn selected_row(&self, process: u32) -> Option<usize> {
        self.row(process).filter(|&row| self.members[row].selected)
    }

    pub fn selected(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| member.selected)
    }

    pub fn state(&self) -> perfmpi_dataset::JobState {
        self.dataset.manifest.state_and_warnings(self.world.id).0
    }

    pub fn uses_mpi(&self) -> bool {
        self.dataset.manifest.uses_mpi()
    }

    /// Whether there is only another tool's trace, which has no samples of processes and hosts.
    pub fn is_imported(&self) -> bool {
        self.dataset.manifest.only_import().is_some()
    }

    /// Whether the report begins where the run does.
    pub fn has_the_start(&self) -> bool {
        self.members.iter().any(|member| member.life.0 >= self.axis.span.0)
    }

    /// When what was there from the first step began.
    pub fn beginning(&self) -> String {
        match self.has_the_start() {
            true => "the start".into(),
            false => format!("{} or earlier", units::seconds(seconds(self.axis.span.0))),
        }
    }

    pub fn ranks_missing(&self) -> Vec<u32> {
        (0..self.world.size).filter(|&rank| self.rows[rank as usize].is_none()).collect()
    }

    /// For a name that was read from the dataset.
    #[inline]
    pub fn role(&self, function: Name) -> Role {
        self.functions.get(&ByAddress(function)).map_or(Role::Other, |known| known.0)
    }

    pub fn is_collective(&self, function: Name) -> bool {
        matches!(self.role(function), Role::Collective { .. })
    }

    /// For a name that was read from the dataset.
    pub fn function(&self, function: Name) -> tables::Function {
        let unknown = tables::Function { function, class: CallClass::Other, blocking: true };
        self.functions.get(&ByAddress(function)).map_or(unknown, |known| known.1)
    }

    /// The part of an interval in which the rank can have made calls.
    #[inline]
    pub fn within_life(&self, row: usize, span: Span) -> Span {
        clip(span, clip(self.members[row].life, (0, i64::MAX)))
    }

    /// For a selected rank: its row, and how much of what it counted during `span` belongs in the report.
    #[inline]
    pub fn weigh(&self, process: u32, span: Span) -> Option<(usize, f64)> {
        let row = self.selected_row(process)?;
        Some((row, self.axis.share(self.within_life(row, span)))).filter(|&(_, share)| share > 0.0)
    }

    /// Seconds of a bin for which the rank was running.
    pub fn alive_s(&self, row: usize, bin: usize) -> f64 {
        let (start, end) = clip(self.members[row].life, self.axis.bin(bin));
        seconds(end - start)
    }
}

fn role(function: &tables::Function) -> Role {
    match function.class {
        CallClass::Lifecycle => Role::Lifecycle,
        CallClass::AllToAll
        | CallClass::OneToAll
        | CallClass::AllToOne
        | CallClass::Prefix
        | CallClass::Neighbour
        | CallClass::Communicator => Role::Collective { can_wait: function.blocking },
        CallClass::Send | CallClass::Receive | CallClass::SendReceive => {
            Role::PointToPoint { can_wait: function.blocking }
        }
        CallClass::Probe | CallClass::Completion => Role::PointToPoint { can_wait: true },
        // The time of other calls on windows and files varies with the work that they do.
        _ if function.function.0 == "MPI_Win_fence" => Role::Collective { can_wait: true },
        _ => Role::Other,
    }
}
