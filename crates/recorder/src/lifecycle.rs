//! How recording starts, and what happens to it at a fork and at exit.

use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::{io, panic};

use perfmpi_format::records::Process;
use perfmpi_launch::identity::Identity;
use perfmpi_launch::settings::{self, Settings};
use perfmpi_launch::task::{Task, exit_hook};
use perfmpi_launch::warnings::{self, warn, warn_in_first_rank};
use perfmpi_launch::{description, job, node_claim};
use perfmpi_runtime::clock::{self, TickMap};
use perfmpi_runtime::status::{self, catch_panic, fail};
use perfmpi_runtime::threads::{self, lock};
use perfmpi_runtime::{descriptors, environment, fault_injection};
use perfmpi_stacks::python::OwnInterpreter;

use crate::collector::Collector;
use crate::hot::state;
use crate::hot::thread::{self, Thread};
use crate::schedule::Schedule;
use crate::shared::{Function, Notification, RECORDER, Recorder, recorder};
use crate::writer;

/// Held while recording starts. It says whether that has been tried without MPI.
static STARTING: Mutex<bool> = Mutex::new(false);

/// Which thread drives the program's steps.
#[derive(Clone, Copy)]
pub enum MainThread {
    Caller,
    OfProcess,
}

/// Starts recording, unless it is switched off. A `driver` is a library that makes all MPI calls on a thread of its own.
pub fn start(functions: &'static [Function], mpi_library: &str, driver: Option<&'static str>) {
    let _starting = lock(&STARTING);
    match RECORDER.get() {
        Some(recorder) => {
            recorder.notify(Notification::StartedMpi(Box::new(description::of_rank(&recorder.settings, mpi_library))))
        }
        None => {
            let main = if driver.is_some() { MainThread::OfProcess } else { MainThread::Caller };
            let describe = |settings: &Settings| description::of_rank(settings, mpi_library);
            start_as(functions, Settings::from_environment(), main, describe)
        }
    }
    if let Some((recorder, driver)) = recorder().zip(driver) {
        recorder.mpi_driver.get_or_init(|| driver);
    }
}

/// Whether this process records, or will at its first annotation.
pub fn may_record() -> bool {
    recorder().is_some() || (RECORDER.get().is_none() && Task::current().is_some() && !settings::is_disabled())
}

/// For the first annotation or training step of a process that has not started MPI. Only under `perfmpi run` is that recorded.
#[inline]
pub fn start_without_mpi(functions: &'static [Function], main: MainThread) {
    let Some(task) = RECORDER.get().is_none().then(Task::current).flatten() else { return };
    let mut has_tried = lock(&STARTING);
    if !std::mem::replace(&mut *has_tried, true) && RECORDER.get().is_none() {
        perfmpi_arch::with_default_floats(|| {
            join(functions, Settings::from_environment(), main, task, Identity::place())
        });
    }
}

/// For a notebook's kernel, which loads the library late. `task` comes from its watcher. False if it records already.
pub fn start_in_notebook(functions: &'static [Function], task: &[u8]) -> bool {
    let _starting = lock(&STARTING);
    environment::capture();
    let Some(task) = Task::parse(task).filter(|_| RECORDER.get().is_none()) else { return false };
    perfmpi_arch::with_default_floats(|| join(functions, Settings::for_notebook(), MainThread::Caller, &task, (0, 1)));
    true
}

fn join(functions: &'static [Function], settings: Settings, main: MainThread, task: &Task, (rank, size): (u32, u32)) {
    job::adopt(&task.folder);
    // In a Python program, a thread that runs no Python is a library's.
    let is_of_library = OwnInterpreter::find().is_ok_and(|python| python.is_some_and(|it| it.this_thread() == 0));
    let main = if is_of_library { MainThread::OfProcess } else { main };
    let describe = |it: &Settings| Process { launched_as: Some((rank, size)), ..description::of_task(it, task) };
    start_as(functions, settings, main, describe);
    if let Some(recorder) = recorder() {
        recorder.steps.begin_at(clock::ticks());
        recorder.notify(Notification::JoinedTask { rank, size, start_ns: task.start_ns });
    }
}

fn start_as(
    functions: &'static [Function],
    settings: Settings,
    main: MainThread,
    describe: impl FnOnce(&Settings) -> Process,
) {
    warnings::report_failures();
    if settings.disabled {
        return;
    }
    if let Some(limit) = descriptors::low_descriptor_limit() {
        return warn_in_first_rank(&format!(
            "the limit of {limit} open files leaves none to spare; raise it with `ulimit -n`. The job goes on unrecorded."
        ));
    }
    // This hook belongs to the library's own copy of std. `catch_panic` reports a panic in one line instead.
    panic::set_hook(Box::new(|_| ()));
    for problem in &settings.problems {
        warn(problem, problem);
    }
    clock::choose();
    exit_hook::install_for_recording();
    if let Some(place) = settings::variable("PERFMPI_PANIC_IN") {
        fault_injection::arm(&place.to_string_lossy());
    }
    if let Err(error) = start_threads(functions, describe(&settings), settings, main) {
        fail(&format!("cannot start: {error}"));
    }
}

fn start_threads(
    functions: &'static [Function],
    process: Process,
    settings: Settings,
    main: MainThread,
) -> io::Result<()> {
    let ticks = TickMap::starting_now();
    let ranks = process.launched_as.map_or(1, |(_, size)| size);
    let schedule = Schedule::new(process.start_ns, settings.interval).for_ranks(ranks);
    thread::watch_exits()?;
    let recorder = RECORDER.get_or_init(|| Box::new(Recorder::new(functions, settings)));
    // Once recording has started, any thread could take the first state, and so pass for the main thread.
    match main {
        MainThread::OfProcess => state::reserve_for_main_thread(recorder),
        MainThread::Caller => _ = thread::adopt_thread(recorder),
    }
    // SAFETY: both handlers are plain functions that stay loaded, since the library cannot be unloaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
        libc::atexit(at_exit);
    }
    status::start_recording();
    let (finished, written) = channel();
    *lock(&recorder.written) = Some(written);
    threads::spawn_isolated("perfmpi-collect", move || {
        // Notifications may have come already.
        recorder.collector.get_or_init(|| Box::new(std::thread::current())).unpark();
        let output = writer::spawn(job::own_folder().to_owned(), job::rank_file(process.pid), finished);
        if let Err(error) = output.and_then(|output| Collector::new(recorder, schedule, ticks, output, process).run()) {
            fail(&error.to_string());
        }
        status::report_out_of_memory();
    })
}

/// The child has the file but none of the threads, so it must neither record nor run the shutdown.
extern "C" fn in_forked_child() {
    status::reset_in_child();
    node_claim::release_all();
    warnings::forget_in_child();
}

extern "C" fn at_exit() {
    catch_panic(|| {
        status::report_out_of_memory();
        if let Some(mut thread) = Thread::enter() {
            thread.close_poll_runs(clock::ticks());
        }
        let Some(recorder) = recorder() else { return };
        let (how, start, end) = recorder.exit();
        recorder.stop(how, start, end);
    });
    warnings::wait_for_other_ranks();
}
