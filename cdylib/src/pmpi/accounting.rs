//! What is noted before a call and counted after it, by the call's action.

use std::ffi::c_int;

use perfmpi_format::detail::{ANY_TAG, peer};
use perfmpi_mpi::SUCCESS;
use perfmpi_mpi::spec::{Action, Object, Param};
use perfmpi_recorder::{
    CachedCommunicator, Call, Communicator, Route, StartedCall, Statistic, Thread, Transfer, recorder,
};
use perfmpi_runtime::fault_injection::panic_if_asked;

use super::arguments::{Arguments, arrival};
use super::communicators::{self, route_of};
use super::{access, call_sites, collectives, lifecycle, point_to_point, rebind, requests, world};
use crate::errno::preserve_thread_errno;

/// What is known of a call before MPI sees it.
#[derive(Clone, Copy)]
pub struct Before {
    pub started: StartedCall,
    pub communicator: Option<CachedCommunicator>,
    /// MPI overwrites the handle of a matched message.
    pub message: Option<u64>,
    /// Likewise that of a window or file that it frees.
    pub scope: Option<u64>,
}

/// Done before the call, after which another thread may be given the same handle, and done for nested calls too.
#[inline]
pub fn forget_freed_handle(arguments: Arguments) {
    let freed = || recorder().zip(arguments.handle_at(Param::Handle, 0));
    match arguments.spec.action {
        Action::FreeDatatype => {
            if let Some((recorder, handle)) = freed() {
                recorder.update_datatype(handle, None);
            }
        }
        Action::CloseSession => world::before_closing(arguments.mpi, arguments.handle_at(Param::Handle, 0)),
        Action::Finalize => world::before_closing(arguments.mpi, None),
        Action::FreeCommunicator => {
            panic_if_asked("before-call");
            let abi = arguments.abi();
            if let Some((recorder, handle)) =
                freed().filter(|(_, handle)| ![abi.comm_world, abi.comm_self].contains(handle))
            {
                recorder.forget_communicator(handle);
            }
        }
        _ => {}
    }
}

#[inline(always)]
pub fn prepare(thread: &mut Thread, arguments: Arguments, site: u64, status: &mut [u64; 4]) -> Before {
    let spec = arguments.spec;
    let mut message = None;
    match spec.action {
        Action::Transfer | Action::Probe | Action::ReceiveMatched | Action::Access => {
            if matches!(spec.action, Action::ReceiveMatched) {
                message = arguments.handle_at(Param::Message, 0);
            }
            if let Some(ignored) = arguments.ignored_status() {
                arguments.redirect(ignored, status);
            }
        }
        Action::Complete | Action::FreeRequest => requests::prepare(thread, arguments),
        _ => {}
    }
    let scope = arguments.scope();
    let cached = scope.and_then(
        #[inline(always)]
        |handle| thread.find_communicator(handle),
    );
    let communicator = cached.and_then(|cached| thread.communicator(cached));
    let route = route_of(communicator);
    let sequence = communicator.filter(|_| spec.is_collective).map_or(0, |communicator| communicator.next_sequence());
    let peer = arguments.int(Param::Source).or(arguments.int(Param::Dest)).map(|rank| arguments.peer(route, rank));
    // A poll is too cheap to carry the test.
    if !spec.has(Param::Flag) && thread.is_call_site_due(spec.function) {
        call_sites::sample_call_site(thread, arguments, site, peer);
    }
    if matches!(spec.action, Action::Transfer) && !spec.has(Param::Request) && spec.has(Param::Dest) {
        let count = arguments.count(Param::Scount).unwrap_or_default();
        thread.show_send(count, arguments.handle(Param::Stype).unwrap_or_default());
    }
    Before {
        started: thread.begin(spec.function, site, route.id, peer, sequence),
        communicator: cached,
        message,
        scope,
    }
}

