//! Reads a cut's tables into a timeline.

use anyhow::Result;
use perfmpi_dataset::{ByAddress, Ending, Name, Span, tables};
use perfmpi_sorter::Sorter;
use rustc_hash::FxHashSet;

use crate::cut::Cut;
use crate::series;
use crate::timeline::{Arrow, ArrowKind, Item, KernelKind, MpiCall, Slice, SliceKind, Timeline};
use crate::track::{Row, Track};

/// By member and correlation: first a call, and then what it launched, with whether that is a copy.
type Launches = Sorter<(u32, u64, bool), (Track, i64, bool)>;

impl Timeline {
    /// Arrows come at both of their ends, or only where they leave.
    pub fn read(cut: &Cut, at_both_ends: bool) -> Result<Self> {
        let mut reader =
            Reader { cut, timeline: Self::default(), launches: Launches::default(), arrows: 0, at_both_ends };
        for member in 0..cut.members.len() as u32 {
            reader.timeline.items.tracks.number(Track::main(member));
            if let Some(life) = cut.life(member) {
                reader.timeline.items.see(life);
            }
        }
        reader.threads()?;
        reader.streams()?;
        reader.messages()?;
        reader.launches()?;
        let Self { mut items, mut legend } = reader.timeline;
        series::read(cut, &mut |track, at_ns, series, value| {
            items.push(track, at_ns, Item::CounterValue(legend.series.number(series), value))
        })?;
        legend.tracks = items.tracks.all.iter().copied().collect();
        legend.span = items.seen.unwrap_or_default();
        Ok(Self { items, legend })
    }
}

struct Reader<'a> {
    cut: &'a Cut<'a>,
    timeline: Timeline,
    launches: Launches,
    arrows: u64,
    at_both_ends: bool,
}

