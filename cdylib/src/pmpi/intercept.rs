//! The path of every call: note what is needed before it, pass it on, and account for it after.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use perfmpi_format::detail::{ANY_TAG, peer};
use perfmpi_launch::settings::is_disabled;
use perfmpi_launch::warnings::warn_in_first_rank;
use perfmpi_recorder::{Begun, Cached, Call, Communicator, Route, Tally, Thread, Transfer, recorder};
use perfmpi_runtime::clock::ticks;
use perfmpi_runtime::fault_injection::panic_if_asked;
use perfmpi_runtime::status::catch_panic;

use super::arguments::{Arguments, arrival};
use super::communicators::{self, route_of};
use super::spec::{Action, Param, Spec};
use super::table::SPECS;
use super::wrappers::ANY;
use super::{
    access, callers, collectives, error_handlers, imitation, library, lifecycle, point_to_point, rebind, requests,
    world,
};
use crate::{unnoticed, unnoticed_at};

pub const SUCCESS: c_int = 0;

/// An error in every ABI.
const SOME_ERROR: c_int = 16;

pub type Invoke = unsafe fn(function: usize, words: &[Cell<usize>]) -> c_int;

/// What is known of a call before MPI sees it.
#[derive(Clone, Copy)]
struct Before {
    begun: Begun,
    communicator: Option<Cached>,
    /// MPI overwrites the handle of a matched message.
    message: Option<u64>,
    /// Likewise that of a window or file that it frees.
    scope: Option<u64>,
}

/// A call that MPI is carrying out. If an error handler throws out of it, it counts as failed.
struct UnderWay<'a> {
    thread: &'a mut Thread,
    arguments: Arguments<'a>,
}

impl Drop for UnderWay<'_> {
    /// Works out again what it needs, so that the usual call need not store it.
    fn drop(&mut self) {
        self.thread.take_raised_error();
        let Some(begun) = self.thread.under_way() else { return };
        self.thread.returned();
        let (end, arguments) = (ticks(), self.arguments);
        quietly(self.thread, |thread| {
            let scope = arguments.scope();
            let communicator = scope.and_then(|handle| thread.find_communicator(handle));
            account_any(thread, arguments, Before { begun, communicator, message: None, scope }, SOME_ERROR, end);
        });
    }
}

/// # Safety
/// `words` are the arguments of the function that `entry` stands for, and `invoke` calls a function with that many.
#[inline(never)]
pub unsafe fn intercept(entry: usize, site: u64, words: &[Cell<usize>], invoke: Invoke) -> c_int {
    let spec = &SPECS[entry / 2];
    let imitated = match spec.action {
        Action::Init | Action::Finalize => unnoticed(|| imitation::of_caller(entry, site)).flatten(),
        _ => None,
    };
    if lifecycle::is_unstarted() && matches!(spec.action, Action::Init) {
        unnoticed(|| library::choose_by_caller(site));
    }
    let Some(next) = library::next(entry).filter(|_| imitated.is_none()) else {
        // SAFETY: the caller's promise.
        return unnoticed(|| without_mpi(entry, site, imitated))
            .flatten()
            .map_or(SOME_ERROR, |it| unsafe { invoke(it, words) });
    };
    // SAFETY: the caller's promise. The call is never inside `unnoticed`: an exception from it is the program's.
    let pass_on = || unsafe { invoke(next, words) };
    if lifecycle::is_unstarted() {
        unnoticed(|| lifecycle::start(spec));
    }
    if let Some(handler) = words.get(spec.position(Param::Handler)).filter(|_| recorder().is_some()) {
        handler.set(error_handlers::substitute(handler.get()));
    }
    let is_counted = !matches!(spec.action, Action::Notice | Action::CreateHandler);
    let (Some(mpi), Some(_), true) = (library::mpi(), recorder(), is_counted) else { return pass_on() };
    // SAFETY: the caller's promise.
    let arguments = unsafe { Arguments::new(spec, mpi, words) };
    let entered = unnoticed(|| {
        let_go_of_handle(arguments);
        Thread::enter()
    });
    let Some(Some(thread)) = entered else { return pass_on() };
    record::<ANY>(thread, arguments, site, pass_on)
}

