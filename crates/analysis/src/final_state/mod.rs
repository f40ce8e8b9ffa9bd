//! What each rank of an unfinished job was doing when it last wrote, and whom it was waiting for.

mod failures;
mod locks;
mod pending;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perfmpi_dataset::one_sided::OneSided;
use perfmpi_dataset::{CallClass, Ending, Execution, JobState, Name, ThreadState, ranges, tables};

use self::failures::Collectives;
use self::locks::Locks;
use crate::ids::Rank;
use crate::job::{Job, Member};
use crate::places::{Leaf, Place, Places};
use crate::scope::Scope;

/// A stack sample this near to a rank's end shows where it was.
const RECENT_NS: i64 = 5_000_000_000;

/// The single calls that led to a wait are looked for within this time before it.
const REACH_NS: i64 = 10_000_000_000;

/// A call is sampled just before it begins, which takes less than this.
const SAME_CALL_NS: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Send,
    Receive,
}

/// A call, or a loop of polls, that had not ended.
#[derive(Clone, Copy, Default)]
pub struct Blocked {
    pub function: Name,
    /// The call that its thread is in, if a library's worker runs `function`.
    pub waits_in: Option<Name>,
    pub since_ns: i64,
    pub peer: Option<Rank>,
    /// Of the request that it waits for, if that is how the peer is known.
    pub tag: Option<i32>,
    /// Of the message that it waits for, if that is known.
    pub direction: Option<Direction>,
    /// The size of a send. Where its datatype's is not known, the next may be.
    pub bytes: Option<u64>,
    pub elements: Option<u64>,
    /// Or its window.
    pub communicator: Option<u32>,
    /// Its communicator and number, if it is a collective.
    pub collective: Option<(u32, u64)>,
    pub site: Option<u32>,
}

#[derive(Clone, Default)]
pub struct LastSeen {
    pub end_ns: i64,
    /// The end of the last interval in which it finished a call.
    pub active_ns: i64,
    /// The longest that it had gone without finishing one before that, once the steps had begun.
    pub longest_pause_ns: i64,
    longest_pause_end_ns: i64,
    /// The longest before that one.
    earlier_longest_pause_ns: i64,
    /// The longest before the steps began.
    pub start_up_pause_ns: i64,
    pub blocked: Option<Blocked>,
    /// Otherwise `blocked` may be the call of a thread that only listens.
    pub is_main_thread_blocked: bool,
    /// When the main thread entered the collective that it is in, whatever the other threads do.
    pub in_collective_since_ns: Option<i64>,
    pub is_finalizing: bool,
    /// Whether it has made requests that are no sends or receives.
    has_other_requests: bool,
    locks: Locks,
    /// By communicator: the number of the last collective that it has finished.
    pub finished: BTreeMap<u32, u64>,
    pub sample: Option<tables::StackSample>,
    collectives: Collectives,
    /// The last sample with a Python frame, and how many without one have followed.
    pub in_python_ns: Option<i64>,
    samples_after_python: u32,
    /// The first of those.
    pub left_python_ns: Option<i64>,
}

impl Blocked {
    /// MPI may put off taking a lock until any later call of the epoch.
    fn may_await_lock(&self) -> bool {
        use OneSided::{Access, Flush, Lock, Unlock};
        matches!(OneSided::of(self.function), Some(Lock | Access | Flush | Unlock))
    }
}

fn makes_other_requests(function: tables::Function) -> bool {
    use CallClass::{Completion, DeviceWait, Probe, Receive, Send};
    let is_of_message = matches!(function.class, Send | Receive | Probe | Completion | DeviceWait);
    (!function.blocking && !is_of_message) || function.execution == Some(Execution::Background)
}

impl LastSeen {
    /// When its Python program ended, if the process has only been shutting down since. One sample may just be unreadable.
    pub fn python_ended_ns(&self) -> Option<i64> {
        self.in_python_ns.filter(|&at_ns| self.samples_after_python > 1 && at_ns + RECENT_NS >= self.end_ns)
    }

    fn note_python(&mut self, sample: &tables::StackSample) {
        if Some(sample.at_ns) <= self.in_python_ns {
            return;
        }
        if sample.frame.is_some() {
            self.in_python_ns = Some(sample.at_ns);
            self.samples_after_python = 0;
            self.left_python_ns = None;
        } else if self.in_python_ns.is_some() {
            self.samples_after_python += 1;
            self.left_python_ns.get_or_insert(sample.at_ns);
        }
    }

    /// A wait that does not say what it is for is for the collective that a worker is in.
    fn note_background_call(&mut self, call: &tables::OpenCall) {
        if let Some(wait) = self.blocked.as_mut().filter(|wait| wait.peer.is_none() && wait.collective.is_none()) {
            wait.waits_in = Some(wait.function);
            wait.function = call.function;
            wait.communicator = call.communicator;
            wait.collective = call.communicator.zip(call.sequence);
        }
    }

