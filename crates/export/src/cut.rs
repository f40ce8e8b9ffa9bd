//! The ranks and the time that are exported.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{Dataset, Name, Row, Span, ranges, tables};
use rustc_hash::FxHashMap;

pub struct Cut<'a> {
    pub(crate) dataset: &'a Dataset,
    /// Open at an end that the user did not cut, so that `MPI_Init` and `MPI_Finalize` are in.
    pub(crate) span: [Span; 1],
    /// In order. Every format numbers them from its first, whichever ranks they are.
    pub(crate) members: Vec<tables::Process>,
    places: FxHashMap<u32, u32>,
    /// The first member on each host.
    pub(crate) hosts: BTreeMap<Name, u32>,
}

impl<'a> Cut<'a> {
    pub fn new(dataset: &'a Dataset, members: Vec<tables::Process>, from_ns: Option<i64>, to_ns: Option<i64>) -> Self {
        let places = members.iter().map(|member| member.process).zip(0..).collect();
        let hosts = members.iter().enumerate().rev().map(|(place, member)| (member.host, place as u32)).collect();
        Self { dataset, span: [(from_ns.unwrap_or(i64::MIN), to_ns.unwrap_or(i64::MAX))], members, places, hosts }
    }

    /// Whether some rank made calls in it that were not kept.
    pub fn has_gaps(&self) -> Result<bool> {
        let mut found = false;
        self.scan(|gap: &tables::Gap| found |= self.place(gap.process, (gap.start_ns, gap.end_ns)).is_some())?;
        Ok(found)
    }

    pub(crate) fn scan<R: Row>(&self, visit: impl FnMut(&R)) -> Result<()> {
        self.dataset.during(&self.span).scan(visit)
    }

    pub(crate) fn member(&self, process: u32) -> Option<u32> {
        self.places.get(&process).copied()
    }

    /// The part of `span` that is exported, if there is any.
    pub(crate) fn clip(&self, (start_ns, end_ns): Span) -> Option<Span> {
        let part = (start_ns.max(self.span[0].0), end_ns.min(self.span[0].1));
        (part.0 < part.1 || part.0 == part.1 && start_ns == end_ns).then_some(part)
    }

    pub(crate) fn place(&self, process: u32, span: Span) -> Option<(u32, Span)> {
        self.member(process).zip(self.clip(span))
    }

    pub(crate) fn life(&self, member: u32) -> Option<Span> {
        let process = &self.members[member as usize];
        self.clip((process.start_ns?.min(process.end_ns), process.end_ns))
    }

    pub(crate) fn rank(&self, member: u32) -> u32 {
        self.members[member as usize].rank.unwrap_or(member)
    }

    /// The members of each communicator that has any, by its number. The first is of them all.
    pub(crate) fn communicators(&self) -> Result<Communicators> {
        let everyone: Vec<u32> = (0..self.members.len() as u32).collect();
        let mut all = Communicators { numbers: FxHashMap::default(), members: vec![everyone] };
        let mut has_world = false;
        for row in self.dataset.rows::<tables::Communicator>()? {
            let processes = ranges::parse(row.members.0).unwrap_or_default().into_iter().flatten();
            let members: Vec<u32> = processes.filter_map(|process| self.member(process)).collect();
            if members.len() == self.members.len() && !std::mem::replace(&mut has_world, true) {
                all.numbers.insert(row.communicator, 0);
            } else if !members.is_empty() {
                all.numbers.insert(row.communicator, all.members.len() as u32);
                all.members.push(members);
            }
        }
        Ok(all)
    }
}

pub struct Communicators {
    numbers: FxHashMap<u32, u32>,
    pub members: Vec<Vec<u32>>,
}

impl Communicators {
    pub fn number(&self, communicator: Option<u32>) -> Option<u32> {
        self.numbers.get(&communicator?).copied()
    }

    /// A member's rank in one of them.
    pub fn rank_in(&self, number: u32, member: u32) -> Option<u32> {
        self.members[number as usize].binary_search(&member).ok().map(|rank| rank as u32)
    }
}
