//! GPUs that are slowed, crowded or idle.

use std::ops::Range;

use crate::diagnosis::claim::Claim;
use crate::diagnosis::contrast::{Change, Contrast};
use crate::diagnosis::run::{Run, capitalised, mean};
use crate::history::machines::OfGpu;
use crate::report::Cause;
use crate::steps::Stretch;
use crate::units::percent;

/// Heat or the power supply hold a GPU back for this share of the time.
const OFTEN: f64 = 0.25;

/// A clock below this share of what it was has been cut.
const CUT: f64 = 0.9;

const IDLE: f64 = 0.1;

/// NVML's figures cover up to a second each.
const SHORTEST_S: f64 = 3.0;

const COOLING: &str = "Have the node's cooling and power supply checked, and leave it out until then.";

struct Gpus<'a>(&'a Run<'a>);

impl Gpus<'_> {
    fn all(&self) -> Range<usize> {
        0..self.0.history.machines.gpus.len()
    }

    fn level(&self, gpu: usize, level: OfGpu, bins: &Range<usize>) -> Option<f64> {
        let time = match level {
            OfGpu::Utilisation => OfGpu::UtilisationRead,
            OfGpu::Clock => OfGpu::ClockRead,
            OfGpu::Temperature => OfGpu::TemperatureRead,
            _ => OfGpu::ReasonsRead,
        };
        self.0.history.machines.of_gpus.ratio(gpu, [level, time], bins)
    }

    fn share(&self, gpu: usize, level: OfGpu, stretch: &Stretch) -> f64 {
        self.level(gpu, level, &stretch.bins).unwrap_or(0.0)
    }

    fn holders(&self, gpus: &[usize]) -> Vec<usize> {
        let all = &self.0.history.machines.gpus;
        self.0.rows_where(|row| gpus.iter().any(|&gpu| all[gpu].holders.contains(&row)))
    }

    /// Inside a container the driver may hide who holds a GPU. Then any rank on its host may.
    fn possible_holders(&self, gpu: usize) -> &[usize] {
        let machines = &self.0.history.machines;
        let of_host = &machines.gpus[gpu];
        let is_hidden = machines.gpus.iter().all(|other| other.host != of_host.host || other.holders.is_empty());
        if is_hidden && !of_host.is_shared { &machines.hosts[of_host.host].rows } else { &of_host.holders }
    }

    fn name(&self, gpus: &[usize]) -> String {
        let machines = &self.0.history.machines;
        let first =
            format!("GPU {} of {}", machines.gpus[gpus[0]].index, machines.hosts[machines.gpus[gpus[0]].host].name);
        if gpus.len() == 1 { first } else { format!("{first} and {} more", gpus.len() - 1) }
    }

    fn throttle_claim(&self, gpus: &[usize], rows: &[usize], now: &Stretch, before: Option<&Stretch>) -> Claim {
        let gpu = gpus[0];
        let earlier = before.and_then(|before| self.level(gpu, OfGpu::Clock, &before.bins));
        let earlier = earlier.map(|clock| format!(", against {clock:.0} MHz before")).unwrap_or_default();
        let clock = self.level(gpu, OfGpu::Clock, &now.bins).map(|clock| format!(" to {clock:.0} MHz{earlier}"));
        let summary = format!(
            "The clock of {}, used by {}, is cut{}.",
            self.name(gpus),
            self.0.name(rows),
            clock.unwrap_or_default()
        );
        let [slowed, capped] = [OfGpu::Slowed, OfGpu::Capped].map(|level| self.share(gpu, level, now));
        let celsius = self.level(gpu, OfGpu::Temperature, &now.bins);
        let reasons = format!(
            "The driver names heat or the power supply for {} of the time, and the power cap for {}.",
            percent(slowed),
            percent(capped)
        );
        let advice = if slowed >= OFTEN {
            COOLING
        } else {
            "Check whether the GPU's power limit or clocks have been lowered, with nvidia-smi -q."
        };
        Claim::new(Cause::GpuThrottle, rows, summary, advice)
            .with([reasons])
            .with(celsius.map(|celsius| format!("It is at {celsius:.0} °C.")))
    }
}

/// A GPU's clock also falls when it idles, so a fall counts only with a reason from the driver.
pub fn throttle(run: &Run, change: &Change, late: &Contrast) -> Option<Claim> {
    let (gpus, now, before) = (Gpus(run), &change.now, &change.before);
    let is_throttled = |&gpu: &usize| {
        let clock = |stretch: &Stretch| gpus.level(gpu, OfGpu::Clock, &stretch.bins);
        let has_reason = gpus.share(gpu, OfGpu::Slowed, now).max(gpus.share(gpu, OfGpu::Capped, now)) >= OFTEN;
        let is_new = gpus.share(gpu, OfGpu::Slowed, now) - gpus.share(gpu, OfGpu::Slowed, before) >= OFTEN;
        clock(now).zip(clock(before)).map_or(is_new, |(now, before)| has_reason && now < CUT * before)
    };
    let throttled: Vec<usize> = gpus.all().filter(is_throttled).collect();
    let may_hold = |row: usize| throttled.iter().any(|&gpu| gpus.possible_holders(gpu).contains(&row));
    let known = gpus.holders(&throttled);
    let rows = match late.explains(change) {
        true if !late.rows.iter().any(|&row| may_hold(row)) => return None,
        true if known.is_empty() => late.rows.iter().copied().filter(|&row| may_hold(row)).collect(),
        _ => run.rows_where(may_hold),
    };
    (!rows.is_empty()).then(|| gpus.throttle_claim(&throttled, &rows, now, Some(before)))
}

