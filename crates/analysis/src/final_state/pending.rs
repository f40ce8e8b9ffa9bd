//! Whom a rank waits for in a call such as `MPI_Waitall`, which does not say. The last single calls before it do.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_dataset::tables;

use crate::ids::Rank;
use crate::scope::Scope;

/// Only the requests that were begun in so many calls before the wait count. Older ones may have leaked.
const LAST_CALLS: u64 = 128;

/// Those calls are looked for within this time before the first of the waits.
const REACH_NS: i64 = 10_000_000_000;

/// A rank, and the tag of a message to or from it.
pub type Partner = (Rank, i32);

/// `waits` has the start of each rank's wait. Gives the partner of its last request that has none at the other end.
pub fn unanswered(scope: &Scope, waits: &BTreeMap<Rank, i64>) -> Result<BTreeMap<Rank, Partner>> {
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
            sends.push((from, call, to, message.tag, message.send_end_ns.is_none()));
        }
    })?;
    let is_recent = |rank: Rank, call: u64| call + LAST_CALLS > last_calls[rank];

    // By sender, receiver and tag: each unreceived message, with the call that began it unless the send is complete.
    let mut channels: BTreeMap<(Rank, Rank, i32), Vec<Option<u64>>> = BTreeMap::new();
    for (from, call, to, tag, is_open) in sends.into_iter().filter(|send| is_recent(send.0, send.1)) {
        channels.entry((from, to, tag)).or_default().push(is_open.then_some(call));
    }
    let mut lacking: Vec<(u64, Rank, Partner)> = Vec::new();
    for (rank, call, peer, tag) in receives.into_iter().filter(|receive| is_recent(receive.0, receive.1)) {
        let fits = |&(from, to, sent): &(Rank, Rank, i32)| {
            to == rank && peer.is_none_or(|peer| peer == from) && tag.is_none_or(|tag| tag == sent)
        };
        let sender = peer.map_or(Rank(0)..=Rank(u32::MAX), |peer| peer..=peer);
        let mut near = channels.range_mut((*sender.start(), Rank(0), i32::MIN)..=(*sender.end(), rank, i32::MAX));
        match near.find(|(channel, sends)| fits(channel) && !sends.is_empty()) {
            Some((_, sends)) => drop(sends.remove(0)),
            None => lacking.extend(peer.zip(tag).map(|partner| (call, rank, partner))),
        }
    }
    for ((from, to, tag), sends) in channels {
        lacking.extend(sends.into_iter().flatten().map(|call| (call, from, (to, tag))));
    }
    lacking.sort_unstable();
    Ok(lacking.into_iter().filter(|(_, rank, _)| waits.contains_key(rank)).map(|(_, rank, to)| (rank, to)).collect())
}
