//! What each rank of an unfinished job was doing when it last wrote, and whom it was waiting for.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{CallClass, Ending, JobState, Name, ThreadState, ranges, tables};

use super::pending;
use super::run::Run;
use crate::places::Place;

/// A stack sample this near to a rank's end shows where it was.
const RECENT_NS: i64 = 5_000_000_000;

/// A call, or a loop of polls, that had not ended.
#[derive(Clone, Copy)]
pub struct Blocked {
    pub function: Name,
    pub since_ns: i64,
    pub peer: Option<usize>,
    /// Of the request that it waits for, if that is how the peer is known.
    pub tag: Option<i32>,
    /// Its communicator and number, if it is a collective.
    pub collective: Option<(u32, u64)>,
    site: Option<u32>,
}

#[derive(Clone, Default)]
pub struct LastSeen {
    pub end_ns: i64,
    /// The end of the last interval in which it finished a call.
    pub active_ns: i64,
    /// The longest that it had gone without finishing one before that, once the steps had begun.
    pub longest_pause_ns: i64,
    pub blocked: Option<Blocked>,
    pub is_finalizing: bool,
    /// By communicator: the number of the last collective that it has finished.
    finished: BTreeMap<u32, u64>,
    sample: Option<tables::StackSample>,
}

impl LastSeen {
    /// Of the call that it is in, or else of its last one.
    fn site(&self) -> Option<u32> {
        self.blocked.and_then(|call| call.site).or(self.sample.and_then(|sample| sample.site))
    }
}

fn origins(run: &Run, ranks: &[LastSeen]) -> Result<BTreeMap<(usize, u32), Place>> {
    let mut calls: BTreeMap<(usize, u32, Place), u64> = BTreeMap::new();
    run.scope.dataset.scan(|call: &tables::CallSample| {
        if let Some((row, site)) = run.scope.row(call.process).zip(call.site)
            && ranks[row].site() == Some(site)
            && let Some(origin) = run.places.origin(call)
        {
            *calls.entry((row, site, origin)).or_default() += call.calls;
        }
    })?;
    let mut rarest_first: Vec<_> = calls.into_iter().collect();
    rarest_first.sort_by_key(|&(_, calls)| calls);
    Ok(rarest_first.into_iter().map(|((row, site, origin), _)| ((row, site), origin)).collect())
}

pub struct Standstill<'a> {
    run: &'a Run<'a>,
    pub ranks: Vec<LastSeen>,
    members: BTreeMap<u32, Name>,
    /// By row and site: the line that most of its calls come from.
    origins: BTreeMap<(usize, u32), Place>,
}

