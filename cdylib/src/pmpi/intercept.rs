//! The path of every call: note what is needed before it, pass it on, and account for it after.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfmpi_format::detail::{ANY_TAG, peer};
use perfmpi_recorder::{
    Begun, Call, Communicator, Route, Tally, Thread, Transfer, is_disabled, panic_if_asked, recorder, ticks,
    warn_in_first_rank,
};

use super::arguments::{Arguments, arrival};
use super::communicators::route_of;
use super::spec::{Action, Param};
use super::table::SPECS;
use super::{
    access, collectives, communicators, imitation, library, lifecycle, point_to_point, rebind, requests, world,
};
use crate::unnoticed;

pub const SUCCESS: c_int = 0;

/// An error in every ABI.
const SOME_ERROR: c_int = 16;

pub type Invoke = unsafe fn(function: usize, words: &[usize]) -> c_int;

/// What is known of a call before MPI sees it.
struct Before {
    begun: Begun,
    communicator: Option<Communicator>,
    /// MPI overwrites the handle of a matched message.
    message: Option<u64>,
    /// Likewise that of a window or file that it frees.
    scope: Option<u64>,
}

/// A call that MPI is carrying out. If an error handler throws out of it, it counts as failed.
struct UnderWay<'a> {
    thread: &'a mut Thread,
    arguments: &'a Arguments<'a>,
    before: &'a Before,
}

impl Drop for UnderWay<'_> {
    #[cold]
    fn drop(&mut self) {
        unnoticed(|| account(self.thread, self.arguments, self.before, SOME_ERROR, ticks()));
    }
}

/// # Safety
/// `words` are the arguments of the function that `entry` stands for, and `invoke` calls a function with that many.
pub unsafe fn intercept(entry: usize, site: u64, words: &mut [usize], invoke: Invoke) -> c_int {
    let spec = &SPECS[entry / 2];
    let imitated = match spec.action {
        Action::Init | Action::Finalize => unnoticed(|| imitation::of_caller(entry, site)).flatten(),
        _ => None,
    };
    let Some(next) = library::next(entry).filter(|_| imitated.is_none()) else {
        // SAFETY: the caller's promise.
        return unnoticed(|| without_mpi(entry, site, imitated))
            .flatten()
            .map_or(SOME_ERROR, |it| unsafe { invoke(it, words) });
    };
    // SAFETY: the caller's promise. The call is never inside `unnoticed`: an exception from it is the program's.
    let pass_on = |words: &[usize]| unsafe { invoke(next, words) };
    if lifecycle::is_unstarted() {
        unnoticed(|| lifecycle::start(spec));
    }
    let is_counted = !matches!(spec.action, Action::Notice);
    let (Some(mpi), Some(_), true) = (library::mpi(), recorder(), is_counted) else { return pass_on(words) };
    // SAFETY: the caller's promise.
    let mut arguments = unsafe { Arguments::new(spec, mpi, words) };

    let mut status = [0; 4];
    let ignores_statuses = arguments.word(Param::Statuses) == Some(mpi.abi.status_ignore);
    let entered = unnoticed(|| {
        let_go_of_handle(&arguments);
        let mut thread = Thread::enter()?;
        let before = prepare(&mut thread, &mut arguments, site, &mut status);
        Some((thread, before))
    });
    let Some(Some((mut thread, before))) = entered else { return pass_on(arguments.words()) };
    if matches!(spec.action, Action::Abort) {
        unnoticed(|| lifecycle::abort(&mut thread, &arguments, before.begun));
        return pass_on(arguments.words());
    }
    let under_way = UnderWay { thread: &mut thread, arguments: &arguments, before: &before };
    let result = pass_on(arguments.words());
    let result = if ignores_statuses { requests::raise_hidden_error(&arguments, result) } else { result };
    let end = ticks();
    std::mem::forget(under_way);
    unnoticed(|| {
        account(&mut thread, &arguments, &before, result, end);
        rebind::keep_up(end);
    });
    result
}

/// The imitation that takes a call for which there is no real MPI.
#[cold]
fn without_mpi(entry: usize, site: u64, imitated: Option<usize>) -> Option<usize> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let function = imitated.or_else(|| imitation::of_caller(entry, site)).or_else(|| imitation::any(entry));
    if lifecycle::is_unstarted() && !HAS_WARNED.swap(true, Relaxed) && !is_disabled() {
        warn_in_first_rank(match function {
            Some(_) => {
                "a library in this program has an MPI of its own that perfmpi does not know. Its calls go unrecorded."
            }
            None => "an MPI function was called, but no MPI library is loaded",
        });
    }
    function
}

