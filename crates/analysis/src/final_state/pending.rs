//! Whom a rank waits for in a call such as `MPI_Waitall`, which does not say. The last single calls before it do.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::tables;

use super::{Direction, REACH_NS};
use crate::ids::Rank;
use crate::scope::Scope;

/// Only the requests that were begun in so many calls before the wait count. Older ones may have leaked.
const LAST_CALLS: u64 = 128;

/// A send or a receive that has no match at the other end.
#[derive(Clone, Copy)]
pub struct Unanswered {
    pub direction: Direction,
    pub peer: Rank,
    pub tag: i32,
    /// Of a send.
    pub bytes: Option<u64>,
}

/// A message that has not been received.
struct Unreceived {
    /// The call that began it.
    call: u64,
    bytes: u64,
    /// Whether its sender may still be waiting for it.
    is_open: bool,
}

/// `waits` has the start of each rank's wait. Gives the last of its requests that is unanswered.
pub fn unanswered(scope: &Scope, waits: &BTreeMap<Rank, i64>) -> Result<BTreeMap<Rank, Unanswered>> {
    let Some(first_ns) = waits.values().min() else { return Ok(BTreeMap::new()) };
    let spans = [(first_ns - REACH_NS, i64::MAX)];
    let mut last_calls = vec![0; scope.members.len()];
    let mut receives = Vec::new();
    scope.dataset.during(&spans).scan(|call: &tables::Call| {
        let Some(rank) = scope.rank(call.process) else { return };
        last_calls[rank] = call.call.max(last_calls[rank]);
        if call.bytes_received.is_none() {
            receives.push((rank, call.call, call.peer.and_then(|peer| scope.rank(peer)), call.tag));
        }
    })?;
    let mut sends = Vec::new();
    scope.dataset.during(&spans).scan(|message: &tables::Message| {
        if let (Some(from), Some(to), Some(call), None) =
            (scope.rank(message.src), scope.rank(message.dst), message.send_call, message.receive_end_ns)
        {
            let send = Unreceived { call, bytes: message.bytes, is_open: message.send_end_ns.is_none() };
            sends.push(((from, to, message.tag), send));
        }
    })?;
    let is_recent = |rank: Rank, call: u64| call + LAST_CALLS > last_calls[rank];

    // By sender, receiver and tag.
    let mut channels: BTreeMap<(Rank, Rank, i32), Vec<Unreceived>> = BTreeMap::new();
    for (channel, send) in sends.into_iter().filter(|((from, ..), send)| is_recent(*from, send.call)) {
        channels.entry(channel).or_default().push(send);
    }
    let mut lacking: Vec<(u64, Rank, Unanswered)> = Vec::new();
    for (rank, call, peer, tag) in receives.into_iter().filter(|receive| is_recent(receive.0, receive.1)) {
        let fits = |&(from, to, sent): &(Rank, Rank, i32)| {
            to == rank && peer.is_none_or(|peer| peer == from) && tag.is_none_or(|tag| tag == sent)
        };
        let sender = peer.map_or(Rank(0)..=Rank(u32::MAX), |peer| peer..=peer);
        let mut near = channels.range_mut((*sender.start(), Rank(0), i32::MIN)..=(*sender.end(), rank, i32::MAX));
        match near.find(|(channel, sends)| fits(channel) && !sends.is_empty()) {
            Some((_, sends)) => drop(sends.remove(0)),
            None => {
                let receive = |(peer, tag)| Unanswered { direction: Direction::Receive, peer, tag, bytes: None };
                lacking.extend(peer.zip(tag).map(|partner| (call, rank, receive(partner))));
            }
        }
    }
    for ((from, to, tag), sends) in channels {
        for Unreceived { call, bytes, .. } in sends.into_iter().filter(|send| send.is_open) {
            lacking.push((call, from, Unanswered { direction: Direction::Send, peer: to, tag, bytes: Some(bytes) }));
        }
    }
    lacking.sort_by_key(|&(call, rank, _)| (call, rank));
    Ok(lacking.into_iter().filter(|(_, rank, _)| waits.contains_key(rank)).map(|(_, rank, it)| (rank, it)).collect())
}
