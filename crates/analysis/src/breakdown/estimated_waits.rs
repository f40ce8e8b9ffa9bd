//! Who is to blame for waits where only counters were kept.
//!
//! From a waiting rank, go to the partner that it depends on: the busiest member of its main communicator, or the
//! peer that it was blocked on longest. Go on while the next rank computes more. The last one is blamed, but for no
//! more than it computed beyond the waiting rank; the rest of the wait belongs to no single rank.

use std::ops::RangeInclusive;

use anyhow::Result;
use perfmpi_dataset::{Name, ranges, tables};
use rustc_hash::FxHashMap;

use crate::axis::{clip, seconds};
use crate::breakdown::activity::{Activity, Times};
use crate::breakdown::leaders::Leaders;
use crate::breakdown::pairs::Traffic;
use crate::ids::Rank;
use crate::job::Member;
use crate::scope::Scope;

pub fn attribute_waits(scope: &Scope, traffic: &Traffic, activity: &mut Activity) -> Result<()> {
    if activity.coverage.traced.iter().all(|&traced| traced) {
        return Ok(());
    }
    let communicators = scope.dataset.rows::<tables::Communicator>()?;
    let members_of: FxHashMap<u32, Name> = communicators.iter().map(|row| (row.communicator, row.members)).collect();
    let mut groups: Leaders<Name> = Leaders::new(scope);
    scope.inside().scan(|counter: &tables::CollectiveCounter| {
        if let Some((rank, &members)) = scope.rank(counter.process).zip(members_of.get(&counter.communicator)) {
            // A call that is longer than its interval was under way before it.
            let start_ns = counter.start_ns.min(counter.end_ns - counter.time_ns as i64);
            groups.offer(scope, rank, (start_ns, counter.end_ns), counter.time_ns, members);
        }
    })?;
    let mut peers = Leaders::new(scope);
    let mut has_left: Vec<bool> = scope.members.iter().map(Member::has_left).collect();
    scope.after_first_end().scan(|call: &tables::OpenCall| {
        let Some(rank) = scope.rank(call.process) else { return };
        let span = (call.since_ns, call.at_ns);
        let time_ns = (call.at_ns - call.since_ns) as u64;
        has_left[rank] |= call.function.0 == "MPI_Finalize";
        // A call that never returns is in no other table.
        if call.at_ns >= scope.members[rank].life.1 {
            call.sequence
                .and(call.communicator)
                .and_then(|id| members_of.get(&id))
                .inspect(|&&members| groups.offer(scope, rank, span, time_ns, members));
            call.peer.and_then(|peer| scope.rank(peer)).inspect(|&peer| peers.offer(scope, rank, span, time_ns, peer));
        }
    })?;

    let mut parsed: FxHashMap<Name, Vec<RangeInclusive<u32>>> = FxHashMap::default();
    for bin in scope.axis.all_bins().filter(|&bin| !activity.coverage.traced[bin]).collect::<Vec<_>>() {
        let splits: Vec<_> = scope.ranks().map(|rank| activity.split(scope, rank, bin)).collect();
        // A rank that has left the job keeps the others waiting just as one that computes does.
        let gone_s = |rank: Rank| {
            let (start, end) = clip((scope.members[rank].life.1, i64::MAX), scope.axis.bin(bin));
            if has_left[rank] { seconds(end - start) } else { 0.0 }
        };
        let away: Vec<f64> = Rank::enumerate(&splits).map(|(rank, split)| split.compute() + gone_s(rank)).collect();
        let mut busiest: FxHashMap<Name, Option<Rank>> = FxHashMap::default();
        let mut partner = |rank: Rank| {
            let member = groups.get(rank, bin).and_then(|members| {
                *busiest.entry(members).or_insert_with(|| {
                    let processes =
                        parsed.entry(members).or_insert_with(|| ranges::parse(members.0).unwrap_or_default());
                    let ranks = processes.iter().cloned().flatten().filter_map(|process| scope.rank(process));
                    ranks.max_by(|&a, &b| away[a].total_cmp(&away[b]))
                })
            });
            let peer = peers.get(rank, bin).or(traffic.blocked_on.get(rank, bin));
            let waited = |column| activity.times.get(rank, column, bin);
            let by_importance = if waited(Times::EstimatedCollectiveWait) >= waited(Times::EstimatedOtherWait) {
                [member, peer]
            } else {
                [peer, member]
            };
            by_importance.into_iter().flatten().find(|&next| away[next] > away[rank])
        };
        let partners: Vec<Option<Rank>> = scope.ranks().map(&mut partner).collect();
        // Each link leads to a busier rank, so going from the busiest down finds every chain's end in one step.
        let mut order: Vec<Rank> = scope.ranks().collect();
        order.sort_by(|&a, &b| away[b].total_cmp(&away[a]));
        let mut ends: Vec<Rank> = scope.ranks().collect();
        for rank in order {
            ends[rank] = partners[rank].map_or(rank, |next| ends[next]);
            if scope.members[rank].selected {
                let blamed_s = splits[rank].wait.min(away[ends[rank]] - away[rank]);
                activity.times.add_in_bin(ends[rank], Times::Blamed, bin, blamed_s);
            }
        }
    }
    Ok(())
}
