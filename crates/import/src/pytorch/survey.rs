//! The first pass over a file: its time, its threads and its GPUs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use perfmpi_dataset::{Name, Span};
use perfmpi_units::plural;

use super::event::{Activity, ThreadId};
use super::file::{self, Header};
use crate::names::file_name;
use crate::spans::widen;

#[derive(Default)]
pub struct Survey {
    pub path: PathBuf,
    pub header: Header,
    /// On the file's own clock.
    pub span: Span,
    pub threads: BTreeSet<ThreadId>,
    pub devices: BTreeSet<u32>,
    untimed_events: usize,
    has_kernels: bool,
    has_runtime_calls: bool,
}

impl Survey {
    pub fn of(path: &Path) -> Result<Self> {
        let mut survey = Self { path: path.to_owned(), ..Self::default() };
        let mut covered = None;
        let header = file::read(path, &mut |event| {
            let Some(activity) = event.activity() else { return Ok(()) };
            let Some(span) = event.span() else {
                survey.untimed_events += 1;
                return Ok(());
            };
            widen(&mut covered, span);
            survey.has_kernels |= activity == Activity::Kernel;
            survey.has_runtime_calls |= activity == Activity::RuntimeCall;
            match activity {
                Activity::Range | Activity::RuntimeCall => survey.threads.insert(event.thread()),
                Activity::Kernel | Activity::Copy | Activity::Fill => survey.devices.insert(event.device()),
            };
            Ok(())
        })?;
        match (covered, &header.damage) {
            (Some(span), _) => Ok(Self { header, span, ..survey }),
            (None, Some(damage)) => bail!("{path:?} cannot be read as a trace of PyTorch's profiler: {damage}"),
            (None, None) => bail!("{path:?} holds no operator, runtime call or kernel of PyTorch's profiler"),
        }
    }

    pub fn name(&self) -> String {
        file_name(&self.path)
    }

    pub fn main_thread(&self) -> Option<ThreadId> {
        self.threads.iter().find(|(pid, tid)| pid == tid).or(self.threads.first()).copied()
    }

    pub fn host(&self) -> Option<Name> {
        self.header.host.as_deref().map(Name::new).or_else(|| self.host_in_name())
    }

    /// Older versions do not write it, but `tensorboard_trace_handler` names the file `HOST_PID.TIME.pt.trace.json`.
    fn host_in_name(&self) -> Option<Name> {
        let (pid, _) = self.main_thread()?;
        let name = self.name();
        let (host, _) = name.rsplit_once(&format!("_{pid}."))?;
        name.contains(".pt.trace.json").then(|| Name::new(host))
    }

    pub fn warnings(&self) -> Vec<String> {
        let name = self.name();
        let mut warnings = Vec::new();
        if let Some(damage) = &self.header.damage {
            warnings.push(format!(
                "{name} is cut or damaged ({damage}). A trace is not in order of time, so any part of the run may lack events."
            ));
        }
        if self.untimed_events > 0 {
            warnings.push(format!("Skipped: {} of {name} without a valid time.", plural(self.untimed_events, "event")));
        }
        if self.has_runtime_calls && !self.has_kernels {
            warnings.push(format!("{name} has no kernels, so the efficiency of its GPUs is unknown."));
        }
        if self.has_kernels && !self.has_runtime_calls {
            warnings.push(format!("{name} has no runtime calls, so launches and the offload efficiency are unknown."));
        }
        warnings
    }
}