/// Done before the call, after which another thread may be given the same handle, and done for nested calls too.
#[inline]
fn let_go_of_handle(arguments: &Arguments) {
    let freed = || recorder().zip(arguments.handle_at(Param::Handle, 0));
    match arguments.spec.action {
        Action::FreeDatatype => {
            freed().into_iter().for_each(|(recorder, handle)| recorder.update_datatype(handle, None))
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

#[inline]
fn prepare(thread: &mut Thread, arguments: &mut Arguments, site: u64, status: &mut [u64; 4]) -> Before {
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
    let communicator = scope.and_then(|handle| thread.communicator(handle));
    let route = route_of(communicator);
    let sequence = communicator.filter(|_| spec.is_collective).map_or(0, |communicator| communicator.next_sequence());
    let peer = arguments.int(Param::Source).or(arguments.int(Param::Dest)).map(|rank| arguments.peer(route, rank));
    Before { begun: thread.begin(spec.function, site, route.id, peer, sequence), communicator, message, scope }
}

#[inline]
fn account(thread: &mut Thread, arguments: &Arguments, before: &Before, result: c_int, end: u64) {
    let (spec, succeeded) = (arguments.spec, result == SUCCESS);
    if succeeded && (arguments.int_at(Param::Flag, 0) == Some(0) || arguments.int_at(Param::Outcount, 0) == Some(0)) {
        return thread.empty_poll(before.begun, end);
    }
    // MPI is asked about a communicator only once it has accepted it, lest the question raise an error.
    let communicator = before.communicator.or_else(|| succeeded.then(|| communicators::discover(arguments))?);
    let route = route_of(communicator);
    let mut call = thread.finish(before.begun, end, before.communicator.as_ref().filter(|_| succeeded));
    match spec.action {
        Action::Complete | Action::FreeRequest => requests::complete(&mut call, arguments, result),
        _ if !succeeded => account_failure(&mut call, arguments, route, result),
        Action::Transfer => point_to_point::transfer(&mut call, arguments, route),
        Action::Probe => point_to_point::probe(&mut call, arguments, route),
        Action::ReceiveMatched => point_to_point::receive_matched(&mut call, arguments, before.message),
        Action::Start => requests::start(&mut call, arguments),
        Action::Collective(pattern) => {
            let transfer = collectives::transfer(&mut call, arguments, pattern, communicator);
            point_to_point::carry_out(&mut call, arguments, &transfer);
        }
        Action::Access | Action::Atomic => access::account(&mut call, arguments, route),
        _ => account_rare(&mut call, arguments, communicator, before.scope),
    }
    if succeeded
        && arguments.handle_at(Param::Request, 0).is_some_and(|request| request != arguments.abi().request_null)
    {
        call.thread.tally(Tally::Requests, 1);
    }
    call.commit(!succeeded);
    match spec.action {
        Action::Init if succeeded => world::join(thread.recorder, arguments.mpi, before.begun.start(), end),
        Action::OpenSession if succeeded => lifecycle::open_session(thread, arguments, end),
        Action::Finalize | Action::CloseSession => lifecycle::close(thread, arguments, before.begun, end),
        _ => {}
    }
}

#[cold]
fn account_failure(call: &mut Call, arguments: &Arguments, route: Route, result: c_int) {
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
fn account_rare(call: &mut Call, arguments: &Arguments, communicator: Option<Communicator>, scope: Option<u64>) {
    panic_if_asked("after-call");
    let (recorder, sequence) = (call.thread.recorder, call.sequence());
    if sequence != 0 {
        point_to_point::carry_out(call, arguments, &Transfer::collective(route_of(communicator), peer::NONE, 0, 0));
    }
    match arguments.spec.action {
        Action::Duplicate | Action::Derive | Action::Assemble => {
            let made = communicators::add_new(arguments, communicator.filter(|_| sequence != 0), sequence);
            call.thread.tally(Tally::Communicators, made.into());
        }
        Action::FreeCommunicator => call.thread.tally(Tally::Communicators, -1),
        Action::CommitDatatype => {
            if let Some(datatype) = arguments.handle_at(Param::Handle, 0) {
                recorder.update_datatype(datatype, Some(arguments.ask_size(datatype)));
            }
        }
        Action::FreeDatatype => call.thread.tally(Tally::Datatypes, -1),
        Action::MakeDatatype => call.thread.tally(Tally::Datatypes, 1),
        Action::Open(tally) => {
            communicators::add_new(arguments, communicator.filter(|_| sequence != 0), sequence);
            call.thread.tally(tally, 1);
        }
        Action::Close(tally) => {
            scope.zip(communicator).inspect(|(handle, freed)| recorder.forget_freed(*handle, freed));
            call.thread.tally(tally, -1);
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
