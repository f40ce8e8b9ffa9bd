//! Accounts for reads and writes of windows and files that have succeeded. Only the caller takes part, so their bytes
//! are in no pair: what it writes counts as sent, and what it reads as received.

use perfmpi_format::detail::{ANY_TAG, peer};
use perfmpi_mpi::spec::{Action, Param};
use perfmpi_recorder::{Call, Route, Transfer};

use super::arguments::Arguments;
use super::point_to_point::account_transfer;

pub fn account(call: &mut Call, arguments: Arguments, route: Route) {
    let target = await_target(call, arguments, route);
    let (sent, received) = if target == Some(peer::NONE) { (0, 0) } else { bytes(call, arguments) };
    account_transfer(call, arguments, &Transfer::collective(route, target.unwrap_or(peer::NONE), sent, received));
}

/// For a lock, a flush and their kin, which move nothing themselves.
pub fn synchronise(call: &mut Call, arguments: Arguments, route: Route) {
    let target = await_target(call, arguments, route);
    call.mention(route, target.unwrap_or(peer::NONE), ANY_TAG);
}

fn await_target(call: &mut Call, arguments: Arguments, route: Route) -> Option<u32> {
    let target = arguments.peer(route, arguments.int(Param::Dest)?);
    call.waited_on_target(target);
    Some(target)
}

fn bytes(call: &mut Call, arguments: Arguments) -> (u64, u64) {
    // With `MPI_NO_OP`, MPI ignores the buffer to be sent.
    let sends = arguments.handle(Param::Op) != Some(arguments.abi().no_op);
    if matches!(arguments.spec.action, Action::Atomic) {
        let element = arguments.bytes(call, Some(1), arguments.handle(Param::Stype));
        // A swap sends the value to compare with as well.
        return (element * if arguments.spec.has(Param::Op) { sends.into() } else { 2 }, element);
    }
    let sent = arguments.bytes(call, arguments.count(Param::Scount).filter(|_| sends), arguments.handle(Param::Stype));
    let wanted = arguments.bytes(call, arguments.count(Param::Rcount), arguments.handle(Param::Rtype));
    // A read ends early at the end of its file.
    (sent, arguments.status_at(0).map_or(wanted, |status| status.bytes.min(wanted)))
}
