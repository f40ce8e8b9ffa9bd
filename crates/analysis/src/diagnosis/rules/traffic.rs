//! Time that is lost inside MPI with nobody late: more to move, or a slower network.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::{CallClass, Name, tables};

use crate::axis::seconds as in_seconds;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::code;
use crate::diagnosis::contrast::{Change, Contrast};
use crate::diagnosis::run::{Run, mean, most};
use crate::history::Calls;
use crate::report::Cause;
use crate::steps::Stretch;
use crate::units::{amount, binary_bytes, seconds, size};

const GROWN: f64 = 1.5;

/// Even with pickling, a byte and a message cost no more than this. Growth that is smaller explains nothing.
const DEAREST_BYTE_S: f64 = 2e-8;
const DEAREST_MESSAGE_S: f64 = 3e-5;

const ACCOUNTS: f64 = 0.35;

pub fn message_growth(run: &Run, change: &Change) -> Result<Option<Claim>> {
    let (now, before) = (&change.now, &change.before);
    let cost_of = |row, amount, each_s: f64| {
        let [now, before] = [now, before].map(|stretch| run.per_step(row, amount, stretch));
        if now >= GROWN * before { (now - before) * each_s } else { 0.0 }
    };
    let cost = |row| cost_of(row, Calls::BytesSent, DEAREST_BYTE_S) + cost_of(row, Calls::Sends, DEAREST_MESSAGE_S);
    let total = |amount, stretch| run.rows().map(|row| run.per_step(row, amount, stretch)).sum::<f64>();
    // Work that moves from one rank to another takes its messages with it.
    let has_grown = |amount| total(amount, now) >= 1.15 * total(amount, before);
    let rows = run.leaders(cost, 1.0 / 3.0);
    if rows.iter().map(|&row| cost(row)).sum::<f64>() < ACCOUNTS * change.extra_s()
        || !(has_grown(Calls::BytesSent) || has_grown(Calls::Sends))
    {
        return Ok(None);
    }
    let contrast = Contrast { rows, ..Contrast::of_all_ranks(run, now, Some(before)) };
    let [more, larger] = [Calls::Sends, Calls::BytesSent].map(|amount| contrast.now(amount) / contrast.typical(amount));
    let are_more = more >= GROWN && more * more >= larger;
    let rise = |values: &[f64]| per_step(values, now) - per_step(values, before);
    let functions =
        run.history.functions.iter().filter(|(_, it)| rise(&it.bytes_sent) > 0.0 || are_more && rise(&it.calls) > 0.0);
    let grown =
        functions.max_by(|a, b| rise(&a.1.bytes_sent).total_cmp(&rise(&b.1.bytes_sent))).map(|(&function, _)| function);

    let (bytes, messages) = (contrast.compare(Calls::BytesSent, size), contrast.compare(Calls::Sends, amount));
    let through = grown.map(|function| format!(" with {function}")).unwrap_or_default();
    let subject = contrast.subject(["sends", "send"]);
    let (summary, other, advice) = match are_more {
        true => (
            format!("{subject} more messages{through}: {messages}."),
            format!("Bytes sent: {bytes}."),
            "Send only what is new, and pack many small messages into one.",
        ),
        false => (
            format!("{subject} larger messages{through}: {bytes}."),
            format!("Time outside MPI, with any packing or pickling: {}.", contrast.compare_time(Calls::Outside)),
            "Look for a list, log or history that grows inside what is sent there, and send only what is new.",
        ),
    };
    let elements = |call: &tables::CallSample| if are_more { 1.0 } else { call.count.unwrap_or(1) as f64 };
    let weight = |call: &tables::CallSample| if Some(call.function) == grown { elements(call) } else { 0.0 };
    let place = code::most_called(run, &contrast.rows, now.span, Some((before, now.steps)), weight)?;
    let claim = Claim::new(Cause::MessageGrowth, &contrast.rows, summary, advice);
    Ok(Some(Claim { place, ..claim }.with([other, format!("Time in MPI: {}.", contrast.compare_time(Calls::Mpi))])))
}

fn per_step(by_bin: &[f64], stretch: &Stretch) -> f64 {
    by_bin[stretch.bins.clone()].iter().sum::<f64>() / stretch.steps
}

/// The function whose time in a step rose most, with that time now and before.
fn slowest_call(run: &Run, change: &Change) -> Option<(Name, [f64; 2])> {
    let times = |by_bin: &[f64]| [&change.now, &change.before].map(|it| per_step(by_bin, it) / run.rows().len() as f64);
    let functions = run.history.functions.iter().map(|(&function, it)| (function, times(&it.time_s)));
    functions.max_by(|a, b| (a.1[0] - a.1[1]).total_cmp(&(b.1[0] - b.1[1])))
}

