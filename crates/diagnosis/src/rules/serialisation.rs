//! Pickling and copying for messages takes the time. mpi4py does that for its lower-case methods, such as `send` and `bcast`.
//!
//! ## What to do
//!
//! Send data that does not change only once, or let each rank load it. With a pool of workers, keep it in a global variable
//! rather than in the task's arguments. Send arrays with the upper-case methods, such as `Send` and `Bcast`.
//!
//! ## How it is detected
//!
//! Stack samples find the ranks on a core, outside MPI, on a line of Python that itself makes a call with a pickled message.
//! If the messages have grown during the run, the finding is `message_growth`.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::states::State;
use perfmpi_units::{seconds, size};

use crate::cause::{Cause, EvidencePlot};
use crate::claim::Claim;
use crate::contrast::Contrast;
use crate::evidence::pickling;
use crate::rule::{Gain, Rule};

pub static CAUSE: Cause =
    Cause { condition: "Pickling has cost time", ..Cause::new("serialisation", EvidencePlot::OWN_TIME) };

pub const RULES: &[Rule] = &[Rule::Gain(&[State::Working], find)];

/// Bytes a second. Even small objects are pickled faster, so a line that moves less computes what it sends.
const MIN_RATE: f64 = 1e6;

const ADVICE: &str = "Send data that does not change only once, or let each rank load it. Send arrays with mpi4py's \
                      upper-case methods, which do not pickle.";

fn find(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let run = contrast.run;
    let pickling = pickling::measure(contrast);
    let bytes_of_job: f64 = run.ranks().map(|rank| run.per_step(rank, Calls::BytesSent, contrast.now)).sum();
    if pickling.now_s == 0.0 || bytes_of_job < MIN_RATE * pickling.now_s {
        return None;
    }
    let subject = contrast.subject(["pickles or unpickles", "pickle or unpickle"]);
    let summary = format!("{subject} messages for {} {}{}.", seconds(pickling.now_s), run.each_step(), sizes(contrast));
    let claim = Claim::new(&CAUSE, &contrast.ranks, summary, ADVICE).at(pickling.place);
    let measures = [("pickling_s", pickling.now_s), ("bytes_sent", contrast.now(Calls::BytesSent))];
    Some(claim.measuring(measures).explaining(pickling.now_s - pickling.typical_s))
}

fn sizes(contrast: &Contrast) -> String {
    let bytes = contrast.now(Calls::BytesSent);
    let sends = contrast.now(Calls::Sends);
    let subject = if contrast.ranks.len() == 1 { "It sends" } else { "Each sends" };
    if sends > 0.0 {
        format!(". {subject} {} in each message", size(bytes / sends))
    } else if bytes > 0.0 {
        format!(". {subject} {} {}", size(bytes), contrast.run.each_step())
    } else {
        String::new()
    }
}