/// The same for a constant `spec`, which lets the compiler drop all that concerns other functions. It takes the usual
/// call of a function that needs nothing done outside the guard, and leaves any other to [`intercept`].
///
/// # Safety
/// As there.
#[inline(always)]
pub unsafe fn intercept_known<const SPEC: usize>(
    spec: &'static Spec,
    entry: usize,
    site: u64,
    words: &[Cell<usize>],
    invoke: Invoke,
) -> c_int {
    let ready = library::found(entry).zip(library::mpi());
    let Some(((next, mpi), thread)) = ready.and_then(|ready| Some((ready, Thread::enter_again()?))) else {
        // SAFETY: the caller's promise.
        return unsafe { intercept(entry, site, words, invoke) };
    };
    // SAFETY: the caller's promise.
    let (arguments, pass_on) = unsafe { (Arguments::new(spec, mpi, words), || invoke(next, words)) };
    record::<SPEC>(thread, arguments, site, pass_on)
}

/// `SPEC` gives each function closures of its own. Shared ones are not inlined through `catch_unwind`.
#[inline(always)]
fn record<const SPEC: usize>(
    mut thread: Thread,
    arguments: Arguments,
    site: u64,
    pass_on: impl FnOnce() -> c_int,
) -> c_int {
    let mut status = [0; 4];
    let Some(before) = quietly(
        &mut thread,
        #[inline(always)]
        |thread| prepare(thread, arguments.known::<SPEC>(), site, &mut status),
    ) else {
        return pass_on();
    };
    if matches!(arguments.spec.action, Action::Abort) {
        unnoticed(|| lifecycle::abort(&mut thread, arguments, before.begun));
        return pass_on();
    }
    let under_way = UnderWay { thread: &mut thread, arguments };
    let returned = pass_on();
    std::mem::forget(under_way);
    thread.returned();
    // After a handler of the program's, MPICH 5 returns success.
    let result = thread.take_raised_error().filter(|_| returned == SUCCESS).unwrap_or(returned);
    let found_nothing = |answer| arguments.int_at(answer, 0) == Some(0);
    if result == SUCCESS && (found_nothing(Param::Flag) || found_nothing(Param::Outcount)) {
        if catch_panic(
            #[inline(always)]
            || thread.untimed_poll(before.begun),
        ) == Some(false)
        {
            let begun = before.begun;
            thread.aside(move |thread| account_poll(thread, begun, ticks()));
        }
    } else {
        let end = ticks();
        if SPEC != ANY && result == SUCCESS && before.scope.is_some() == before.communicator.is_some() {
            quietly(
                &mut thread,
                #[inline(always)]
                |thread| account(thread, arguments.known::<SPEC>(), before, SUCCESS, end),
            );
        } else {
            thread.aside(move |thread| account_any(thread, arguments, before, result, end));
        }
    }
    returned
}

#[inline(always)]
fn quietly<T>(thread: &mut Thread, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    // SAFETY: a guard stays on its thread, whose `errno` it names.
    unsafe {
        unnoticed_at(
            thread.errno(),
            #[inline(always)]
            || work(thread),
        )
    }
}

#[inline(never)]
fn account_poll(thread: &mut Thread, begun: Begun, end: u64) {
    quietly(thread, |thread| {
        thread.timed_poll(begun, end);
        rebind::keep_up(end);
    });
}

#[inline(never)]
fn account_any(thread: &mut Thread, arguments: Arguments, before: Before, result: c_int, end: u64) {
    quietly(thread, |thread| account(thread, arguments, before, result, end));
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
fn let_go_of_handle(arguments: Arguments) {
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

#[inline(always)]
fn prepare(thread: &mut Thread, arguments: Arguments, site: u64, status: &mut [u64; 4]) -> Before {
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
    if !spec.has(Param::Flag) && thread.is_look_due(spec.function) {
        callers::look(thread, arguments, site, peer);
    }
    Before { begun: thread.begin(spec.function, site, route.id, peer, sequence), communicator: cached, message, scope }
}

#[inline(always)]
fn account(thread: &mut Thread, arguments: Arguments, before: Before, result: c_int, end: u64) {
    let (spec, succeeded) = (arguments.spec, result == SUCCESS);
    let known = before.communicator.and_then(|cached| thread.communicator(cached));
    // MPI is asked about a communicator only once it has accepted it, lest the question raise an error.
    let communicator =
        known.or_else(|| (succeeded && before.scope.is_some()).then(|| communicators::discover(arguments))?);
    let route = route_of(communicator);
    let mut call = thread.finish(before.begun, end, known.as_ref().filter(|_| succeeded));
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
    rebind::keep_up(end);
    match spec.action {
        Action::Init if succeeded => world::join(thread.recorder, arguments.mpi, before.begun.start(), end),
        Action::OpenSession if succeeded => lifecycle::open_session(thread, arguments, end),
        Action::Finalize | Action::CloseSession => lifecycle::close(thread, arguments, before.begun, end),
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
