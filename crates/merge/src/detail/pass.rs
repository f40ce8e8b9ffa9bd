//! The units of the third pass: groups of processes, which translate, and shards, which match.

use anyhow::Result;
use indicatif::ProgressBar;
use perfmpi_dataset::Draft;
use rayon::prelude::*;

use super::outbox::{Outbox, Share};
use super::translate::{DetailTables, Translator};
use crate::batches::{self, Batch};
use crate::counters::CounterSummary;
use crate::job::Job;
use crate::matching::collectives::CollectiveMatcher;
use crate::matching::messages::MessageMatcher;
use crate::matching::one_sided::OneSidedMatcher;
use crate::matching::waits::{Delay, Waits};
use crate::table_set::table_set;

/// The numbers of groups and of shards follow from the amount of detail alone, so that the dataset does not depend on
/// the number of cores and tasks. Each is a power of two, with up to so many decompressed bytes for each.
const BYTES_PER_SHARD: u64 = 256 << 20;
const MIN_SHARDS: u64 = 8;
const MAX_SHARDS: u64 = 64;

pub struct DetailSummary {
    /// By process.
    pub damaged_bytes: Vec<u64>,
    /// Messages whose two ends had the same sequence number, but not the same size or a possible order.
    pub doubtful_messages: u64,
}

/// Some of the processes, and the tables that they write to.
pub struct Group<'a> {
    first: usize,
    pub translators: Vec<Translator<'a>>,
    tables: DetailTables,
    pub outbox: Outbox,
}

impl Group<'_> {
    pub fn translate(&mut self, batch: &Batch) -> Result<()> {
        self.outbox.clear();
        let own = self.first..self.first + self.translators.len();
        for (at, runs) in batch.runs.iter().filter(|(at, _)| own.contains(at)) {
            self.translators[at - self.first].translate(runs, &mut self.tables, &mut self.outbox)?;
        }
        Ok(())
    }

    pub fn finish(mut self, counters: &[CounterSummary]) -> Result<Vec<u64>> {
        let own = self.translators.iter_mut().zip(&counters[self.first..]);
        for (translator, counters) in own {
            translator.finish(counters, &mut self.tables)?;
        }
        self.tables.finish()?;
        Ok(self.translators.iter().map(|translator| translator.damaged_bytes).collect())
    }
}

/// The messages, collectives and one-sided targets that hash to one number.
pub struct Shard {
    messages: MessageMatcher,
    collectives: CollectiveMatcher,
    one_sided: OneSidedMatcher,
    tables: MatchedTables,
}

table_set!(MatchedTables { messages: Message, collectives: Collective });

impl Shard {
    /// `shares` are what each group has for it in one batch. `is_whole` takes a process's place in the job.
    pub fn absorb<'a>(
        &mut self,
        job: &Job,
        shares: impl Iterator<Item = &'a Share> + Clone,
        horizon_ns: i64,
        is_whole: impl Fn(usize) -> bool,
    ) -> Result<Vec<Delay>> {
        let Self { messages, collectives, one_sided, tables } = self;
        let mut delays = Vec::new();
        let halves = shares.clone().flat_map(|share| &share.messages);
        let calls = shares.clone().flat_map(|share| &share.collectives);
        for row in messages.absorb(halves, horizon_ns, &|process| job.find(process).is_some_and(&is_whole), &mut delays)
        {
            tables.messages.push(row)?;
        }
        let settled = collectives.absorb(calls, horizon_ns, &job.members_in_world, &mut delays);
        for row in settled {
            tables.collectives.push(row)?;
        }
        one_sided.absorb(shares.flat_map(|share| &share.one_sided), horizon_ns, &mut delays);
        Ok(delays)
    }

    /// Returns the number of doubtful messages.
    pub fn finish(self) -> Result<u64> {
        self.tables.finish()?;
        Ok(self.messages.settled.doubtful)
    }
}

pub struct Pass<'a> {
    pub job: &'a Job,
    pub counters: &'a [CounterSummary],
    pub draft: &'a Draft,
    pub batches: Vec<Batch>,
    /// The number of shards, and the most groups.
    pub width: usize,
}

impl<'a> Pass<'a> {
    pub fn new(job: &'a Job, counters: &'a [CounterSummary], draft: &'a Draft) -> Self {
        let shards = batches::total_bytes(&job.processes).div_ceil(BYTES_PER_SHARD).clamp(MIN_SHARDS, MAX_SHARDS);
        Self {
            job,
            counters,
            draft,
            batches: batches::plan(&job.processes),
            width: shards.next_power_of_two() as usize,
        }
    }

    fn group_size(&self) -> usize {
        self.job.processes.len().div_ceil(self.width)
    }

    pub fn groups(&self) -> usize {
        self.job.processes.len().div_ceil(self.group_size())
    }

    pub fn group(&self, number: usize) -> Group<'a> {
        let first = number * self.group_size();
        Group {
            first,
            translators: self.job.processes[first..].iter().take(self.group_size()).map(Translator::new).collect(),
            tables: DetailTables::new(self.draft, number),
            outbox: Outbox::new(self.width),
        }
    }

    pub fn shard(&self, number: usize) -> Shard {
        Shard {
            messages: MessageMatcher::default(),
            collectives: CollectiveMatcher::default(),
            one_sided: OneSidedMatcher::default(),
            tables: MatchedTables::new(self.draft, number),
        }
    }

    /// In one process, where everything takes each batch together.
    pub fn run_alone(&self, progress: &ProgressBar) -> Result<DetailSummary> {
        let mut groups: Vec<Group> = (0..self.groups()).map(|number| self.group(number)).collect();
        let mut shards: Vec<Shard> = (0..self.width).map(|number| self.shard(number)).collect();
        let mut waits = Waits::new(self.draft);
        let mut delays = Vec::new();
        let mut horizon_ns = i64::MIN;
        progress.set_length(self.batches.len() as u64);
        for batch in progress.wrap_iter(self.batches.iter()) {
            let (translated, waited) = rayon::join(
                || groups.par_iter_mut().try_for_each(|group| group.translate(batch)),
                || waits.absorb(std::mem::take(&mut delays), horizon_ns),
            );
            translated.and(waited)?;
            horizon_ns = batch.horizon_ns;

            let translators: Vec<&[Translator]> = groups.iter().map(|group| &group.translators[..]).collect();
            let outboxes: Vec<&Outbox> = groups.iter().map(|group| &group.outbox).collect();
            let is_whole = |place: usize| translators[place / self.group_size()][place % self.group_size()].is_whole();
            let match_shard = |(number, shard): (usize, &mut Shard)| {
                let shares = outboxes.iter().map(|outbox| &outbox.shares[number]);
                shard.absorb(self.job, shares, horizon_ns, is_whole)
            };
            delays = shards.par_iter_mut().enumerate().map(match_shard).collect::<Result<Vec<_>>>()?;
        }
        waits.absorb(delays, horizon_ns)?;
        waits.finish()?;
        let doubtful_messages = shards.into_par_iter().map(Shard::finish).sum::<Result<u64>>()?;
        let damaged_bytes =
            groups.into_par_iter().map(|group| group.finish(self.counters)).collect::<Result<Vec<_>>>()?;
        Ok(DetailSummary { damaged_bytes: damaged_bytes.concat(), doubtful_messages })
    }
}
