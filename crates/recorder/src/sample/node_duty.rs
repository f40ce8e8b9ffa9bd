//! One process per node samples the node and its GPUs, each on a thread of its own. If it dies, another takes over.

use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use perfmpi_format::frame::Kind;
use perfmpi_format::records::{Record, Span};

use super::gpu::GpuSampler;
use super::node::NodeSampler;
use crate::clock::now_ns;
use crate::lifecycle::{fail, job_id};
use crate::node_claim::{self, Claim};
use crate::schedule::{Schedule, until_next};
use crate::writer::Output;

const RETRY_NS: u64 = 1_900_000_000;

/// How long the end of a job waits for a sampler that may be stuck in a driver.
const LAST_SAMPLE_PATIENCE: Duration = Duration::from_millis(500);

pub trait Sampler {
    fn definitions(&self) -> Vec<Record> {
        Vec::new()
    }

    /// What has happened since the last sample, or since the sampler was made.
    fn sample(&mut self) -> Vec<Record>;
}

/// Dropping `stop` ends the thread, which then drops the other end of `stopped`.
struct Running {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

pub struct NodeDuty {
    schedule: Schedule,
    next_try_ns: u64,
    claim: Option<Claim>,
    samplers: Vec<Running>,
}

impl NodeDuty {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, next_try_ns: 0, claim: None, samplers: Vec::new() }
    }

    pub fn try_to_take(&mut self, output: &Output) -> io::Result<()> {
        if self.claim.is_none() && now_ns() >= self.next_try_ns {
            self.next_try_ns = now_ns() + RETRY_NS;
            self.claim = node_claim::claim(job_id(), "sampler").ok().flatten();
            if self.claim.is_some() {
                self.spawn("perfmpi-node", output, || Some(NodeSampler::new("/".into())))?;
                self.spawn("perfmpi-gpu", output, GpuSampler::new)?;
            }
        }
        Ok(())
    }

    fn spawn<S: Sampler + 'static>(&mut self, name: &str, output: &Output, make: fn() -> Option<S>) -> io::Result<()> {
        let ((stop, on_stop), (running, stopped)) = (channel(), channel::<()>());
        let (schedule, output) = (self.schedule, output.another()?);
        crate::threads::spawn(name, move || {
            if let Some(Err(error)) = make().map(|sampler| run(sampler, schedule, output, &on_stop)) {
                fail(&error.to_string());
            }
            drop(running);
        })?;
        self.samplers.push(Running { stop, stopped });
        Ok(())
    }

    /// Takes the last samples and leaves the duty to any process that is still running.
    pub fn resign(&mut self) {
        let (stops, stopped): (Vec<_>, Vec<_>) =
            self.samplers.drain(..).map(|sampler| (sampler.stop, sampler.stopped)).unzip();
        drop(stops);
        for stopped in stopped {
            let _ = stopped.recv_timeout(LAST_SAMPLE_PATIENCE);
        }
        self.claim.take().into_iter().for_each(Claim::release);
    }
}

fn run(mut sampler: impl Sampler, schedule: Schedule, mut output: Output, on_stop: &Receiver<()>) -> io::Result<()> {
    let mut last_ns = now_ns();
    output.add(Kind::Definitions, Span::between(last_ns, last_ns), &sampler.definitions())?;
    loop {
        let pause = Duration::from_nanos(until_next(schedule.period_ns(now_ns())));
        let stopping = on_stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
        if !output.is_backed_up() {
            let records = sampler.sample();
            let span = Span::between(last_ns, now_ns());
            output.add(Kind::Node, span, &records)?;
            last_ns = span.end_ns;
        }
        if stopping {
            output.send();
            return Ok(());
        }
        output.try_send();
    }
}
