//! The header and the records of a `.prv` file.

/// Past these, a header is refused.
pub const MAX_TASKS: usize = 1 << 20;
pub const MAX_ROWS: usize = 1 << 22;

/// Nothing lasts 30 years, and no sum of two such times overflows.
const MAX_TIME_NS: i64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    /// The row of its first thread, counting over all tasks from 0.
    pub first_row: u32,
    pub threads: u32,
    /// From 1, or 0 if it is not placed.
    pub node: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    pub end_ns: i64,
    /// Whether it lists any. If not, the tasks' nodes mean nothing.
    pub has_nodes: bool,
    /// Of all applications, in order.
    pub tasks: Vec<Task>,
    /// Each one's places in `tasks`.
    pub applications: Vec<std::ops::Range<usize>>,
    unit_ns: i64,
}

/// A row, and a moment.
pub type Point = (u32, i64);

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    State {
        row: u32,
        start_ns: i64,
        end_ns: i64,
        state: u32,
    },
    /// Types and values in turn.
    Events {
        row: u32,
        at_ns: i64,
        pairs: &'a [i64],
    },
    /// The points hold the logical times.
    Message {
        from: Point,
        sent_ns: i64,
        to: Point,
        received_ns: i64,
        bytes: u64,
        tag: i64,
    },
    /// With places in the header's tasks.
    Communicator {
        id: i64,
        tasks: Vec<u32>,
    },
    Comment,
}

impl Header {
    pub fn parse(line: &str) -> Result<Self, String> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let (_, rest) =
            line.strip_prefix("#Paraver").and_then(|it| it.split_once("):")).ok_or("it has no #Paraver header")?;
        let (length, rest) = rest.split_once(':').ok_or("its header is cut short")?;
        let (length, unit) = length.split_once('_').unwrap_or((length, "us"));
        let unit_ns = [("ns", 1), ("us", 1_000), ("ms", 1_000_000)].into_iter().find(|known| known.0 == unit);
        let (_, unit_ns) = unit_ns.ok_or("its header has an unknown unit of time")?;
        let mut header = Self {
            end_ns: 0,
            has_nodes: !rest.starts_with("0:"),
            tasks: Vec::new(),
            applications: Vec::new(),
            unit_ns,
        };
        header.end_ns = length.parse().ok().and_then(|length| header.time(length)).ok_or("its header has no length")?;

