//! What piles up: messages, requests, handles and memory. These are reported whether or not they slow anything yet.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use perfmpi_dataset::tables::{self, CallSample};
use perfmpi_dataset::{CallClass, Name};

use crate::axis::seconds as in_seconds;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::code;
use crate::diagnosis::growth::Growth;
use crate::diagnosis::run::{Run, most};
use crate::history::Used;
use crate::history::machines::OfHost;
use crate::places::Place;
use crate::report::{Cause, Severity};
use crate::units::{amount, plural, seconds, size};

const FEWEST_MESSAGES: f64 = 50.0;
const FEWEST_REQUESTS: f64 = 40.0;
const FEWEST_HANDLES: f64 = 20.0;

/// Memory grows by this many bytes, and this share of itself, before it is a finding.
const LEAST_MEMORY: f64 = 2e7;
const LEAST_MEMORY_SHARE: f64 = 0.1;

const DAY_S: f64 = 86_400.0;

/// What some builds of MPICH allow.
const MOST_COMMUNICATORS: f64 = 2048.0;

pub struct Leak {
    pub claim: Claim,
    pub severity: Severity,
    pub onset_s: Option<f64>,
    /// The level at the end on the worst rank, and how fast it rises.
    pub reached: f64,
    pub per_second: f64,
    pub headline: String,
}

/// The ranks on which one level keeps rising.
struct Rising<'a> {
    run: &'a Run<'a>,
    bins: Range<usize>,
    by_row: BTreeMap<usize, Growth>,
}

impl<'a> Rising<'a> {
    fn find(
        run: &'a Run,
        bins: Range<usize>,
        levels: impl Fn(usize) -> Vec<f64>,
        matters: impl Fn(usize, &Growth) -> bool,
    ) -> Option<Self> {
        let growth = |row| Some((row, Growth::of(&levels(row)[bins.clone()]).filter(|growth| matters(row, growth))?));
        let mut by_row: BTreeMap<usize, Growth> = run.rows().filter_map(growth).collect();
        let largest = most(by_row.values().map(Growth::amount));
        by_row.retain(|_, growth| growth.amount() >= largest / 10.0);
        (!by_row.is_empty()).then_some(Self { run, bins, by_row })
    }

    fn of_levels(run: &'a Run, levels: &[Used], matters: impl Fn(&Growth) -> bool) -> Option<Self> {
        let levels = |row| {
            let in_bin = |bin| levels.iter().map(|&level| run.history.level(row, level, bin)).sum::<Option<f64>>();
            let held = |last: &mut f64, bin| {
                *last = in_bin(bin).unwrap_or(*last);
                Some(*last)
            };
            run.history.all_bins().scan(0.0, held).collect()
        };
        Self::find(run, before_clean_up(run), levels, |_, growth| matters(growth))
    }

    fn rows(&self) -> Vec<usize> {
        self.by_row.keys().copied().collect()
    }

    /// Of the rank on which it rose most.
    fn worst(&self) -> Growth {
        *self.by_row.values().max_by(|a, b| a.amount().total_cmp(&b.amount())).expect("it rises on some rank")
    }

    fn per_second(&self, growth: &Growth) -> f64 {
        growth.per_bin / in_seconds(self.run.history.axis.bin_ns)
    }

    fn onset_bin(&self) -> Option<usize> {
        self.worst().onset.map(|onset| self.bins.start + onset)
    }

    /// `up to 40` where the ranks differ.
    fn reached(&self, format: fn(f64) -> String) -> String {
        format!("{}{}", if self.by_row.len() > 1 { "up to " } else { "" }, format(self.worst().to))
    }

    fn in_a_day(&self, format: fn(f64) -> String) -> String {
        let (worst, rate) = (self.worst(), self.per_second(&self.worst()));
        format!(
            "They rise by {} a second, which makes {} in another day.",
            format(rate),
            format(worst.to + rate * DAY_S)
        )
    }

