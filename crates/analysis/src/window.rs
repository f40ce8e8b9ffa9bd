//! A part of the run, with the steps that were made in it.

use crate::axis::{Axis, Span, seconds};
use crate::ids::{Bin, Bins};

/// Some bins. Most windows are in one piece, but a run's stalls, or the calm between them, are in many.
#[derive(Clone)]
pub struct Window {
    /// From its first bin to its last, like the span.
    pub bins: Bins,
    pub span: Span,
    pub seconds: f64,
    /// A window without steps counts as one.
    pub steps: f64,
    parts: Vec<(Bins, Span)>,
}

impl Window {
    pub fn new(axis: &Axis, steps_by_bin: &[f64], bins: Bins) -> Self {
        Self::of_parts(axis, steps_by_bin, vec![bins])
    }

    /// `bins` are in order.
    pub fn of_bins(axis: &Axis, steps_by_bin: &[f64], bins: impl IntoIterator<Item = Bin>) -> Self {
        let mut parts: Vec<Bins> = Vec::new();
        for bin in bins {
            match parts.last_mut().filter(|last| last.end == bin) {
                Some(last) => last.end = bin + 1,
                None => parts.push(Bins::only(bin)),
            }
        }
        Self::of_parts(axis, steps_by_bin, parts)
    }

    fn of_parts(axis: &Axis, steps_by_bin: &[f64], parts: Vec<Bins>) -> Self {
        let span_of = |bins: Bins| {
            let start_ns = axis.bin(bins.start).0;
            (start_ns, if bins.is_empty() { start_ns } else { axis.bin(bins.last()).1 })
        };
        let bins = parts.first().zip(parts.last()).map_or_else(Bins::default, |(a, b)| Bins::new(a.start, b.end));
        let steps: f64 = parts.iter().flat_map(|part| &steps_by_bin[part.indices()]).sum();
        let parts: Vec<(Bins, Span)> = parts.into_iter().map(|part| (part, span_of(part))).collect();
        Self {
            bins,
            span: span_of(bins),
            seconds: parts.iter().map(|(_, span)| seconds(span.1 - span.0)).sum(),
            steps: if steps > 0.0 { steps } else { 1.0 },
            parts,
        }
    }

    pub fn step_s(&self) -> f64 {
        self.seconds / self.steps
    }

    /// In order.
    pub fn each_bin(&self) -> impl Iterator<Item = Bin> {
        self.parts.iter().flat_map(|(bins, _)| bins.iter())
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.parts.iter().map(|&(_, span)| span)
    }

    /// What stands for it in a replay, which has no gaps: all of it if that is mostly its own, or else its longest part.
    pub fn unbroken(&self) -> Span {
        let is_mostly_whole = 2.0 * self.seconds > seconds(self.span.1 - self.span.0);
        let longest = self.spans().max_by_key(|span| span.1 - span.0);
        longest.filter(|_| !is_mostly_whole).unwrap_or(self.span)
    }

    /// Of an amount in each bin.
    pub fn sum(&self, amount: impl Fn(Bin) -> f64) -> f64 {
        self.each_bin().map(amount).sum()
    }

    pub fn holds(&self, at_ns: i64) -> bool {
        let next = self.parts.partition_point(|(_, span)| span.1 <= at_ns);
        self.parts.get(next).is_some_and(|(_, span)| span.0 <= at_ns)
    }
}
