//! The exact totals of each interval, for a trace that lacks some of the single calls or messages.

use anyhow::Result;
use perfmpi_dataset::Span;
use perfmpi_dataset::tables::{Counter, Pair, RegionCounter, Size};
use perfmpi_paraver::numbers::own;

use super::labels::Labels;
use super::lines::{Event, Lines};
use crate::cut::Cut;
use crate::track::Track;

/// An interval that the cut divides gives its share.
fn line(cut: &Cut, lines: &mut Lines, process: u32, span: Span, fixed: &[Option<Event>], amounts: &[(u32, u64)]) {
    let Some(member) = cut.member(process) else { return };
    let own = &cut.members[member as usize];
    let edges = lines.span;
    let life = (own.start_ns.unwrap_or(own.end_ns).min(own.end_ns), own.end_ns);
    let span = (span.0.clamp(life.0, life.1), span.1.clamp(life.0, life.1));
    let Some((start_ns, end_ns)) = cut.clip(span).filter(|part| edges.0 <= part.0 && part.1 <= edges.1) else { return };
    let share = |amount: u64| {
        if (start_ns, end_ns) == span {
            amount as i64
        } else {
            (amount as f64 * (end_ns - start_ns) as f64 / (span.1 - span.0) as f64).round() as i64
        }
    };
    let amounts = amounts.iter().filter(|amount| amount.1 > 0).map(|&(kind, amount)| (kind, share(amount)));
    let events = [(own::INTERVAL, end_ns - start_ns)].into_iter().chain(fixed.iter().flatten().copied()).chain(amounts);
    lines.events(Track::main(member), end_ns, events);
}

pub fn write(cut: &Cut, labels: &mut Labels, lines: &mut Lines) -> Result<()> {
    let shortest = |shortest_ns: Option<u64>| shortest_ns.map(|length_ns| (own::SHORTEST, length_ns as i64));
    cut.scan(|it: &Counter| {
        let amounts = [
            (own::TOTAL_COUNT, it.calls),
            (own::TOTAL_EMPTY_POLLS, it.empty_polls),
            (own::TOTAL_TIME, it.time_ns),
            (own::TOTAL_SENT, it.bytes_sent),
            (own::TOTAL_RECEIVED, it.bytes_received),
        ];
        let fixed = [Some(labels.event(own::OF_FUNCTION, it.function)), shortest(it.shortest_ns)];
        line(cut, lines, it.process, (it.start_ns, it.end_ns), &fixed, &amounts);
    })?;
    cut.scan(|it: &Size| {
        let fixed = [
            Some(labels.event(own::OF_FUNCTION, it.function)),
            Some((own::SIZE_CLASS, it.min_bytes as i64)),
            shortest(it.shortest_ns),
        ];
        line(
            cut,
            lines,
            it.process,
            (it.start_ns, it.end_ns),
            &fixed,
            &[(own::TOTAL_COUNT, it.calls), (own::TOTAL_MESSAGES, it.messages)],
        );
    })?;
    cut.scan(|it: &Pair| {
        let Some(peer) = cut.member(it.peer) else { return };
        let amounts = [
            (own::TOTAL_COUNT, it.messages_sent),
            (own::TOTAL_SENT, it.bytes_sent),
            (own::TOTAL_COUNT_RECEIVED, it.messages_received),
            (own::TOTAL_RECEIVED, it.bytes_received),
            (own::TOTAL_TIME, it.blocked_ns),
        ];
        line(cut, lines, it.process, (it.start_ns, it.end_ns), &[Some((own::OF_PEER, i64::from(peer) + 1))], &amounts);
    })
}

/// Also for a trace with regions that do not nest: their events do not say which of them are a recursion.
pub fn write_regions(cut: &Cut, labels: &mut Labels, lines: &mut Lines) -> Result<()> {
    cut.scan(|it: &RegionCounter| {
        let fixed = [Some(labels.event(own::OF_REGION, it.name))];
        let amounts = [(own::TOTAL_COUNT, it.count), (own::TOTAL_TIME, it.time_ns)];
        line(cut, lines, it.process, (it.start_ns, it.end_ns), &fixed, &amounts);
    })
}