    /// Where the calls of the suspect functions come from: those with the `tag`, or else those that began with the leak.
    fn place(
        &self,
        rows: &[usize],
        tag: Option<i32>,
        is_suspect: impl Fn(Name, Option<u32>) -> bool,
    ) -> Result<Option<Place>> {
        let (run, now) = (self.run, self.run.stretch(self.onset_bin().unwrap_or(self.bins.start)..self.bins.end));
        let before = self.onset_bin().map(|onset| run.stretch(self.bins.start..onset));
        let among = |test: &dyn Fn(&CallSample) -> bool| {
            let weight = |call: &CallSample| f64::from(is_suspect(call.function, call.peer) && test(call));
            code::most_called(run, rows, now.span, before.as_ref().map(|before| (before, now.steps)), weight)
        };
        if tag.is_none() {
            return among(&|_| true);
        } else if let Some(place) = among(&|call| call.tag == tag)? {
            return Ok(Some(place));
        }
        // A rare call may have no sample. The single calls still know its site, which is enough outside a binding.
        let mut site = None;
        run.scope.dataset.scan_while(|call: &tables::Call| {
            site = call
                .site
                .filter(|_| call.tag == tag && is_in(run, rows, call.process) && is_suspect(call.function, call.peer));
            site.is_none()
        })?;
        Ok(among(&|call| site.is_none_or(|site| call.site == Some(site)))?
            .or(site.and_then(|site| run.places.site(site))))
    }

    fn leak(&self, what: &str, claim: Claim) -> Leak {
        let onset_s = self.onset_bin().map(|bin| in_seconds(self.run.history.axis.bin(bin).0));
        let since = onset_s.map_or_else(|| self.run.scope.beginning(), seconds);
        let (reached, per_second) = (self.worst().to, self.per_second(&self.worst()));
        Leak {
            claim,
            severity: Severity::Warning,
            onset_s,
            reached,
            per_second,
            headline: format!("{what} since {since}."),
        }
    }
}

/// A program may release everything after its last step.
fn before_clean_up(run: &Run) -> Range<usize> {
    let bins = &run.progress.active;
    bins.start..bins.end.saturating_sub(1).max(bins.start)
}

/// One fault may show in several levels. The first that fits is the finding, and the others are its evidence.
pub fn find(run: &Run) -> Result<Vec<Leak>> {
    let mut leaks: Vec<Leak> = Vec::new();
    for mut leak in
        [message_backlog(run)?, request_leak(run)?, handle_leak(run)?, memory_growth(run)].into_iter().flatten()
    {
        let is_symptom =
            |other: &&mut Leak| leak.claim.cause != Cause::HandleLeak && is_among(&leak.claim.rows, &other.claim.rows);
        match leaks.iter_mut().find(is_symptom) {
            Some(other) => other.claim.evidence.push(std::mem::take(&mut leak.claim.summary)),
            None => leaks.push(leak),
        }
    }
    Ok(leaks)
}

pub fn is_among(some: &[usize], all: &[usize]) -> bool {
    some.iter().all(|row| all.binary_search(row).is_ok())
}

fn message_backlog(run: &Run) -> Result<Option<Leak>> {
    let (history, mut bins) = (run.history, before_clean_up(run));
    bins.end = bins.clone().find(|&bin| history.axis.bin(bin).1 > history.pairs_until_ns).unwrap_or(bins.end);
    let levels = |row| {
        let level = |bin, level| history.level(row, level, bin).unwrap_or(0.0);
        let unreceived = |sum: &mut f64, bin| {
            *sum += history.used.get(row, Used::Inbound, bin) - history.used.get(row, Used::Received, bin);
            // A receive that is never completed takes a message out of the queue all the same.
            Some(*sum - level(bin, Used::PendingReceives) - level(bin, Used::RequestsFreed))
        };
        history.all_bins().scan(0.0, unreceived).collect()
    };
    // The two ends write their counts at different moments.
    let in_flight = |row| run.per_second(row, Used::Inbound, &run.steady) * in_seconds(history.pairs_interval_ns) / 2.0;
    let matters = |row, growth: &Growth| growth.amount().min(growth.to) >= FEWEST_MESSAGES.max(in_flight(row));
    let Some(rising) = Rising::find(run, bins, levels, matters) else { return Ok(None) };

    let (receivers, until_ns) = (rising.rows(), history.axis.bin(rising.bins.end - 1).1);
    let mut owed = vec![0.0; run.rows().len()];
    run.scope.dataset.scan(|pair: &tables::Pair| {
        let Some((row, peer)) = run.scope.row(pair.process).zip(run.scope.row(pair.peer)) else { return };
        let share = ((until_ns - pair.start_ns) as f64 / (pair.end_ns - pair.start_ns).max(1) as f64).clamp(0.0, 1.0);
        owed[row] += if rising.by_row.contains_key(&peer) { pair.messages_sent as f64 * share } else { 0.0 };
        owed[peer] -= if rising.by_row.contains_key(&row) { pair.messages_received as f64 * share } else { 0.0 };
    })?;
    let senders = run.leaders(|row| owed[row], 0.1);
    let tag = stranded_tag(run, |message| message.receive_end_ns.is_none() && is_in(run, &receivers, message.dst))?;
    let is_suspect = |function, peer: Option<u32>| {
        run.scope.function(function).class == CallClass::Send && peer.is_none_or(|peer| is_in(run, &receivers, peer))
    };
    let place = rising.place(&senders, tag, is_suspect)?;
    let (have, they) = (run.subject(&receivers, ["has", "have"]), if receivers.len() == 1 { "it" } else { "they" });
    let summary = format!(
        "{have} {} messages from {} that {they} never received; each receive may have to search them.",
        rising.reached(amount),
        run.name(&senders)
    );
    let ends = run.rows_where(|row| receivers.contains(&row) || senders.binary_search(&row).is_ok());
    let claim = Claim::new(Cause::MessageBacklog, &ends, summary, "Receive those messages, or stop sending them.");
    let claim = Claim { place, ..claim }
        .with([rising.in_a_day(amount)])
        .with(tag.map(|tag| format!("Most have the tag {tag}.")));
    Ok(Some(rising.leak("Unreceived messages have been piling up", claim)))
}

