//! How much a rank may write: 16 MB a day each for counters and for detail, after credits of 1.8 MB and 14 MB.

mod counters;
mod detail;

pub use counters::CounterBudget;
pub use detail::{Budget, Pace, Spending};

pub use crate::hot::gate::{Plan, WINDOW_COLLECTIVES};
