//! The recording of one rank that was running already.

use std::io;

use perfmpi_format::records::{EndedBy, Record};
use perfmpi_format::signature::process_signature;
use perfmpi_launch::settings::Settings;
use perfmpi_launch::task::Task;
use perfmpi_launch::{description, job};
use perfmpi_runtime::clock::now_ns;
use perfmpi_stacks::{Native, access, native};

use super::mpi_time::MpiTime;
use super::ranks::Target;
use crate::recording::TaskRecording;
use crate::stacks::TaskStacks;
use crate::tree::TreeSampler;

const ESTIMATED: &str = "Times in MPI come from samples of the stacks, and no call or message was counted.";
const ENDED: &str = "The process ended while perfmpi was attached.";

pub struct AttachedRank {
    recording: TaskRecording,
    stacks: TaskStacks,
    /// `None` if it uses no MPI, or that cannot be seen.
    mpi_time: Option<MpiTime>,
}

impl AttachedRank {
    pub fn start(target: &Target, settings: &Settings) -> io::Result<Self> {
        let mut tree = TreeSampler::joining(target.pid);
        let mut stacks = TaskStacks::default();
        let with_mpi = |pid| Some((pid, stacks.reader.mpi_library(pid)?));
        let (pid, library) = tree.outermost_first().into_iter().find_map(with_mpi).unzip();
        tree.chosen_lead = pid;
        let refusal = native::refusal();
        let note = match (&refusal, &library) {
            (None, Some(_)) => Some(ESTIMATED.to_owned()),
            (None, None) => None,
            (Some(why), _) => {
                let lost = if library.is_some() { ", and so who waits in MPI cannot be told" } else { "" };
                Some(format!("Running threads gave no native stacks{lost}: {why}. {}", access::PERF_EVENTS_REMEDY))
            }
        };
        let library = library.filter(|_| refusal.is_none());
        let name = library.as_ref().and_then(|path| path.rsplit('/').next()).map(str::to_owned);
        let process = description::of_running(target.pid, (target.rank, target.size), name);
        let start_ns = process.start_ns;
        let task = Task { pid: target.pid, start_ns, identity: String::new(), folder: job::own_folder().to_owned() };
        let mut recording = TaskRecording::start(&task, process, tree, settings, None)?;
        recording.definitions.extend(note.map(Record::Note));
        Ok(Self { recording, stacks, mpi_time: library.map(|_| MpiTime::new(start_ns)) })
    }

    pub fn sample_stacks(&mut self, period_ns: u64) {
        let lead = self.stacks.look_at_lead(&self.recording, self.mpi_time.is_some());
        let Some(mut lead) = lead.filter(|_| !self.recording.output.is_backed_up()) else { return };
        let function = match (&mut self.mpi_time, &mut lead.look.native) {
            (Some(time), Some(Native::Frames(frames))) => {
                time.count(lead.thread.pid, frames, &mut self.recording.definitions)
            }
            (Some(time), Some(Native::Yields)) => Some(time.count_spinning(&mut self.recording.definitions)),
            (None, _) => None,
            // Whether it was in MPI is not known, so the other samples stand for it.
            (Some(_), None | Some(Native::InKernel | Native::Missed)) => return,
        };
        self.stacks.record(&mut self.recording, lead, function, period_ns);
    }

    fn close_interval(&mut self) {
        self.recording.records.extend(self.mpi_time.as_mut().and_then(|time| time.interval(now_ns())));
    }

    pub fn tick(&mut self, period_ns: u64) -> io::Result<()> {
        self.close_interval();
        self.recording.tick(period_ns)
    }

    pub fn has_ended(&self) -> bool {
        let process = &self.recording.process;
        process_signature(process.pid).is_none_or(|now| now != process.signature)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.close_interval();
        if self.has_ended() {
            self.recording.definitions.push(Record::Note(ENDED.into()));
        }
        self.recording.finish(EndedBy::Detached)
    }
}