    /// A function's first call is always sampled, and it is the likeliest to name a datatype of unknown size.
    fn note_call_sample(&mut self, sample: &tables::CallSample) {
        if let Some(call) = &mut self.blocked
            && call.direction == Some(Direction::Send)
            && call.function == sample.function
            && sample.at_ns.abs_diff(call.since_ns) < SAME_CALL_NS
        {
            call.elements = sample.count;
        }
    }

    /// Of the call that it is in, or else of its last one.
    fn site(&self) -> Option<u32> {
        self.blocked.and_then(|call| call.site).or(self.sample.and_then(|sample| sample.site))
    }
}

pub struct FinalState<'a> {
    pub job: &'a Job,
    pub places: &'a Places,
    pub ranks: Vec<LastSeen>,
    /// When start-up was over.
    pub steps_from_ns: i64,
    /// The members of each communicator.
    pub communicators: BTreeMap<u32, Name>,
    /// By rank and site: the line that most of its calls come from.
    pub origins: BTreeMap<(Rank, u32), Place>,
}

impl<'a> FinalState<'a> {
    /// `None` if the job has finished, or the report ends before it does.
    pub fn read(scope: &'a Scope, places: &'a Places, steps_from_ns: i64) -> Result<Option<Self>> {
        let reaches_the_end = scope.members.iter().all(|member| member.life.1 <= scope.axis.span.1.max(0));
        if scope.state == JobState::Finished || !reaches_the_end {
            return Ok(None);
        }
        let mut state = Self { steps_from_ns, ..Self::unread(scope, places) };
        state.read_counters(scope)?;
        state.read_open_calls(scope)?;
        state.read_collectives(scope)?;
        state.restore_failed_waits(scope)?;
        state.forget_waits_for_own_gpu();
        state.read_last_samples(scope)?;
        for seen in state.ranks.iter_mut().filter(|seen| seen.is_finalizing) {
            seen.blocked = None;
        }
        state.find_peers_of_requests(scope)?;
        state.find_waits_for_sends(scope)?;
        state.read_locks(scope)?;
        state.read_origins(scope)?;
        Ok(Some(state))
    }

    /// With only what the job itself says.
    pub fn unread(job: &'a Job, places: &'a Places) -> Self {
        let unseen = |member: &Member| LastSeen {
            end_ns: member.life.1,
            active_ns: member.life.0,
            is_finalizing: member.process.ending == Ending::Finalize,
            ..LastSeen::default()
        };
        let ranks = job.members.iter().map(unseen).collect();
        Self { job, places, ranks, steps_from_ns: 0, communicators: BTreeMap::new(), origins: BTreeMap::new() }
    }

    /// Finds when each rank last finished a call, and whether it has only polled since.
    fn read_counters(&mut self, scope: &Scope) -> Result<()> {
        scope.dataset.scan(|counter: &tables::Counter| {
            let Some(rank) = scope.rank(counter.process) else { return };
            let seen = &mut self.ranks[rank];
            seen.end_ns = seen.end_ns.max(counter.end_ns);
            seen.locks.count(counter);
            seen.has_other_requests |= makes_other_requests(scope.function(counter.function));
            seen.collectives.count_calls(scope, counter);
            if counter.calls > counter.empty_polls {
                let pause_ns = counter.start_ns - seen.active_ns.max(self.steps_from_ns);
                if pause_ns > seen.longest_pause_ns {
                    seen.earlier_longest_pause_ns = seen.longest_pause_ns;
                    seen.longest_pause_ns = pause_ns;
                    seen.longest_pause_end_ns = counter.start_ns;
                }
                let start_up_pause_ns = counter.start_ns.min(self.steps_from_ns) - seen.active_ns;
                seen.start_up_pause_ns = seen.start_up_pause_ns.max(start_up_pause_ns);
                seen.active_ns = counter.end_ns;
            } else if counter.empty_polls > 0 && counter.end_ns >= seen.end_ns {
                seen.blocked =
                    Some(Blocked { function: counter.function, since_ns: counter.end_ns, ..Blocked::default() });
            }
        })?;
        for seen in &mut self.ranks {
            let is_polling =
                |polls: &Blocked| polls.since_ns > seen.active_ns && polls.since_ns + RECENT_NS / 2 >= seen.end_ns;
            let since_ns = seen.active_ns.max(scope.axis.span.0);
            seen.blocked = seen.blocked.filter(is_polling).map(|polls| Blocked { since_ns, ..polls });
            seen.is_main_thread_blocked = seen.blocked.is_some();
        }
        Ok(())
    }

