//! Messages. A trace gives their times; the calls that they belong to are found by those.

use anyhow::Result;
use perfmpi_dataset::{Draft, tables};
use perfmpi_sorter::Sorter;
use serde::{Deserialize, Serialize};

use super::part::PART;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MessageEnd {
    pub thread: u32,
    /// A moment inside the call that began it.
    pub start_ns: i64,
    /// The thread that completed it, and a moment inside that call. Without these, a blocking call completed it itself.
    pub done: Option<(u32, i64)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TracedMessage {
    pub src: u32,
    pub dst: u32,
    pub communicator: u32,
    pub tag: i32,
    pub bytes: u64,
    pub send: Option<MessageEnd>,
    pub receive: Option<MessageEnd>,
}

/// When the message first shows, and a number of its own.
pub type MessageId = (i64, u64);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    SendBegun,
    SendDone,
    ReceiveBegun,
    ReceiveDone,
}

/// One of the up to four moments of a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub id: MessageId,
    pub stage: Stage,
    pub message: TracedMessage,
}

#[derive(Serialize, Deserialize)]
enum Entry {
    Message(TracedMessage),
    /// The number of the call, and its start or end.
    Call(Stage, u64, i64),
}

#[derive(Default)]
pub struct MessageTable {
    entries: Sorter<MessageId, Entry>,
    count: u64,
}

impl MessageTable {
    /// Returns the moments of the message, each with its process, thread and time.
    pub fn add(&mut self, message: TracedMessage) -> impl Iterator<Item = ((u32, u32, i64), Point)> + use<> {
        let TracedMessage { src, dst, send, receive, .. } = message;
        let id = (send.or(receive).map_or(0, |end| end.start_ns), self.count);
        self.count += 1;
        self.entries.push(id, &Entry::Message(message));
        let begun = |process, end: Option<MessageEnd>| end.map(|end| (process, end.thread, end.start_ns));
        let done = |process, end: Option<MessageEnd>| end?.done.map(|(thread, at_ns)| (process, thread, at_ns));
        let places = [
            (Stage::SendBegun, begun(src, send)),
            (Stage::SendDone, done(src, send)),
            (Stage::ReceiveBegun, begun(dst, receive)),
            (Stage::ReceiveDone, done(dst, receive)),
        ];
        places.into_iter().filter_map(move |(stage, place)| Some((place?, Point { id, stage, message })))
    }

    pub fn found(&mut self, id: MessageId, stage: Stage, call: &tables::Call) {
        let at_ns = if matches!(stage, Stage::SendBegun | Stage::ReceiveBegun) { call.start_ns } else { call.end_ns };
        self.entries.push(id, &Entry::Call(stage, call.call, at_ns));
    }

    pub fn finish(self, draft: &Draft) -> Result<()> {
        let mut table = draft.writer(PART);
        let mut open = None;
        self.entries.drain(|_, entry| {
            match (entry, &mut open) {
                (Entry::Message(message), _) => open.replace(row(message)).map_or(Ok(()), |row| table.push(row))?,
                (Entry::Call(stage, call, at_ns), Some(row)) => match stage {
                    Stage::SendBegun => (row.send_call, row.send_start_ns) = (Some(call), Some(at_ns)),
                    Stage::SendDone => row.send_end_ns = Some(at_ns),
                    Stage::ReceiveBegun => (row.receive_call, row.receive_start_ns) = (Some(call), Some(at_ns)),
                    Stage::ReceiveDone => row.receive_end_ns = Some(at_ns),
                },
                (Entry::Call(..), None) => {}
            }
            Ok(())
        })?;
        if let Some(row) = open {
            table.push(row)?;
        }
        table.finish()
    }
}

fn row(TracedMessage { src, dst, communicator, tag, bytes, send, receive }: TracedMessage) -> tables::Message {
    let done_ns = |end: Option<MessageEnd>| end?.done.map(|(_, at_ns)| at_ns);
    tables::Message {
        src,
        dst,
        communicator,
        tag,
        bytes,
        send_thread: send.map(|end| end.thread),
        send_call: None,
        send_start_ns: send.map(|end| end.start_ns),
        send_end_ns: done_ns(send),
        receive_thread: receive.map(|end| end.thread),
        receive_call: None,
        receive_start_ns: receive.map(|end| end.start_ns),
        receive_end_ns: done_ns(receive),
    }
}