#[inline(always)]
pub fn account(thread: &mut Thread, arguments: Arguments, before: Before, result: c_int, end: u64) {
    let spec = arguments.spec;
    let succeeded = result == SUCCESS;
    let known = before.communicator.and_then(|cached| thread.communicator(cached));
    // MPI is asked about a communicator only once it has accepted it, lest the question raise an error.
    let communicator =
        known.or_else(|| (succeeded && before.scope.is_some()).then(|| communicators::discover(arguments))?);
    let route = route_of(communicator);
    let mut call = thread.finish(before.started, end, known.as_ref().filter(|_| succeeded));
    match spec.action {
        Action::Complete | Action::FreeRequest => requests::complete(&mut call, arguments, result),
        _ if !succeeded => account_failure(&mut call, arguments, route, result),
        Action::Transfer => point_to_point::transfer(&mut call, arguments, route),
        Action::Probe => point_to_point::probe(&mut call, arguments, route),
        Action::ReceiveMatched => point_to_point::receive_matched(&mut call, arguments, before.message),
        Action::Start => requests::start(&mut call, arguments),
        Action::Collective(pattern) => {
            let transfer = collectives::transfer(&mut call, arguments, pattern, communicator);
            point_to_point::account_transfer(&mut call, arguments, &transfer);
        }
        Action::Access | Action::Atomic => access::account(&mut call, arguments, route),
        _ => account_rare(&mut call, arguments, communicator, before.scope),
    }
    if succeeded
        && arguments.handle_at(Param::Request, 0).is_some_and(|request| request != arguments.abi().request_null)
    {
        call.thread.add_to(Statistic::Requests, 1);
    }
    call.commit(!succeeded);
    rebind::rescan_if_due(end);
    match spec.action {
        Action::Init if succeeded => lifecycle::join_world(thread.recorder, arguments.mpi, before.started.start(), end),
        Action::OpenSession if succeeded => lifecycle::open_session(thread, arguments, end),
        Action::Finalize | Action::CloseSession => lifecycle::close(thread, arguments, before.started, end),
        _ => {}
    }
}

#[cold]
fn account_failure(call: &mut Call, arguments: Arguments, route: Route, result: c_int) {
    let abi = arguments.abi();
    let truncated = arguments.spec.has(Param::Source) && abi.error_class(result) == abi.err_truncate;
    match arguments.status_at(0).filter(|_| truncated) {
        Some(status) => {
            point_to_point::send(call, arguments, route);
            call.discard(route, arrival(status));
        }
        None if route.id != 0 => call.mention(route, peer::NONE, ANY_TAG),
        None => {}
    }
}

#[cold]
fn account_rare(call: &mut Call, arguments: Arguments, communicator: Option<Communicator>, scope: Option<u64>) {
    panic_if_asked("after-call");
    let recorder = call.thread.recorder;
    let sequence = call.sequence();
    if sequence != 0 {
        let transfer = Transfer::collective(route_of(communicator), peer::NONE, 0, 0);
        point_to_point::account_transfer(call, arguments, &transfer);
    }
    match arguments.spec.action {
        Action::Duplicate | Action::Derive | Action::Assemble => {
            let made = communicators::add_new(arguments, communicator.filter(|_| sequence != 0), sequence);
            call.thread.add_to(Statistic::Communicators, made.into());
        }
        Action::FreeCommunicator => call.thread.add_to(Statistic::Communicators, -1),
        Action::CommitDatatype => {
            if let Some(datatype) = arguments.handle_at(Param::Handle, 0) {
                recorder.update_datatype(datatype, Some(arguments.ask_size(datatype)));
            }
        }
        Action::FreeDatatype => call.thread.add_to(Statistic::Datatypes, -1),
        Action::MakeDatatype => call.thread.add_to(Statistic::Datatypes, 1),
        Action::Open(object) => {
            communicators::add_new(arguments, communicator.filter(|_| sequence != 0), sequence);
            call.thread.add_to(statistic_of(object), 1);
        }
        Action::Close(object) => {
            if let Some((handle, freed)) = scope.zip(communicator) {
                recorder.forget_freed(handle, &freed);
            }
            call.thread.add_to(statistic_of(object), -1);
        }
        Action::Time if arguments.spec.has(Param::Win) && !arguments.spec.is_collective => {
            access::synchronise(call, arguments, route_of(communicator));
        }
        // Level 2 asks for a flush, and the standard leaves higher ones to the tool.
        Action::Control => match arguments.int(Param::Code) {
            Some(0) => recorder.pause_detail(true),
            Some(1) => recorder.pause_detail(false),
            _ => {}
        },
        _ => {}
    }
}

#[inline(never)]
pub fn account_poll(thread: &mut Thread, started: StartedCall, end: u64) {
    preserve_thread_errno(thread, |thread| {
        thread.timed_poll(started, end);
        rebind::rescan_if_due(end);
    });
}

#[inline(never)]
pub fn account_any(thread: &mut Thread, arguments: Arguments, before: Before, result: c_int, end: u64) {
    preserve_thread_errno(thread, |thread| account(thread, arguments, before, result, end));
}

fn statistic_of(object: Object) -> Statistic {
    match object {
        Object::Window => Statistic::Windows,
        Object::File => Statistic::Files,
    }
}