/// Throttling that no slowdown has been put down to, and the bin in which it began if that was not at the start.
pub fn standing_throttle(run: &Run) -> Option<(Claim, Option<usize>)> {
    let (gpus, steady) = (Gpus(run), &run.steady);
    let is_slowed =
        |&gpu: &usize| gpus.share(gpu, OfGpu::Slowed, steady) >= OFTEN && !gpus.possible_holders(gpu).is_empty();
    let slowed: Vec<usize> = gpus.all().filter(is_slowed).collect();
    let first = *slowed.first()?;
    let onset = steady.bins.clone().find(|&bin| gpus.level(first, OfGpu::Slowed, &(bin..bin + 1)) >= Some(0.5));
    let onset = onset.filter(|&onset| onset > steady.bins.start + steady.bins.len() / 10);
    let rows = run.rows_where(|row| slowed.iter().any(|&gpu| gpus.possible_holders(gpu).contains(&row)));
    let before = onset.map(|onset| run.stretch(steady.bins.start..onset));
    let now = run.stretch(onset.unwrap_or(steady.bins.start)..steady.bins.end);
    Some((gpus.throttle_claim(&slowed, &rows, &now, before.as_ref()), onset))
}

/// Also gives the share of the time that spreading the ranks would save, if all of it is spent waiting for the GPU.
pub fn sharing(run: &Run, now: &Stretch, before: Option<&Stretch>) -> Option<(Claim, Option<f64>)> {
    let (gpus, all) = (Gpus(run), &run.history.machines.gpus);
    let busy = |gpu: usize, stretch| gpus.share(gpu, OfGpu::Utilisation, stretch);
    // A rank may hold a context on a GPU that it does not use.
    let is_free = |gpu: usize| {
        busy(gpu, now) < IDLE / 2.0 && (!all[gpu].is_held || gpus.level(gpu, OfGpu::Utilisation, &now.bins).is_some())
    };
    let was_in_use = |gpu: usize| before.is_none_or(|before| busy(gpu, before) >= IDLE);
    let free_beside = |gpu: usize| {
        gpus.all().filter(move |&other| {
            all[other].host == all[gpu].host
                && other != gpu
                && all[other].takes_work
                && !all[other].is_shared
                && is_free(other)
                && was_in_use(other)
        })
    };
    let is_crowded = |&gpu: &usize| all[gpu].holders.len() > 1 && !is_free(gpu) && free_beside(gpu).next().is_some();
    let crowded: Vec<usize> = gpus.all().filter(is_crowded).collect();
    let (gpu, rows) = (*crowded.first()?, gpus.holders(&crowded));
    let free: Vec<usize> = free_beside(gpu).collect();
    let summary = format!(
        "{} {}, while {} stands idle.",
        run.subject(&rows, ["uses", "share"]),
        gpus.name(&crowded),
        gpus.name(&free)
    );
    let advice = "Give each rank a GPU of its own: choose the device by the rank on the node, or set CUDA_VISIBLE_DEVICES for each.";
    let utilisation = gpus.level(gpu, OfGpu::Utilisation, &now.bins);
    let name = capitalised(&gpus.name(&[gpu]));
    let evidence = utilisation.map(|busy| format!("{name} is busy for {} of the time.", percent(busy)));
    let spread = (free.len() + 1).min(all[gpu].holders.len()) as f64;
    Some((
        Claim::new(Cause::GpuSharing, &rows, summary, advice).with(evidence),
        utilisation.map(|busy| busy * (1.0 - 1.0 / spread)),
    ))
}

pub fn idle(run: &Run, now: &Stretch) -> Option<Claim> {
    let (gpus, all) = (Gpus(run), &run.history.machines.gpus);
    let busy = |gpu: usize| gpus.level(gpu, OfGpu::Utilisation, &now.bins);
    let is_idle = |&gpu: &usize| busy(gpu).is_some_and(|busy| busy < IDLE) && !all[gpu].holders.is_empty();
    let idle: Vec<usize> = gpus.all().filter(is_idle).collect();
    let rows = gpus.holders(&idle);
    (!rows.is_empty() && now.seconds >= SHORTEST_S).then(|| {
        let busy = percent(mean(idle.iter().filter_map(|&gpu| busy(gpu))));
        let summary = format!("{} {}, busy for only {busy} of the time.", run.subject(&rows, ["holds", "hold"]), gpus.name(&idle));
        let in_mpi = percent(run.mean_per_second(&rows, crate::history::Calls::Mpi, now).min(1.0));
        let advice = "Check that the model and the data are on the GPU, and that the loader keeps up. If it is not needed, give it back.";
        let in_mpi = run.scope.uses_mpi().then(|| format!("Those ranks are in MPI for {in_mpi} of the time."));
        Claim::new(Cause::GpuIdle, &rows, summary, advice).with(in_mpi)
    })
}