impl Reader<'_> {
    fn slice(&mut self, process: u32, row: Row, span: Span, name: Name, what: SliceKind) {
        let Some((member, (start_ns, end_ns))) = self.cut.place(process, span) else { return };
        let track = Track { member, row };
        let name = self.timeline.legend.names.number(ByAddress(name));
        if let SliceKind::Runtime { correlation: Some(id), .. }
        | SliceKind::Kernel { correlation: Some(id), .. }
        | SliceKind::Copy { correlation: Some(id), .. } = what
        {
            self.launches.push(
                (member, id, !matches!(what, SliceKind::Runtime { .. })),
                &(track, start_ns, matches!(what, SliceKind::Copy { .. })),
            );
        }
        self.timeline.legend.has_loose_regions |= matches!(what, SliceKind::Region { is_loose: true });
        self.timeline.items.push(track, start_ns, Item::Slice(Slice { start_ns, end_ns, name, what }));
    }

    fn threads(&mut self) -> Result<()> {
        let cut = self.cut;
        // Runs of polls with several functions in turn overlap, so each is drawn after the one before.
        let mut polled_until = rustc_hash::FxHashMap::default();
        cut.scan(|call: &tables::Call| {
            let tables::Call { site, communicator, peer, sequence, bytes_sent, bytes_received, .. } = *call;
            let polls =
                Some(call.count).filter(|&count| count != 1 || call.time_ns < (call.end_ns - call.start_ns) as u64);
            let mut span = (call.start_ns, call.end_ns);
            if polls.is_some() {
                let until_ns = polled_until.entry((call.process, call.thread)).or_insert(i64::MIN);
                span.0 = span.0.max(*until_ns).min(call.end_ns);
                span.1 = span.0.saturating_add_unsigned(call.time_ns);
                *until_ns = span.1;
            }
            let what =
                SliceKind::Mpi(MpiCall { polls, site, communicator, peer, sequence, bytes_sent, bytes_received });
            self.slice(call.process, Row::Thread(call.thread), span, call.function, what);
        })?;
        // The call that a hung or killed rank never left.
        let mut unfinished = FxHashSet::default();
        cut.scan(|call: &tables::OpenCall| {
            let stops_short = |member: u32| {
                let process = &cut.members[member as usize];
                matches!(process.ending, Ending::Running | Ending::Unknown) && call.at_ns >= process.end_ns
            };
            if cut.member(call.process).is_some_and(stops_short) && unfinished.insert((call.process, call.thread)) {
                let what = SliceKind::Mpi(MpiCall { site: call.site, peer: call.peer, ..MpiCall::default() });
                self.slice(call.process, Row::Thread(call.thread), (call.since_ns, call.at_ns), call.function, what);
            }
        })?;
        cut.scan(|region: &tables::Region| {
            let what = SliceKind::Region { is_loose: region.depth >= tables::LOOSE_DEPTH };
            self.slice(region.process, Row::Thread(region.thread), (region.start_ns, region.end_ns), region.name, what);
        })?;
        cut.scan(|call: &tables::RuntimeCall| {
            let what = SliceKind::Runtime {
                is_openacc: call.api == tables::RuntimeCall::OPENACC,
                correlation: call.correlation,
            };
            self.slice(call.process, Row::Thread(call.thread), (call.start_ns, call.end_ns), call.function, what);
        })?;
        cut.scan(|gap: &tables::Gap| {
            self.slice(gap.process, Row::Thread(0), (gap.start_ns, gap.end_ns), Name("calls not kept"), SliceKind::Gap)
        })?;
        cut.scan(|step: &tables::Step| {
            if let Some((member, _)) = cut.place(step.process, (step.end_ns, step.end_ns)) {
                let item = Item::Step { number: step.step, length_ns: step.end_ns - step.start_ns };
                self.timeline.items.push(Track::main(member), step.end_ns, item);
            }
        })
    }

    fn streams(&mut self) -> Result<()> {
        let cut = self.cut;
        cut.scan(|it: &tables::Kernel| {
            let kind = match it.kind {
                Some(tables::Kernel::NCCL) => KernelKind::Nccl,
                Some(tables::Kernel::GRAPH) => KernelKind::Graph,
                _ => KernelKind::Compute,
            };
            let [a, b, c, d, e, f, registers] =
                [it.grid_x, it.grid_y, it.grid_z, it.block_x, it.block_y, it.block_z, it.registers]
                    .map(|it| it.map(u64::from));
            let geometry =
                [a, b, c, d, e, f, it.static_shared_bytes, it.dynamic_shared_bytes, it.local_bytes, registers];
            let row = Row::Stream { gpu: it.gpu, stream: it.stream };
            let what = SliceKind::Kernel { kind, correlation: it.correlation, geometry };
            self.slice(it.process, row, (it.start_ns, it.end_ns), it.name, what);
        })?;
        cut.scan(|&tables::Transfer { process, gpu, stream, start_ns, end_ns, kind, bytes, correlation }| {
            self.slice(
                process,
                Row::Stream { gpu, stream },
                (start_ns, end_ns),
                kind,
                SliceKind::Copy { bytes, correlation },
            );
        })
    }

    fn arrow(&mut self, from: (Track, i64), to: (Track, i64), kind: ArrowKind) {
        self.arrows += 1;
        let arrow = Arrow { id: self.arrows, from, to, kind };
        let items = &mut self.timeline.items;
        items.push(from.0, from.1, Item::Leaves(arrow));
        items.tracks.number(to.0);
        items.see((to.1, to.1));
        if self.at_both_ends {
            items.push(
                to.0,
                to.1,
                if let ArrowKind::Launch { .. } = kind { Item::Launched(arrow) } else { Item::Arrived(arrow) },
            );
        }
    }

    /// Only those that lie inside with both ends.
    fn messages(&mut self) -> Result<()> {
        let cut = self.cut;
        cut.scan(|it: &tables::Message| {
            let end = |process: u32, thread: Option<u32>, at_ns: Option<i64>| {
                let (member, (at_ns, _)) = cut.place(process, (at_ns?, at_ns?))?;
                Some((Track { member, row: Row::Thread(thread?) }, at_ns))
            };
            let ends =
                (end(it.src, it.send_thread, it.send_start_ns), end(it.dst, it.receive_thread, it.receive_end_ns));
            let (Some(from), Some(to)) = ends else {
                self.timeline.legend.lacks_messages |= ends.0.or(ends.1).is_some();
                return;
            };
            let posted_ns = it.receive_start_ns.unwrap_or(to.1).clamp(cut.span[0].0, to.1);
            let left_ns = if it.send_end_ns > Some(posted_ns) { posted_ns.max(from.1) } else { from.1 };
            self.arrow(
                from,
                to,
                ArrowKind::Message { communicator: it.communicator, tag: it.tag, bytes: it.bytes, posted_ns, left_ns },
            );
        })
    }

    fn launches(&mut self) -> Result<()> {
        let mut call = None;
        std::mem::take(&mut self.launches).drain(|(member, id, is_work), (track, at_ns, is_copy)| {
            match call.filter(|&(own, _)| own == (member, id)) {
                Some((_, from)) if is_work => self.arrow(from, (track, at_ns), ArrowKind::Launch { is_copy }),
                None if !is_work => call = Some(((member, id), (track, at_ns))),
                _ => {}
            }
            Ok(())
        })
    }
}