        // Past the hardware, each pair of brackets holds an application's tasks. Writers differ in what lies between.
        let (_, applications) = rest.split_once(':').ok_or("its header is cut short")?;
        let mut rows = 0;
        for application in applications.split('(').skip(1) {
            let first = header.tasks.len();
            for task in application.split_once(')').ok_or("its header is cut short")?.0.split(',') {
                let (threads, node) = task.split_once(':').ok_or("its header has a task without a node")?;
                let numbers = threads.trim().parse::<u32>().and_then(|threads| Ok((threads, node.trim().parse()?)));
                let (threads, node) = numbers.map_err(|_| "its header has a task that is not two numbers")?;
                header.tasks.push(Task { first_row: rows as u32, threads, node });
                rows += threads as usize;
                if header.tasks.len() > MAX_TASKS || rows > MAX_ROWS {
                    return Err(format!(
                        "it has more than the {MAX_TASKS} tasks or {MAX_ROWS} threads that can be read"
                    ));
                }
            }
            header.applications.push(first..header.tasks.len());
        }
        if rows == 0 { Err("its header names no thread".into()) } else { Ok(header) }
    }

    pub fn rows(&self) -> usize {
        self.tasks.last().map_or(0, |task| (task.first_row + task.threads) as usize)
    }

    fn time(&self, time: i64) -> Option<i64> {
        time.checked_mul(self.unit_ns).filter(|time_ns| (0..MAX_TIME_NS).contains(time_ns))
    }

    fn task(&self, application: i64, task: i64) -> Option<usize> {
        self.applications.get(from_one(application)?)?.clone().nth(from_one(task)?)
    }

    fn row(&self, application: i64, task: i64, thread: i64) -> Option<u32> {
        let task = self.tasks[self.task(application, task)?];
        from_one(thread).filter(|&thread| thread < task.threads as usize).map(|thread| task.first_row + thread as u32)
    }

    /// `None` for a line that is no record of this trace. `fields` is room for its numbers.
    pub fn record<'a>(&self, line: &[u8], fields: &'a mut Vec<i64>) -> Option<Record<'a>> {
        let (kind, rest) = match line.trim_ascii() {
            [] | [b'#' | b'i', ..] => return Some(Record::Comment),
            [kind, b':', rest @ ..] => (*kind, rest),
            _ => return None,
        };
        fields.clear();
        for field in rest.split(|&byte| byte == b':') {
            number(field).map(|number| fields.push(number))?;
        }
        Some(match (kind, &fields[..]) {
            (b'1', &[_, application, task, thread, start, end, state]) if start <= end => Record::State {
                row: self.row(application, task, thread)?,
                start_ns: self.time(start)?,
                end_ns: self.time(end)?,
                state: state.try_into().ok()?,
            },
            (b'2', &[_, application, task, thread, at, ref pairs @ ..]) if pairs.len() % 2 == 0 => {
                Record::Events { row: self.row(application, task, thread)?, at_ns: self.time(at)?, pairs }
            }
            (b'3', &[ref ends @ .., bytes, tag]) if ends.len() == 12 => {
                let end = |it: &[i64]| Some(((self.row(it[1], it[2], it[3])?, self.time(it[4])?), self.time(it[5])?));
                let (from, sent_ns) = end(&ends[..6])?;
                let (to, received_ns) = end(&ends[6..])?;
                Record::Message { from, sent_ns, to, received_ns, bytes: bytes.max(0) as u64, tag }
            }
            (b'c', &[application, id, _, ref tasks @ ..]) => {
                let tasks = tasks.iter().map(|&task| self.task(application, task).map(|task| task as u32));
                match tasks.collect() {
                    Some(tasks) => Record::Communicator { id, tasks },
                    // Extrae lists those of every application under the first one's number.
                    None if self.applications.len() > 1 => Record::Comment,
                    None => return None,
                }
            }
            _ => return None,
        })
    }
}

fn from_one(number: i64) -> Option<usize> {
    usize::try_from(number).ok()?.checked_sub(1)
}

/// Extrae writes some values without a sign, which then wrap around.
fn number(field: &[u8]) -> Option<i64> {
    let text = str::from_utf8(field.trim_ascii()).ok()?;
    text.parse().ok().or_else(|| text.parse().ok().map(u64::cast_signed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headers_of_extrae_and_nsys2prv_give_the_same_tasks() {
        let tasks = |rest: &str| {
            Header::parse(&format!("#Paraver (01/01/2026 at 10:00):{rest}")).map(|it| (it.end_ns, it.tasks))
        };
        let expected = vec![Task { first_row: 0, threads: 3, node: 1 }, Task { first_row: 3, threads: 1, node: 1 }];
        for rest in ["5000_ns:1(2):1:2(3:1,1:1),3\r\n", "5000_ns:0:1:2:(3:1,1:1)", "5:1(2):2:1(3:1),0:1(1:1),0"] {
            assert_eq!(tasks(rest), Ok((5000, expected.clone())), "{rest}");
        }
        assert!(
            ["5000_ns:1(2):1:2(3:1,", "5_ns:0:1:1(4000000000:1)", "x:0:1:1(1:1)"].iter().all(|it| tasks(it).is_err())
        );
    }

    #[test]
    fn a_record_must_name_a_row_that_exists() {
        let header = Header::parse("#Paraver (x):9:0:1:2(2:0,1:0)").unwrap();
        let mut fields = Vec::new();
        let state = Record::State { row: 2, start_ns: 1000, end_ns: 4000, state: 13 };
        assert_eq!(header.record(b"1:0:1:2:1:1:4:13\r\n", &mut fields), Some(state));
        for line in ["1:0:1:2:2:1:4:13", "1:0:1:3:1:1:4:13", "1:0:1:2:1:4:1:13", "2:0:1:1:1:5:7", "2:0:1:1:1:-5:7:1"] {
            assert_eq!(header.record(line.as_bytes(), &mut fields), None, "{line}");
        }
    }
}