fn is_in(run: &Run, rows: &[usize], process: u32) -> bool {
    run.scope.row(process).is_some_and(|row| rows.binary_search(&row).is_ok())
}

/// The tag that most of these have, if one does.
fn usual_tag(tags: BTreeMap<i32, u64>) -> Option<i32> {
    tags.iter().find(|&(_, &count)| 2 * count > tags.values().sum()).map(|(&tag, _)| tag)
}

/// Tags may be as many as messages, and then none is the usual one.
fn count_tag(tags: &mut BTreeMap<i32, u64>, tag: i32) {
    const MOST_TAGS: usize = 64;
    let tag = if tags.len() < MOST_TAGS || tags.contains_key(&tag) { tag } else { i32::MIN + (tag & 7) };
    *tags.entry(tag).or_default() += 1;
}

fn stranded_tag(run: &Run, is_stranded: impl Fn(&tables::Message) -> bool) -> Result<Option<i32>> {
    let mut tags = BTreeMap::new();
    run.scope.dataset.scan(|message: &tables::Message| {
        if message.send_start_ns.is_some() && is_stranded(message) {
            count_tag(&mut tags, message.tag);
        }
    })?;
    Ok(usual_tag(tags))
}

fn request_leak(run: &Run) -> Result<Option<Leak>> {
    let matters = |growth: &Growth| growth.amount() >= FEWEST_REQUESTS;
    let Some(rising) = Rising::of_levels(run, &[Used::Requests], matters) else { return Ok(None) };
    let (rows, last) = (rising.rows(), rising.bins.end - 1);
    let receives = most(rows.iter().filter_map(|&row| run.history.level(row, Used::PendingReceives, last)));
    let are_receives = receives >= rising.worst().amount() / 2.0;
    let tag = if are_receives {
        let mut tags = BTreeMap::new();
        run.scope.dataset.scan(|call: &tables::Call| {
            if let Some(tag) = call.tag.filter(|_| call.bytes_received.is_none() && is_in(run, &rows, call.process)) {
                count_tag(&mut tags, tag);
            }
        })?;
        usual_tag(tags)
    } else {
        stranded_tag(run, |message| message.send_end_ns.is_none() && is_in(run, &rows, message.src))?
    };
    let begins = |function, _| {
        let tables::Function { function, class, blocking } = run.scope.function(function);
        let makes_request = !blocking && (function.0.starts_with("MPI_I") || function.0.ends_with("_init"));
        makes_request && (class == CallClass::Receive) == are_receives
    };
    let place = rising.place(&rows, tag, begins)?;
    let (kind, count) = (if are_receives { "receives" } else { "requests" }, rising.reached(amount));
    let summary =
        format!("{} {count} {kind} that were begun and never completed.", run.subject(&rows, ["holds", "hold"]));
    let advice = match are_receives {
        true => {
            "Post a new receive only when the last has completed, or cancel and then wait for it. Every arriving message searches them."
        }
        false => "Wait for or test every request, or free it. In mpi4py, dropping the request object does not.",
    };
    let claim =
        Claim { place, ..Claim::new(Cause::RequestLeak, &rows, summary, advice) }.with([rising.in_a_day(amount)]);
    Ok(Some(rising.leak("Requests have been leaking", claim)))
}

