//! The time in which a named range is open, cut into batches whose scatter shows the noise.

use super::pace::MAX_BATCHES;
use crate::axis::{Span, clip, seconds};
use crate::selection::NamedRange;

pub struct Ranges {
    /// In order and apart, each with its batch.
    pieces: Vec<(Span, usize)>,
    /// How many ranges each batch has.
    pub counts: Vec<f64>,
}

impl Ranges {
    pub fn new(NamedRange { spans, starts, .. }: &NamedRange) -> Self {
        let batches = starts.len().min(MAX_BATCHES);
        let first = |batch: usize| batch * starts.len() / batches;
        let edge =
            |batch: usize| if batch == 0 { i64::MIN } else { starts.get(first(batch)).copied().unwrap_or(i64::MAX) };
        let of_batch =
            |batch: usize| spans.iter().map(move |&span| (clip(span, (edge(batch), edge(batch + 1))), batch));
        Self {
            pieces: (0..batches).flat_map(of_batch).filter(|(span, _)| span.0 < span.1).collect(),
            counts: (0..batches).map(|batch| (first(batch + 1) - first(batch)) as f64).collect(),
        }
    }

    pub fn lengths_s(&self) -> Vec<f64> {
        let mut lengths_s = vec![0.0; self.counts.len()];
        self.pieces.iter().for_each(|&(span, batch)| lengths_s[batch] += seconds(span.1 - span.0));
        lengths_s
    }

    /// The batches that a span or a moment lies in, each with its share.
    pub fn spread(&self, span: Span) -> impl Iterator<Item = (usize, f64)> {
        let touched = self.pieces[self.pieces.partition_point(|(piece, _)| piece.1 <= span.0)..].iter();
        touched.take_while(move |(piece, _)| piece.0 <= span.1).map(move |&(piece, batch)| {
            let (from_ns, to_ns) = clip(piece, span);
            (batch, if span.0 == span.1 { 1.0 } else { (to_ns - from_ns) as f64 / (span.1 - span.0) as f64 })
        })
    }
}
