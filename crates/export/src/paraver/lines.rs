//! The records of the `.prv` file, which are made in any order and written in order of time.

use std::io::Write;

use anyhow::Result;
use perfmpi_dataset::Span;
use perfmpi_sorter::Sorter;

use super::objects::Objects;
use crate::track::Track;

pub type Event = (u32, i64);

pub struct Lines<'a> {
    objects: &'a Objects,
    pub span: Span,
    line: String,
    /// By time and kind of record.
    sorted: Sorter<(i64, u8), String>,
}

impl<'a> Lines<'a> {
    pub fn new(objects: &'a Objects, span: Span) -> Self {
        Self { objects, span, line: String::new(), sorted: Sorter::default() }
    }

    fn begin(&mut self, kind: u8) {
        self.line.clear();
        self.line.push(char::from(b'0' + kind));
    }

    fn number(&mut self, number: i64) {
        self.line.push(':');
        self.line.push_str(itoa::Buffer::new().format(number));
    }

    fn place(&mut self, track: Track, times_ns: &[i64]) {
        self.line.push(':');
        self.line.push_str(self.objects.id(track));
        for time_ns in times_ns {
            self.number(time_ns - self.span.0);
        }
    }

    fn end(&mut self, kind: u8, at_ns: i64) {
        self.line.push('\n');
        self.sorted.push((at_ns, kind), &self.line);
    }

    pub fn state(&mut self, track: Track, (start_ns, end_ns): Span, state: u32) {
        if start_ns < end_ns {
            self.begin(1);
            self.place(track, &[start_ns, end_ns]);
            self.number(state.into());
            self.end(1, start_ns);
        }
    }

    pub fn events(&mut self, track: Track, at_ns: i64, events: impl IntoIterator<Item = Event>) {
        self.begin(2);
        self.place(track, &[at_ns]);
        for (kind, value) in events {
            self.number(kind.into());
            self.number(value);
        }
        self.end(2, at_ns);
    }

    /// Each end has its logical and its physical time.
    pub fn message(&mut self, from: (Track, [i64; 2]), to: (Track, [i64; 2]), bytes: u64, tag: i64) {
        self.begin(3);
        self.place(from.0, &from.1);
        self.place(to.0, &[to.1[0], to.1[1].max(from.1[1])]);
        self.number(bytes.min(i64::MAX as u64) as i64);
        self.number(tag);
        self.end(3, from.1[0]);
    }

    pub fn write(self, out: &mut impl Write) -> Result<()> {
        self.sorted.drain(|_, line| Ok(out.write_all(line.as_bytes())?))
    }
}