fn handle_leak(run: &Run) -> Result<Option<Leak>> {
    let kinds = [
        (Used::Communicators, "communicator", "MPI_Comm_free", CallClass::Communicator),
        (Used::Windows, "window", "MPI_Win_free", CallClass::OneSided),
        (Used::Files, "file", "MPI_File_close", CallClass::File),
        (Used::Datatypes, "datatype", "MPI_Type_free", CallClass::Datatype),
    ];
    let matters = |growth: &Growth| growth.amount() >= FEWEST_HANDLES;
    let mut leaking = kinds.into_iter().filter_map(|kind| Some((kind, Rising::of_levels(run, &[kind.0], matters)?)));
    let Some(((level, noun, free, class), rising)) = leaking.next() else { return Ok(None) };
    let makes = |function: Name, _| {
        let has = |words: &[&str]| words.iter().any(|word| function.0.contains(word));
        match level {
            Used::Windows => has(&["Win_create", "Win_allocate"]),
            Used::Files => has(&["File_open"]),
            _ => run.scope.function(function).class == class && !has(&["_free", "_commit", "_disconnect"]),
        }
    };
    let (rows, worst) = (rising.rows(), rising.worst());
    let summary =
        format!("{} {} {noun}s that were never freed.", run.subject(&rows, ["holds", "hold"]), rising.reached(amount));
    let advice = format!(
        "Make each once and keep it, or call {free} after use. In mpi4py, dropping the object does not free it."
    );
    let limit = (level == Used::Communicators && worst.to < MOST_COMMUNICATORS).then(|| {
        let left = seconds((MOST_COMMUNICATORS - worst.to) / rising.per_second(&worst));
        format!("Some builds of MPICH allow only {MOST_COMMUNICATORS}, which is {left} away.")
    });
    let others = leaking.map(|((_, noun, ..), also)| format!("{} leak too.", plural(also.worst().to as usize, noun)));
    let place = rising.place(&rows, None, makes)?;
    let claim = Claim { place, ..Claim::new(Cause::HandleLeak, &rows, summary, &advice) };
    Ok(Some(rising.leak(
        &format!("MPI {noun}s have been leaking"),
        claim.with([rising.in_a_day(amount)]).with(limit).with(others),
    )))
}

fn memory_growth(run: &Run) -> Option<Leak> {
    let matters = |growth: &Growth| growth.amount() >= LEAST_MEMORY.max(LEAST_MEMORY_SHARE * growth.from);
    let rising = Rising::of_levels(run, &[Used::Resident, Used::Swapped, Used::ChildrenResident], matters)?;
    let (rows, worst, machines, last) = (rising.rows(), rising.worst(), &run.history.machines, rising.bins.end - 1);
    let time_left = |(at, host): (usize, &crate::history::machines::Host)| {
        let available = machines.of_host(at, OfHost::Available, &(last.saturating_sub(2)..last + 1))?;
        let rate: f64 = host.rows.iter().filter_map(|row| rising.by_row.get(row)).map(|it| rising.per_second(it)).sum();
        Some((available / rate, available, host.name))
    };
    let soonest = machines.hosts_of(&rows).filter_map(time_left).min_by(|a, b| a.0.total_cmp(&b.0));
    let in_children =
        Rising::of_levels(run, &[Used::ChildrenResident], |growth| growth.amount() >= worst.amount() / 2.0);
    let (whose, rate) =
        (if in_children.is_some() { "the child processes of " } else { "" }, size(rising.per_second(&worst)));
    let summary = format!(
        "The memory of {whose}{} has grown from {} to {}, and still rises by {rate} a second.",
        run.name(&rows),
        size(worst.from),
        size(worst.to)
    );
    let projection = match soonest {
        Some((left_s, available, host)) => {
            format!("At that rate, the {} left on {host} last {}.", size(available), seconds(left_s))
        }
        None => format!("That makes {} in another day.", size(worst.to + rising.per_second(&worst) * DAY_S)),
    };
    let advice = "Look for a list, cache or graph that gains something in every step. In PyTorch, keep loss.item(), not the loss.";
    let leak = rising
        .leak("Memory has been growing", Claim::new(Cause::MemoryGrowth, &rows, summary, advice).with([projection]));
    let is_near = soonest.is_none_or(|(left_s, ..)| left_s < (7.0 * DAY_S).max(run.duration_s()));
    Some(Leak { severity: if is_near { Severity::Warning } else { Severity::Note }, ..leak })
}
