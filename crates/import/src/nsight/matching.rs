//! Pairs sends with receives, by MPI's own rules: in the order that they were posted, and with wildcards.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use perfmpi_sorter::Sorter;
use serde::{Deserialize, Serialize};

use crate::sink::{MessageEnd, TracedMessage};

/// Two hosts' clocks may disagree by this much, beyond what their alignment is sure of.
const SLACK_NS: i64 = 10_000_000;

/// A send or a receive. Only a receive can lack a source or a tag.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Posted {
    pub is_send: bool,
    pub communicator: u32,
    pub src: Option<u32>,
    pub dst: u32,
    pub tag: Option<i32>,
    /// For a receive that has not ended, what it has room for.
    pub bytes: u64,
    pub end: MessageEnd,
}

#[derive(Default)]
pub struct Matcher {
    /// By communicator, receiver and time.
    posted: Sorter<(u32, u32, i64), Posted>,
}

/// What waits for its other end, by source and tag.
#[derive(Default)]
struct Queues(BTreeMap<(Option<u32>, Option<i32>), VecDeque<Posted>>);

impl Queues {
    fn take_first(&mut self, keys: Vec<(Option<u32>, Option<i32>)>) -> Option<Posted> {
        let key = keys.into_iter().filter_map(|key| Some((self.0.get(&key)?.front()?.end.start_ns, key))).min()?.1;
        let queue = self.0.get_mut(&key)?;
        let first = queue.pop_front();
        if queue.is_empty() {
            self.0.remove(&key);
        }
        first
    }

    fn push(&mut self, posted: Posted) {
        self.0.entry((posted.src, posted.tag)).or_default().push_back(posted);
    }

    fn drain(&mut self) -> impl Iterator<Item = Posted> + use<> {
        std::mem::take(&mut self.0).into_values().flatten()
    }

    /// The channels that a receive may take from.
    fn open_to(&self, Posted { src, tag, .. }: Posted) -> Vec<(Option<u32>, Option<i32>)> {
        if src.is_some() && tag.is_some() {
            return vec![(src, tag)];
        }
        let of_source = self.0.range((src, None)..=(src.or(Some(u32::MAX)), Some(i32::MAX)));
        of_source.map(|(&key, _)| key).filter(|key| tag.is_none() || key.1 == tag).collect()
    }
}

impl Matcher {
    pub fn add(&mut self, posted: Posted) {
        self.posted.push((posted.communicator, posted.dst, posted.end.start_ns), &posted);
    }

    /// Returns the number of receives whose sends are not in the trace.
    pub fn finish(self, clock_error_ns: i64, mut found: impl FnMut(TracedMessage)) -> Result<u64> {
        let mut sends = Queues::default();
        let mut receives = Queues::default();
        let mut inbox = None;
        let mut unsent = 0;
        let mut settle = |send: Option<Posted>, receive: Option<Posted>| {
            unsent += u64::from(send.is_none());
            if let Some(Posted { communicator, src: Some(src), dst, tag, bytes, .. }) = send.or(receive) {
                let send = send.map(|it| it.end);
                let receive = receive.map(|it| it.end);
                found(TracedMessage { src, dst, communicator, tag: tag.unwrap_or(-1), bytes, send, receive });
            }
        };
        let give_up = |sends: &mut Queues, receives: &mut Queues, settle: &mut dyn FnMut(_, _)| {
            for send in sends.drain() {
                settle(Some(send), None);
            }
            for receive in receives.drain().filter(|receive| receive.end.done.is_some()) {
                settle(None, Some(receive));
            }
        };
        let slack_ns = if clock_error_ns > 0 { clock_error_ns + SLACK_NS } else { 0 };
        self.posted.drain(|(communicator, dst, at_ns), posted| {
            if inbox.replace((communicator, dst)) != Some((communicator, dst)) {
                give_up(&mut sends, &mut receives, &mut settle);
            }
            if !posted.is_send {
                match sends.take_first(sends.open_to(posted)) {
                    Some(send) => settle(Some(send), Some(posted)),
                    None => receives.push(posted),
                }
                return Ok(());
            }
            let Posted { src, tag, .. } = posted;
            loop {
                match receives.take_first(vec![(src, tag), (src, None), (None, tag), (None, None)]) {
                    // It had ended by then, so its own send came before the trace began.
                    Some(receive) if receive.end.done.is_some_and(|(_, end_ns)| end_ns + slack_ns < at_ns) => {
                        settle(None, Some(receive))
                    }
                    Some(receive) => break settle(Some(posted), Some(receive)),
                    None => break sends.push(posted),
                }
            }
            Ok(())
        })?;
        give_up(&mut sends, &mut receives, &mut settle);
        Ok(unsent)
    }
}
