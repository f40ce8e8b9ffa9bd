//! Reads the counters per peer and per size, which are too large to write in every interval of a long run.

use std::collections::BTreeMap;

use perfmpi_format::records::{PeerTotals, Record, SizeCount, Span, Traffic};
use perfmpi_lockfree::min_of;

use super::context::Context;
use crate::hot::state::all_threads;

/// Keeps a record small however many peers there are.
const PEERS_PER_RECORD: usize = 256;

pub struct TrafficCollector {
    last_ns: u64,
    last_peers: u64,
}

impl TrafficCollector {
    pub fn new(start_ns: u64) -> Self {
        Self { last_ns: start_ns, last_peers: 0 }
    }

    pub fn is_due(&self, context: &Context, now: u64) -> bool {
        context.schedule.is_traffic_due(now, self.last_ns, self.last_peers)
    }

    pub fn collect(&mut self, context: &mut Context, now: u64) -> Vec<Record> {
        let span = Span::between(std::mem::replace(&mut self.last_ns, now), now);
        let peers = changed_peers(context);
        self.last_peers = peers.len() as u64;
        let mut chunks = peers.chunks(PEERS_PER_RECORD).map(<[_]>::to_vec);
        let first = Traffic { span, peers: chunks.next().unwrap_or_default(), sizes: sizes(context) };
        let rest = chunks.map(|peers| Traffic { span, peers, sizes: Vec::new() });
        std::iter::once(first).chain(rest).map(Record::Traffic).collect()
    }
}

fn changed_peers(context: &Context) -> Vec<PeerTotals> {
    let mut peers: BTreeMap<u32, (PeerTotals, bool)> = BTreeMap::new();
    for thread in all_threads() {
        for (peer, counters) in thread.counters.peers.get().into_iter().flat_map(|peers| peers.used()) {
            let (totals, changed) = peers.entry(peer as u32).or_default();
            let fields = [
                (&mut totals.messages_sent, &counters.messages_sent),
                (&mut totals.bytes_sent, &counters.bytes_sent),
                (&mut totals.messages_received, &counters.messages_received),
                (&mut totals.bytes_received, &counters.bytes_received),
                (&mut totals.blocked_us, &counters.blocked),
            ];
            for (total, counter) in fields {
                *changed |= counter.take() > 0;
                *total += counter.total();
            }
        }
    }
    let changed = peers.into_iter().filter(|(_, (_, changed))| *changed);
    changed
        .map(|(peer, (totals, _))| PeerTotals {
            peer,
            blocked_us: context.ticks.length_ns(totals.blocked_us) / 1000,
            ..totals
        })
        .collect()
}

fn sizes(context: &mut Context) -> Vec<SizeCount> {
    let mut sizes: BTreeMap<(u16, u8), SizeCount> = BTreeMap::new();
    for thread in all_threads() {
        for (function, counters) in thread.counters.functions.used() {
            for (class, counters) in (0..).zip(&counters.sizes) {
                let calls = counters.calls.take();
                let messages = counters.messages.take();
                if calls + messages > 0 {
                    let function = context.function(function as u16);
                    let empty = SizeCount { function, class, calls: 0, shortest_ns: None, messages: 0 };
                    let size = sizes.entry((function, class)).or_insert(empty);
                    let shortest = counters.shortest.take().map(|ticks| context.ticks.length_ns(ticks));
                    size.shortest_ns = min_of(size.shortest_ns, shortest);
                    size.calls += calls;
                    size.messages += messages;
                }
            }
        }
    }
    sizes.into_values().collect()
}
