//! One stretch of single calls as a graph, and its replay.
//!
//! A call ends once it has begun and all that it depends on have, and its transfer has passed. The next call begins
//! when the work between them is done. So with nothing changed, the replay takes as long as the run did.

use perfmpi_dataset::CallClass;
use rustc_hash::FxHashMap;

use crate::axis::{Span, clip};
use crate::ids::Rank;

#[derive(Clone, Copy)]
pub struct Call {
    pub rank: Rank,
    pub span: Span,
    /// Equal for the calls of one function, site and size.
    pub kind: u32,
    pub is_polling: bool,
    pub collective: Option<Membership>,
}

#[derive(Clone, Copy)]
pub struct Membership {
    pub communicator: u32,
    pub sequence: u64,
    pub class: CallClass,
    pub is_root: bool,
}

/// What `rank` was doing at `at_ns` could not end before `on_rank` had got to `on_ns`.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub rank: Rank,
    pub at_ns: i64,
    pub on_rank: Rank,
    pub on_ns: i64,
}

/// A call, with the work before it.
pub struct Node {
    pub rank: Rank,
    /// The kinds of the calls on both sides of the work, which tell one piece of it from another.
    pub kind: (Option<u32>, u32),
    pub work_ns: f64,
    pub wait_ns: f64,
    pub transfer_ns: f64,
    pub end_ns: i64,
    /// Into the graph's sets of calls.
    needs: [u32; 2],
}

const NOTHING: u32 = 0;

pub struct Graph {
    pub span: Span,
    pub weight: f64,
    /// By rank and then time. Each rank ends with a call of no length, after its last work.
    pub nodes: Vec<Node>,
    /// In order of their ends.
    order: Vec<u32>,
    sets: Vec<Vec<u32>>,
    /// When each rank's first work began, after the graph's start.
    starts_ns: Vec<f64>,
}

impl Graph {
    /// `lives` has a span for each rank.
    pub fn new(span: Span, weight: f64, lives: &[Span], mut calls: Vec<Call>, dependencies: &[Dependency]) -> Self {
        let lives: Vec<Span> = lives.iter().map(|&life| clip(life, span)).collect();
        calls.iter_mut().for_each(|call| call.span = clip(call.span, lives[call.rank]));
        let last = |(rank, life): (Rank, &Span)| Call {
            rank,
            span: (life.1, life.1),
            kind: u32::MAX,
            is_polling: false,
            collective: None,
        };
        calls.extend(Rank::enumerate(&lives).map(last));
        calls.sort_by_key(|call| (call.rank, call.span.1));

        let (sets, needs) = link(&calls, dependencies);
        let last_start =
            |set: &Vec<u32>| set.iter().map(|&other| calls[other as usize].span.0).max().unwrap_or(i64::MIN);
        let ready_ns: Vec<i64> = sets.iter().map(last_start).collect();
        let node = |(at, call): (usize, &Call)| {
            let before = at.checked_sub(1).map(|at| &calls[at]).filter(|before| before.rank == call.rank);
            let free_ns = before.map_or(lives[call.rank].0, |before| before.span.1);
            let start_ns = call.span.0.max(free_ns);
            let end_ns = call.span.1;
            let arrived_ns =
                needs[at].map(|set| ready_ns[set as usize]).into_iter().fold(start_ns, i64::max).min(end_ns);
            let arrived_ns = if call.is_polling { end_ns } else { arrived_ns };
            let [work_ns, wait_ns, transfer_ns] =
                [start_ns - free_ns, arrived_ns - start_ns, end_ns - arrived_ns].map(|ns| ns as f64);
            let kind = (before.map(|before| before.kind), call.kind);
            Node { rank: call.rank, kind, work_ns, wait_ns, transfer_ns, end_ns, needs: needs[at] }
        };
        let mut order: Vec<u32> = (0..calls.len() as u32).collect();
        order.sort_by_key(|&at| calls[at as usize].span.1);
        let starts_ns = lives.iter().map(|life| (life.0 - span.0) as f64).collect();
        Self { span, weight, nodes: calls.iter().enumerate().map(node).collect(), order, sets, starts_ns }
    }

    /// How long the graph takes if the work before each call takes `work_ns`, and transfers `transfer` times as long.
    pub fn replay(&self, work_ns: impl Fn(&Node) -> f64, transfer: f64) -> f64 {
        self.watch_replay(work_ns, transfer, |_, _| ())
    }

