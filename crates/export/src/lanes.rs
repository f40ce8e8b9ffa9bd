//! Turns slices into beginnings and ends that nest, as OTF2 and Perfetto require. A slice that would not nest goes to
//! a further lane of its track.

use anyhow::Result;

use crate::timeline::{Arrow, Item, Items, Slice, SliceKind};
use crate::track::Track;

/// In the last, slices are cut so that they fit.
const MAX_LANES: usize = 64;

pub enum Event<'a> {
    /// With the arrows that leave or reach it then.
    Begin(&'a Slice, &'a [Arrow]),
    End(&'a Slice, &'a [Arrow]),
    /// Those that touch no slice.
    Arrows(&'a [Arrow]),
    CounterValue(u32, f64),
    Step(u64),
}

/// Each lane's events come in order of time, and all of one track's before the next.
pub trait Visitor {
    fn visit(&mut self, track: Track, lane: usize, at_ns: i64, event: Event) -> Result<()>;
}

struct OpenSlice {
    slice: Slice,
    arriving: Vec<Arrow>,
}

struct Sweep<'a, V> {
    visitor: &'a mut V,
    track: Track,
    lanes: Vec<Vec<OpenSlice>>,
    /// The lane of a slice whose beginning waits for its arrows, which are the next.
    unannounced: Option<usize>,
    beginning: Vec<Arrow>,
    /// Arrivals that a slice of no length may yet claim, and their time.
    unclaimed: Vec<Arrow>,
    unclaimed_ns: i64,
}

pub fn sweep(items: Items, visitor: &mut impl Visitor) -> Result<()> {
    let mut sweep = Sweep {
        visitor,
        track: items.tracks[0],
        lanes: Vec::new(),
        unannounced: None,
        beginning: Vec::new(),
        unclaimed: Vec::new(),
        unclaimed_ns: 0,
    };
    items.sorted.drain(|(track, at_ns, _), item| {
        if items.tracks[track] != sweep.track {
            sweep.close_before(i64::MAX)?;
            sweep.track = items.tracks[track];
        }
        sweep.take(at_ns, item)
    })?;
    sweep.close_before(i64::MAX)
}

fn can_carry_arrows(slice: &Slice) -> bool {
    !matches!(slice.what, SliceKind::Region { .. } | SliceKind::Gap)
}

impl<V: Visitor> Sweep<'_, V> {
    fn take(&mut self, at_ns: i64, item: Item) -> Result<()> {
        let waiting = self.unannounced.and_then(|lane| self.lanes[lane].last()).map(|open| &open.slice);
        let begins_now = waiting.is_some_and(|slice| slice.start_ns == at_ns && can_carry_arrows(slice));
        match item {
            Item::Leaves(arrow) | Item::Launched(arrow) if begins_now => self.beginning.push(arrow),
            Item::Leaves(arrow) | Item::Launched(arrow) => self.emit(at_ns, Event::Arrows(&[arrow]))?,
            Item::Arrived(arrow) => {
                self.close_before(at_ns)?;
                let ends_now = |open: &&mut OpenSlice| open.slice.end_ns == at_ns && can_carry_arrows(&open.slice);
                match self
                    .lanes
                    .iter_mut()
                    .flat_map(|lane| lane.iter_mut().rev().take_while(|open| open.slice.end_ns == at_ns))
                    .find(ends_now)
                {
                    Some(open) => open.arriving.push(arrow),
                    None => {
                        self.unclaimed.push(arrow);
                        self.unclaimed_ns = at_ns;
                    }
                }
            }
            Item::Slice(slice) => self.open(slice)?,
            Item::CounterValue(series, value) => self.emit(at_ns, Event::CounterValue(series, value))?,
            Item::Step { number, .. } => self.emit(at_ns, Event::Step(number))?,
        }
        Ok(())
    }

    fn emit(&mut self, at_ns: i64, event: Event) -> Result<()> {
        self.close_before(at_ns)?;
        self.visitor.visit(self.track, 0, at_ns, event)
    }

    fn open(&mut self, mut slice: Slice) -> Result<()> {
        self.close_before(slice.start_ns)?;
        self.close_where(|open| open.end_ns <= slice.start_ns)?;
        let is_loose = matches!(slice.what, SliceKind::Region { is_loose: true } | SliceKind::Gap);
        let may_nest = !matches!(slice.what, SliceKind::Kernel { .. } | SliceKind::Copy { .. });
        let fits = |lane: &usize| {
            self.lanes
                .get(*lane)
                .and_then(|open| open.last())
                .is_none_or(|outer| may_nest && slice.end_ns <= outer.slice.end_ns)
        };
        let lane = (usize::from(is_loose)..MAX_LANES).find(fits).unwrap_or(MAX_LANES - 1);
        self.lanes.resize_with(self.lanes.len().max(lane + 1), Vec::new);
        slice.end_ns = self.lanes[lane].last().map_or(slice.end_ns, |outer| outer.slice.end_ns.min(slice.end_ns));
        let claims = slice.end_ns == self.unclaimed_ns && can_carry_arrows(&slice);
        self.lanes[lane]
            .push(OpenSlice { slice, arriving: if claims { std::mem::take(&mut self.unclaimed) } else { Vec::new() } });
        self.unannounced = Some(lane);
        Ok(())
    }

    fn close_before(&mut self, at_ns: i64) -> Result<()> {
        if let Some((lane, open)) = self.unannounced.take().and_then(|lane| Some((lane, self.lanes[lane].last()?))) {
            self.visitor.visit(self.track, lane, open.slice.start_ns, Event::Begin(&open.slice, &self.beginning))?;
            self.beginning.clear();
        }
        if !self.unclaimed.is_empty() && self.unclaimed_ns < at_ns {
            self.visitor.visit(
                self.track,
                0,
                self.unclaimed_ns,
                Event::Arrows(&std::mem::take(&mut self.unclaimed)),
            )?;
        }
        self.close_where(|open| open.end_ns < at_ns)
    }

    fn close_where(&mut self, has_ended: impl Fn(&Slice) -> bool) -> Result<()> {
        for (lane, stack) in self.lanes.iter_mut().enumerate() {
            while let Some(OpenSlice { slice, arriving }) = stack.pop_if(|open| has_ended(&open.slice)) {
                self.visitor.visit(self.track, lane, slice.end_ns, Event::End(&slice, &arriving))?;
            }
        }
        Ok(())
    }
}