    fn read_open_calls(&mut self, scope: &Scope) -> Result<()> {
        let mut in_background: Vec<Option<tables::OpenCall>> = vec![None; self.ranks.len()];
        scope.after_first_end().scan(|call: &tables::OpenCall| {
            let Some(rank) = scope.rank(call.process) else { return };
            let seen = &mut self.ranks[rank];
            let function = scope.function(call.function);
            if call.at_ns < seen.end_ns || (function.class == CallClass::DeviceWait && call.sequence.is_none()) {
                return;
            }
            if function.execution == Some(Execution::Background) {
                let oldest = in_background[rank].filter(|other| other.since_ns < call.since_ns);
                in_background[rank] = oldest.or(Some(*call));
                return;
            }
            seen.is_finalizing |= call.function.0 == "MPI_Finalize";
            // Of several threads, the one that has stopped last is no listener.
            let is_latest = seen.blocked.is_none_or(|other| other.site.is_none() || other.since_ns < call.since_ns);
            let holds_main_thread = call.thread == 0 || function.execution == Some(Execution::Offloaded);
            seen.is_main_thread_blocked |= function.blocking && holds_main_thread;
            if function.blocking && holds_main_thread && call.sequence.is_some() {
                seen.in_collective_since_ns = Some(call.since_ns);
            }
            if function.blocking && is_latest {
                let direction = match function.class {
                    CallClass::Send => Some(Direction::Send),
                    CallClass::Receive | CallClass::Probe => Some(Direction::Receive),
                    _ => None,
                };
                seen.blocked = Some(Blocked {
                    function: call.function,
                    waits_in: None,
                    since_ns: call.since_ns,
                    peer: call.peer.and_then(|peer| scope.rank(peer)),
                    tag: None,
                    direction,
                    bytes: call.bytes_sent,
                    elements: None,
                    communicator: call.communicator,
                    collective: call.communicator.zip(call.sequence),
                    site: call.site,
                });
            }
        })?;
        for (seen, call) in self.ranks.iter_mut().zip(in_background) {
            call.inspect(|call| seen.note_background_call(call));
        }
        Ok(())
    }

    fn read_collectives(&mut self, scope: &Scope) -> Result<()> {
        let communicators = scope.dataset.rows::<tables::Communicator>()?;
        self.communicators = communicators.iter().map(|it| (it.communicator, it.members)).collect();
        scope.dataset.scan(|counter: &tables::CollectiveCounter| {
            if let Some(rank) = scope.rank(counter.process) {
                let seen = &mut self.ranks[rank];
                let finished = seen.finished.entry(counter.communicator).or_default();
                *finished = counter.last_sequence.max(*finished);
                seen.collectives.count_successes(scope, counter);
            }
        })
    }

    /// A wait for the GPU is one for other ranks only if they have not queued the last collective.
    fn forget_waits_for_own_gpu(&mut self) {
        for rank in self.job.ranks() {
            let is_of_gpu = |call: Blocked| self.job.function(call.function).class == CallClass::DeviceWait;
            if self.ranks[rank].blocked.is_some_and(is_of_gpu) && self.awaited(rank).is_empty() {
                let seen = &mut self.ranks[rank];
                seen.blocked = None;
                seen.is_main_thread_blocked = false;
                seen.in_collective_since_ns = None;
            }
        }
    }

    fn read_last_samples(&mut self, scope: &Scope) -> Result<()> {
        scope.dataset.scan(|sample: &tables::StackSample| {
            let Some(rank) = scope.rank(sample.process) else { return };
            let seen = &mut self.ranks[rank];
            if sample.thread == 0 && !scope.uses_mpi {
                seen.note_python(sample);
            }
            let is_in_that_call = seen.blocked.is_some_and(|call| {
                sample.function == call.waits_in.or(Some(call.function)) && sample.at_ns >= call.since_ns
            });
            let is_outside = seen.blocked.is_none_or(|call| call.site.is_none()) && sample.thread == 0;
            // A watcher's samples of a command's start may come after the command's own.
            let is_latest = seen.sample.is_none_or(|other| other.at_ns <= sample.at_ns);
            if (is_in_that_call || is_outside) && is_latest && sample.at_ns + RECENT_NS >= seen.end_ns {
                seen.sample = Some(*sample);
            }
        })
    }

    fn find_peers_of_requests(&mut self, scope: &Scope) -> Result<()> {
        let awaits_requests = |call: &Blocked| scope.function(call.function).class == CallClass::Completion;
        let wait = |(rank, seen): (Rank, &LastSeen)| Some((rank, seen.blocked.filter(awaits_requests)?.since_ns));
        let waits = Rank::enumerate(&self.ranks).filter_map(wait).collect();
        for (rank, request) in pending::unanswered(scope, &waits)? {
            if let Some(call) = &mut self.ranks[rank].blocked {
                call.peer = Some(request.peer);
                call.tag = Some(request.tag);
                call.direction = Some(request.direction);
                call.bytes = request.bytes;
            }
        }
        Ok(())
    }

