//! Whether a recording's process still lives.

use std::process::Command;

use perfmpi_format::signature::process_signature;

/// A launcher may return as soon as it has sent the signal.
#[test]
fn a_killed_process_is_gone_before_it_has_finished_dying() {
    for _ in 0..50 {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let alive = process_signature(child.id());
        child.kill().unwrap();
        let killed = process_signature(child.id());
        child.wait().unwrap();
        assert_eq!((alive.is_some(), killed), (true, None));
    }
}