impl<'a> Standstill<'a> {
    /// `None` if the job has finished, or the report ends before it does.
    pub fn read(run: &'a Run) -> Result<Option<Self>> {
        let (scope, dataset, from_ns) = (run.scope, run.scope.dataset, run.scope.axis.span.0);
        let reaches_the_end = scope.members.iter().all(|member| member.life.1 <= scope.axis.span.1.max(0));
        if scope.state() == JobState::Finished || !reaches_the_end {
            return Ok(None);
        }
        let fresh = |member: &crate::scope::Member| LastSeen {
            end_ns: member.life.1,
            active_ns: member.life.0,
            is_finalizing: member.process.ending == Ending::Finalize,
            ..LastSeen::default()
        };
        let mut ranks: Vec<LastSeen> = scope.members.iter().map(fresh).collect();
        dataset.scan(|counter: &tables::Counter| {
            let Some(rank) = scope.row(counter.process).map(|row| &mut ranks[row]) else { return };
            rank.end_ns = rank.end_ns.max(counter.end_ns);
            if counter.calls > counter.empty_polls {
                rank.longest_pause_ns =
                    rank.longest_pause_ns.max(counter.start_ns - rank.active_ns.max(run.steady.span.0));
                rank.active_ns = counter.end_ns;
            } else if counter.empty_polls > 0 && counter.end_ns >= rank.end_ns {
                let (function, since_ns) = (counter.function, counter.end_ns);
                rank.blocked =
                    Some(Blocked { function, since_ns, peer: None, tag: None, collective: None, site: None });
            }
        })?;
        for rank in &mut ranks {
            let is_polling =
                |polls: &Blocked| polls.since_ns > rank.active_ns && polls.since_ns + RECENT_NS / 2 >= rank.end_ns;
            let since_ns = rank.active_ns.max(from_ns);
            rank.blocked = rank.blocked.filter(is_polling).map(|polls| Blocked { since_ns, ..polls });
        }
        scope.after_first_end().scan(|call: &tables::OpenCall| {
            let Some(rank) =
                scope.row(call.process).map(|row| &mut ranks[row]).filter(|rank| call.at_ns >= rank.end_ns)
            else {
                return;
            };
            rank.is_finalizing |= call.function.0 == "MPI_Finalize";
            // Of several threads, the one that has stopped last is no listener.
            let is_poll = !scope.function(call.function).blocking;
            if !is_poll && rank.blocked.is_none_or(|other| other.site.is_none() || other.since_ns < call.since_ns) {
                let (peer, collective) =
                    (call.peer.and_then(|peer| scope.row(peer)), call.communicator.zip(call.sequence));
                rank.blocked = Some(Blocked {
                    function: call.function,
                    since_ns: call.since_ns,
                    peer,
                    tag: None,
                    collective,
                    site: call.site,
                });
            }
        })?;
        dataset.scan(|counter: &tables::CollectiveCounter| {
            if let Some(row) = scope.row(counter.process) {
                let finished = ranks[row].finished.entry(counter.communicator).or_default();
                *finished = counter.last_sequence.max(*finished);
            }
        })?;
        dataset.scan(|sample: &tables::StackSample| {
            let Some(rank) = scope.row(sample.process).map(|row| &mut ranks[row]) else { return };
            let is_in_that_call = rank
                .blocked
                .is_some_and(|call| sample.function == Some(call.function) && sample.at_ns >= call.since_ns);
            let is_outside = rank.blocked.is_none_or(|call| call.site.is_none()) && sample.thread == 0;
            if (is_in_that_call || is_outside) && sample.at_ns + RECENT_NS >= rank.end_ns {
                rank.sample = Some(*sample);
            }
        })?;
        ranks.iter_mut().filter(|rank| rank.is_finalizing).for_each(|rank| rank.blocked = None);
        let awaits_requests = |call: &Blocked| scope.function(call.function).class == CallClass::Completion;
        let wait = |(row, rank): (usize, &LastSeen)| Some((row, rank.blocked.filter(awaits_requests)?.since_ns));
        for (row, (peer, tag)) in pending::unanswered(scope, &ranks.iter().enumerate().filter_map(wait).collect())? {
            ranks[row].blocked = ranks[row].blocked.map(|call| Blocked { peer: Some(peer), tag: Some(tag), ..call });
        }
        let members = dataset.rows()?.iter().map(|it: &tables::Communicator| (it.communicator, it.members)).collect();
        let origins = origins(run, &ranks)?;
        Ok(Some(Self { run, ranks, members, origins }))
    }

    /// Whom a blocked row waits for. Empty if that is not known.
    pub fn awaited(&self, row: usize) -> Vec<usize> {
        let Some(call) = self.ranks[row].blocked else { return Vec::new() };
        let Some((communicator, sequence)) = call.collective else { return call.peer.into_iter().collect() };
        let members =
            self.members.get(&communicator).and_then(|members| ranges::parse(members.0).ok()).unwrap_or_default();
        let has_come = |&other: &usize| {
            let LastSeen { blocked, finished, .. } = &self.ranks[other];
            blocked.is_some_and(|own| (own.function, own.collective) == (call.function, call.collective))
                || finished.get(&communicator).is_some_and(|&finished| finished >= sequence)
        };
        members
            .into_iter()
            .flatten()
            .filter_map(|process| self.run.scope.row(process))
            .filter(|other| !has_come(other))
            .collect()
    }

    /// The line that a row is on, and whether that is only its last call before it.
    pub fn place(&self, row: usize) -> Option<(Place, bool)> {
        let (places, rank) = (self.run.places, &self.ranks[row]);
        if let Some(line) = places.own_line(rank.sample.and_then(|sample| sample.frame)) {
            return Some((line, false));
        }
        let site = rank.site()?;
        Some((self.origins.get(&(row, site)).copied().or(places.site(site))?, rank.blocked.is_none()))
    }

    pub fn state(&self, row: usize) -> Option<ThreadState> {
        self.ranks[row].sample?.state
    }
}
