//! The CPU keeps waiting for the GPU, as with `.item()` in a loop. While it waits, it gives the GPU no new work.
//!
//! ## What to do
//!
//! Keep values on the GPU, and read them only once in many steps. `.item()`, `.cpu()`, `.tolist()`, `print`, `nonzero`,
//! a mask as an index and `if tensor:` all wait. So does a copy to the GPU without `non_blocking`.
//!
//! ## How it is detected
//!
//! A step has 20 or more of CUDA's synchronising calls. It is the cause of a slowdown if that is at least twice as many as before, and the ranks have gained
//! time in them or between them. From the start, it costs the time in those calls, but no more than the GPU is idle for.

use perfmpi_analysis::counters::Calls;
use perfmpi_analysis::states::State;
use perfmpi_analysis::window::Window;
use perfmpi_dataset::CallClass;
use perfmpi_dataset::tables::CallSample;
use perfmpi_units::{amount, percent};

use crate::cause::{Cause, EvidencePlot};
use crate::claim::{Claim, Condition};
use crate::contrast::{Contrast, Typical};
use crate::evidence::location;
use crate::rule::{Gain, Rule};
use crate::run::{COMPARABLE, Run, mean};

pub static CAUSE: Cause =
    Cause { condition: "The host has kept stopping for the GPU", ..Cause::new("gpu_sync", EvidencePlot::OWN_TIME) };

pub const RULES: &[Rule] =
    &[Rule::Gain(&[State::WaitingForDevice, State::Working], of_gain), Rule::FromTheStart(of_level)];

/// An ordinary step waits a few times: for each input that it copies, and for its loss.
const MANY: f64 = 20.0;

/// What one more wait may cost in all, with the launches that it keeps from overlapping. More than that is other work.
const MAX_SECONDS_EACH: f64 = 1e-3;

const ADVICE: &str =
    "Keep the values on the GPU, and read them once in many steps. .item(), .cpu(), print and `if tensor:` all wait.";

fn of_gain(&Gain { contrast, .. }: &Gain) -> Option<Claim> {
    let waits = contrast.now(Calls::DeviceWaits);
    let has_grown = contrast.typical(Calls::DeviceWaits) <= COMPARABLE * waits;
    let is_compared = !matches!(contrast.typical, Typical::Nothing);
    let explained_s = contrast.extra(Calls::DeviceWaits) * MAX_SECONDS_EACH;
    (waits >= MANY && has_grown && is_compared).then(|| claim(contrast).explaining(explained_s))
}

fn of_level(run: &Run, window: &Window) -> Option<Condition> {
    let ranks =
        run.ranks_where(|rank| run.progress.is_known() && run.per_step(rank, Calls::DeviceWaits, window) >= MANY);
    let busy: Vec<f64> = ranks.iter().map(|&rank| run.gpu_busy(rank, window)).collect::<Option<_>>()?;
    let idle = 1.0 - mean(busy);
    let contrast = Some(Contrast::alone(run, ranks, window)).filter(|contrast| !contrast.ranks.is_empty())?;
    let waiting = contrast.states_now()[State::WaitingForDevice] / window.step_s();
    let evidence =
        format!("The host waits for {} of each step, and the GPU is idle for {}.", percent(waiting), percent(idle));
    Some(Condition { claim: claim(&contrast).with([evidence]), saving: Some(waiting.min(idle)) })
}

fn claim(contrast: &Contrast) -> Claim {
    let Contrast { run, ranks, now, .. } = contrast;
    let times = contrast.compare(Calls::DeviceWaits, |waits| format!("{} times", amount(waits)));
    let summary = format!("{} for the GPU {times}.", contrast.subject(["stops", "stop"]));
    let is_wait = |call: &CallSample| f64::from(run.job.function(call.function).class == CallClass::DeviceWait);
    let before = contrast.before().map(|before| (before, now.steps));
    Claim::new(&CAUSE, ranks, summary, ADVICE)
        .at(location::most_called(run, ranks, now.span, before, is_wait))
        .measuring([("waits", contrast.now(Calls::DeviceWaits))])
}

#[cfg(test)]
mod tests {
    use perfmpi_analysis::history::machines::OfGpu;

    use super::*;
    use crate::testing::{AFTER, ALWAYS, TestRun};

    #[test]
    fn longer_waits_are_work_and_more_of_them_are_stops() {
        let causes = |waits_a_second| {
            let mut run = TestRun::with_late_rank();
            run.calls(1, Calls::OnDevice, AFTER, 0.5).calls(1, Calls::DeviceWaits, AFTER, waits_a_second);
            run.causes()
        };
        assert_eq!(causes(2000.0), ["gpu_sync on [1]"]);
        assert_eq!(causes(10.0), ["gpu_work on [1]"]);
    }

    #[test]
    fn many_waits_cost_nothing_while_the_gpu_stays_busy() {
        let causes = |busy| {
            let mut run = TestRun::new(1);
            run.gpus_held_by(&[&[0]]).gpu(0, OfGpu::Utilisation, ALWAYS, busy);
            run.calls(0, Calls::OnDevice, ALWAYS, 0.3).calls(0, Calls::DeviceWaits, ALWAYS, 1000.0);
            run.causes()
        };
        assert_eq!(causes(0.5), ["gpu_sync on [0]"]);
        assert!(causes(0.99).is_empty());
    }
}