/// Adds a sentence on that function and, if the claim has none, its place.
pub fn with_slowest_call(run: &Run, change: &Change, claim: Claim) -> Result<Claim> {
    let Some((function, [now, before])) = slowest_call(run, change) else { return Ok(claim) };
    let weight =
        |call: &tables::CallSample| if call.function == function { call.count.unwrap_or(0) as f64 + 1.0 } else { 0.0 };
    let place = match claim.place {
        None => code::most_called(run, &run.rows_where(|_| true), change.now.span, None, weight)?,
        known => known,
    };
    let sentence =
        format!("The average rank is in {function} for {} a step, against {} before.", seconds(now), seconds(before));
    Ok(Claim { place, ..claim }.with((now > before).then_some(sentence)))
}

/// Calls of one function and size.
#[derive(Default)]
struct Kind {
    /// By bin: the shortest on any rank, which has had to wait least.
    shortest_s: BTreeMap<usize, f64>,
    /// By row, during the slowdown.
    calls: BTreeMap<usize, f64>,
}

impl Kind {
    fn usual_s(&self, stretch: &Stretch) -> Option<f64> {
        let mut times: Vec<f64> = self.shortest_s.range(stretch.bins.clone()).map(|(_, &time_s)| time_s).collect();
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
    }
}

fn moves_messages(run: &Run, function: Name) -> bool {
    !matches!(
        run.scope.function(function).class,
        CallClass::Communicator | CallClass::Datatype | CallClass::File | CallClass::Spawn | CallClass::Other
    )
}

pub fn network(run: &Run, change: &Change) -> Result<Option<Claim>> {
    let (now, before, mut kinds) = (&change.now, &change.before, BTreeMap::<(Name, u64), Kind>::new());
    run.scope.dataset.scan(|size: &tables::Size| {
        let Some((row, shortest_ns)) = run.scope.row(size.process).zip(size.shortest_ns) else { return };
        if !moves_messages(run, size.function) {
            return;
        }
        let kind = kinds.entry((size.function, size.min_bytes)).or_default();
        for (bin, share) in run.history.axis.spread((size.start_ns, size.end_ns)) {
            let shortest_s = kind.shortest_s.entry(bin).or_insert(f64::MAX);
            *shortest_s = shortest_s.min(in_seconds(shortest_ns));
            *kind.calls.entry(row).or_default() +=
                if now.bins.contains(&bin) { size.calls as f64 * share } else { 0.0 };
        }
    })?;
    // By row: what its transfers take in a step beyond what they did.
    let (mut slower_s, mut worst) = (vec![0.0; run.rows().len()], (0.0, None));
    for ((function, bytes), kind) in &kinds {
        let Some((now_s, before_s)) = kind.usual_s(now).zip(kind.usual_s(before)) else { continue };
        kind.calls.iter().for_each(|(&row, calls)| slower_s[row] += (now_s - before_s) * calls / now.steps);
        let lost_s = (now_s - before_s) * kind.calls.values().sum::<f64>();
        if lost_s > worst.0 {
            let (bytes, now, before) = (binary_bytes(*bytes), seconds(now_s), seconds(before_s));
            worst = (
                lost_s,
                Some(format!("Even the quickest {function} of about {bytes} takes {now}, against {before} before.")),
            );
        }
    }
    // With too few cores, a transfer also holds the wait for one, so the quickest calls must bear it out.
    let is_borne_out = !run.is_crowded(now) || most(slower_s.iter().copied()) >= ACCOUNTS / 3.0 * change.extra_s();
    let transfer_s = |stretch: &Stretch| {
        let shares = run.replay.measured(stretch.span, run.rows().len())?;
        Some(shares.iter().map(|shares| shares.transfer * stretch.step_s()).collect::<Vec<f64>>())
    };
    let is_in_messages = slowest_call(run, change).is_some_and(|(function, _)| moves_messages(run, function));
    let measured = transfer_s(now).zip(transfer_s(before)).filter(|_| is_in_messages && is_borne_out);
    if let Some((now, before)) = &measured {
        run.rows().for_each(|row| slower_s[row] = slower_s[row].max(now[row] - before[row]));
    }
    if most(slower_s.iter().copied()) < ACCOUNTS * change.extra_s() {
        return Ok(None);
    }
    let rows = run.leaders(|row| slower_s[row], 0.25);
    let extra = seconds(mean(rows.iter().map(|&row| slower_s[row])));
    let summary = format!(
        "Transfers of the same size take {extra} longer in each step on {}, with nobody late.",
        run.name(&rows)
    );
    let measured =
        measured.map(|times| [times.0, times.1].map(|times| seconds(mean(rows.iter().map(|&row| times[row])))));
    let measured = measured.map(|[now, before]| {
        format!("Time in MPI after all partners have arrived: {now} a step, against {before} before.")
    });
    let advice = match run.history.machines.hosts.len() {
        1 => {
            "All ranks are on one host: check which transport MPI uses, the host's memory bandwidth, and any reduction function of your own."
        }
        _ => {
            "Have the links and switches of these hosts checked for errors and other jobs' traffic, or run on other nodes."
        }
    };
    with_slowest_call(run, change, Claim::new(Cause::Network, &rows, summary, advice).with(worst.1).with(measured))
        .map(Some)
}