    /// The same, showing `watch` each call with its new end, in the order that they really ended.
    pub fn watch_replay(
        &self,
        work_ns: impl Fn(&Node) -> f64,
        transfer: f64,
        mut watch: impl FnMut(&Node, f64),
    ) -> f64 {
        let is_first = |at: usize| at == 0 || self.nodes[at - 1].rank != self.nodes[at].rank;
        let first_start = |(at, node): (usize, &Node)| {
            if is_first(at) { self.starts_ns[node.rank] + work_ns(node) } else { 0.0 }
        };
        let mut starts: Vec<f64> = self.nodes.iter().enumerate().map(first_start).collect();
        let mut ready: Vec<Option<f64>> = vec![None; self.sets.len()];
        let mut last_end: f64 = 0.0;
        for at in self.order.iter().map(|&at| at as usize) {
            let node = &self.nodes[at];
            let last_start =
                |set: u32| self.sets[set as usize].iter().map(|&other| starts[other as usize]).fold(0.0, f64::max);
            let needed = node.needs.map(|set| *ready[set as usize].get_or_insert_with(|| last_start(set)));
            let end = starts[at].max(needed[0]).max(needed[1]) + transfer * node.transfer_ns;
            watch(node, end);
            match self.nodes.get(at + 1).filter(|next| next.rank == node.rank) {
                Some(next) => starts[at + 1] = end + work_ns(next),
                None => last_end = last_end.max(end),
            }
        }
        last_end
    }
}

/// Sets of calls, and for each call the two whose members must all have begun: its collective, and its other partners.
fn link(calls: &[Call], dependencies: &[Dependency]) -> (Vec<Vec<u32>>, Vec<[u32; 2]>) {
    let mut sets = vec![Vec::new()];
    let mut needs = vec![[NOTHING; 2]; calls.len()];
    let new_set = |sets: &mut Vec<Vec<u32>>| {
        sets.push(Vec::new());
        sets.len() as u32 - 1
    };
    let mut collectives: FxHashMap<(u32, u64), u32> = FxHashMap::default();
    for (at, member) in (0..).zip(calls).filter_map(|(at, call)| Some((at, call.collective?))) {
        let (is_needed, is_needy) = match member.class {
            CallClass::OneToAll => (member.is_root, !member.is_root),
            CallClass::AllToOne => (true, member.is_root),
            CallClass::AllToAll | CallClass::Communicator => (true, true),
            _ => continue,
        };
        let set = *collectives.entry((member.communicator, member.sequence)).or_insert_with(|| new_set(&mut sets));
        sets[set as usize].extend(is_needed.then_some(at));
        needs[at as usize][0] = if is_needy { set } else { NOTHING };
    }
    let find = |rank: Rank, at_ns: i64| {
        let at = calls.partition_point(|call| (call.rank, call.span.1) < (rank, at_ns));
        calls.get(at).filter(|call| call.rank == rank && call.span.0 <= at_ns).map(|_| at)
    };
    for dependency in dependencies {
        let needy = find(dependency.rank, dependency.at_ns);
        let needed = find(dependency.on_rank, dependency.on_ns + 1);
        let Some((needy, needed)) = needy.zip(needed) else { continue };
        if needs[needy][1] == NOTHING {
            needs[needy][1] = new_set(&mut sets);
        }
        sets[needs[needy][1] as usize].push(needed as u32);
    }
    (sets, needs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(rank: u32, span: Span, sequence: Option<u64>) -> Call {
        let member = |sequence| Membership { communicator: 0, sequence, class: CallClass::AllToAll, is_root: false };
        Call { rank: Rank(rank), span, kind: 0, is_polling: false, collective: sequence.map(member) }
    }

    fn lengths(graph: &Graph, scale: [f64; 3]) -> [f64; 3] {
        let changed = graph.replay(|node| node.work_ns * scale[node.rank], 1.0);
        [graph.replay(|node| node.work_ns, 1.0), graph.replay(|node| node.work_ns, 0.0), changed]
    }

    #[test]
    fn without_the_latest_rank_the_next_one_sets_the_pace() {
        let step = |n: i64| {
            [(0, 20), (1, 90), (2, 50)].map(|(rank, work)| call(rank, (100 * n + work, 100 * n + 100), Some(n as u64)))
        };
        let graph = Graph::new((0, 200), 1.0, &[(0, 200); 3], [step(0), step(1)].concat(), &[]);
        assert_eq!(lengths(&graph, [1.0, 1.0 / 3.0, 1.0]), [200.0, 180.0, 120.0]);
    }

    #[test]
    fn a_gain_passes_down_a_pipeline() {
        let calls =
            vec![call(0, (40, 42), None), call(1, (0, 45), None), call(1, (65, 67), None), call(2, (0, 70), None)];
        let messages = [
            Dependency { rank: Rank(1), at_ns: 45, on_rank: Rank(0), on_ns: 40 },
            Dependency { rank: Rank(2), at_ns: 70, on_rank: Rank(1), on_ns: 65 },
        ];
        let graph = Graph::new((0, 100), 1.0, &[(0, 42), (0, 67), (0, 100)], calls, &messages);
        assert_eq!(lengths(&graph, [0.25, 1.0, 1.0]), [100.0, 90.0, 70.0]);
    }
}
