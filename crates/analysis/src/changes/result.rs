//! What is found in a run's steps.

use crate::ids::Bin;
use crate::window::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Sudden,
    Creep,
    /// Stalls, with the usual pace between them.
    Intermittent,
}

#[derive(Clone)]
pub struct Slowdown {
    /// What it is compared with. Only for creep from the very start does that overlap it.
    pub baseline: Window,
    pub whole: Window,
    /// The start of that, up to where another slowdown comes on top of it.
    pub own: Window,
    /// The part of that which shows it best.
    pub clearest: Window,
    pub shape: Shape,
    /// Whether it may be a single long step.
    pub is_brief: bool,
    /// How many times the least change that would have stood out from the noise it is.
    pub clarity: f64,
}

impl Slowdown {
    /// What its steps took beyond their earlier pace, without what later slowdowns added.
    pub fn lost_s(&self) -> f64 {
        self.whole.steps * (self.own.step_s() - self.baseline.step_s())
    }
}

/// Stalls that recur from the start.
pub struct Stalls {
    pub count: usize,
    /// Whether they come at even intervals, as the program's own checkpoints and evaluations do.
    pub is_even: bool,
    pub during: Window,
    pub calm: Window,
}

impl Stalls {
    pub fn lost_s(&self) -> f64 {
        self.during.seconds - self.during.steps * self.calm.step_s()
    }
}

#[derive(Default)]
pub struct Changes {
    /// Where warm-up ends.
    pub warm: Bin,
    /// In order of time.
    pub slowdowns: Vec<Slowdown>,
    pub stalls: Vec<Stalls>,
    /// The first steps, if they were much quicker than the rest but too brief to compare with.
    pub quick_start: Option<Window>,
    /// The least change, as a share of a step, that would have shown if it had lasted for half of the run.
    pub resolution: Option<f64>,
}