    /// Without single calls: a rank that has no receive pending can only be waiting for a send.
    fn find_waits_for_sends(&mut self, scope: &Scope) -> Result<()> {
        let mut pending_receives = vec![None; self.ranks.len()];
        scope.dataset.scan(|handles: &tables::Handles| {
            if let Some(rank) = scope.rank(handles.process) {
                pending_receives[rank] = handles.pending_receives.or(pending_receives[rank]);
            }
        })?;
        for (seen, pending) in self.ranks.iter_mut().zip(pending_receives) {
            if let Some(call) = &mut seen.blocked
                && scope.function(call.function).class == CallClass::Completion
                && !seen.has_other_requests
                && pending == Some(0)
            {
                call.direction = Some(Direction::Send);
            }
        }
        Ok(())
    }

    fn read_locks(&mut self, scope: &Scope) -> Result<()> {
        let on_windows = self.ranks.iter().filter_map(|seen| seen.blocked.filter(Blocked::may_await_lock));
        let first_ns = on_windows.map(|call| call.since_ns).min();
        first_ns.map_or(Ok(()), |first_ns| locks::read_targets(scope, first_ns - REACH_NS, &mut self.ranks))
    }

    fn read_origins(&mut self, scope: &Scope) -> Result<()> {
        let mut calls: BTreeMap<(Rank, u32, Place), u64> = BTreeMap::new();
        scope.dataset.scan(|call: &tables::CallSample| {
            if let Some(rank) = scope.rank(call.process) {
                self.ranks[rank].note_call_sample(call);
            }
            if let Some((rank, site)) = scope.rank(call.process).zip(call.site)
                && self.ranks[rank].site() == Some(site)
                && let Some(origin) = self.places.origin(call)
            {
                *calls.entry((rank, site, origin)).or_default() += call.calls;
            }
        })?;
        let mut rarest_first: Vec<_> = calls.into_iter().collect();
        rarest_first.sort_by_key(|&(_, calls)| calls);
        self.origins = rarest_first.into_iter().map(|((rank, site, origin), _)| ((rank, site), origin)).collect();
        Ok(())
    }

    /// Whom a blocked rank waits for. Empty if that is not known.
    pub fn awaited(&self, rank: Rank) -> Vec<Rank> {
        let Some(call) = self.ranks[rank].blocked else { return Vec::new() };
        if call.may_await_lock() {
            // A target that is in any call of MPI serves its requests.
            let absent_target = call.peer.filter(|&target| self.ranks[target].blocked.is_none());
            let awaited: BTreeSet<Rank> = self.lock_holders(rank).into_iter().chain(absent_target).collect();
            return awaited.into_iter().collect();
        }
        let Some((communicator, sequence)) = call.collective else { return call.peer.into_iter().collect() };
        let members = self.communicators.get(&communicator).and_then(|members| ranges::parse(members.0).ok());
        let has_come = |other: Rank| {
            let LastSeen { blocked, finished, .. } = &self.ranks[other];
            blocked.is_some_and(|own| (own.function, own.collective) == (call.function, call.collective))
                || finished.get(&communicator).is_some_and(|&finished| finished >= sequence)
        };
        let processes = members.unwrap_or_default().into_iter().flatten();
        processes.filter_map(|process| self.job.rank(process)).filter(|&other| !has_come(other)).collect()
    }

    /// The other ranks that may hold a lock which a blocked rank needs.
    pub fn lock_holders(&self, rank: Rank) -> Vec<Rank> {
        let on_window = |rank: Rank| self.ranks[rank].blocked.filter(Blocked::may_await_lock);
        let wanted = |rank: Rank| on_window(rank).and_then(|call| Some((call.communicator, call.peer?)));
        let Some((window, target)) = wanted(rank) else { return Vec::new() };
        let holds =
            |&other: &Rank| wanted(other) != Some((window, target)) && self.ranks[other].locks.may_hold(window, target);
        self.job.ranks().filter(holds).collect()
    }

    /// The line that a rank is on, and whether that is only its last call before it.
    pub fn place(&self, rank: Rank) -> Option<(Place, bool)> {
        let seen = &self.ranks[rank];
        // Python's shutdown does not show where the program ended.
        if seen.python_ended_ns().is_some() && seen.blocked.is_none() {
            return None;
        }
        if let Some(line) = self.places.own_place(seen.sample.as_ref().and_then(Leaf::of)) {
            return Some((line, false));
        }
        let site = seen.site()?;
        let place = self.origins.get(&(rank, site)).copied().or(self.places.site(site))?;
        Some((place, seen.blocked.is_none()))
    }

    pub fn thread_state(&self, rank: Rank) -> Option<ThreadState> {
        self.ranks[rank].sample?.state
    }
}
