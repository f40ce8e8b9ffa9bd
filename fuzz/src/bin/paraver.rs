//! Reads each input as all three files of a Paraver trace.

#![no_main]

use perfmpi_paraver::labels::{Labels, RowNames, metrics_of, stream_of};
use perfmpi_paraver::records::{Header, Record};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let labels = Labels::parse(&text);
    assert!((0..4).all(|kind| labels.of_value(kind, 1).is_none() || labels.names_values(kind)));
    assert!(RowNames::parse(&text).threads.iter().all(|name| stream_of(name).is_none() || metrics_of(name).is_none()));

    let Some(header) = text.lines().next().and_then(|line| Header::parse(line).ok()) else { return };
    let (mut fields, is_a_row) = (Vec::new(), |row: u32| (row as usize) < header.rows());
    for line in input.split(|&byte| byte == b'\n') {
        assert!(match header.record(line, &mut fields) {
            Some(Record::State { row, start_ns, end_ns, .. }) => is_a_row(row) && (0..=end_ns).contains(&start_ns),
            Some(Record::Events { row, at_ns, pairs }) => is_a_row(row) && at_ns >= 0 && pairs.len() % 2 == 0,
            Some(Record::Message { from, to, .. }) => is_a_row(from.0) && is_a_row(to.0),
            Some(Record::Communicator { tasks, .. }) => tasks.iter().all(|&task| (task as usize) < header.tasks.len()),
            Some(Record::Comment) | None => true,
        });
    }
});
