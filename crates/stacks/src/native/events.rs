//! The perf events of the threads that were sampled last, and whether the kernel gives any.

use std::io;

use perfmpi_runtime::procfs;

use super::perf_event::Event;

/// Each locks 36 kB, of the 516 kB that a user has by default for each core.
const MAX_OPEN: usize = 4;

#[derive(Default)]
pub struct Events {
    /// By thread. The last used comes last.
    open: Vec<(u32, Event)>,
    has_opened_any: bool,
    is_refused: bool,
}

/// Why this process gets no perf events, in a clause. `None` if it does.
pub fn refusal() -> Option<String> {
    Event::open(procfs::thread_id()).err().map(|error| explain(&error))
}

fn explain(error: &io::Error) -> String {
    let level = procfs::read("/proc/sys/kernel/perf_event_paranoid").and_then(|text| procfs::nth_number(&text, 0));
    match level {
        Some(level @ 3..) if error.kind() == io::ErrorKind::PermissionDenied => {
            format!("kernel.perf_event_paranoid is {level}")
        }
        _ => error.to_string(),
    }
}

impl Events {
    pub fn of(&mut self, thread: u32) -> Option<&mut Event> {
        let entry = match self.open.iter().position(|&(its_thread, _)| its_thread == thread) {
            Some(at) => self.open.remove(at),
            None => (thread, self.open_new(thread)?),
        };
        self.open.push(entry);
        self.open.last_mut().map(|(_, event)| event)
    }

    fn open_new(&mut self, thread: u32) -> Option<Event> {
        if self.is_refused {
            return None;
        }
        if self.open.len() == MAX_OPEN {
            self.open.remove(0);
        }
        let event = Event::open(thread).ok();
        if event.is_none() && !self.has_opened_any {
            // The thread may only have ended.
            self.is_refused = refusal().is_some();
        }
        self.has_opened_any |= event.is_some();
        event
    }

    /// For a thread that has ended, whose id may be used again.
    pub fn close(&mut self, thread: u32) {
        self.open.retain(|&(its_thread, _)| its_thread != thread);
    }
}
