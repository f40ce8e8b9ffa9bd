//! The recorder's shared state, and how recording starts, ends and fails.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::{io, panic};

use once_cell::race::OnceBox;
use perfmpi_format::records::{CallClass, EndedBy, Process};
use perfmpi_launch::identity::Identity;
use perfmpi_launch::settings::{self, DetailMode, Settings};
use perfmpi_launch::task::Task;
use perfmpi_launch::warnings::{self, warn, warn_in_first_rank, warn_of_failure};
use perfmpi_launch::{description, job, node_claim};
use perfmpi_runtime::clock::{self, TickMap};
use perfmpi_runtime::status::{self, catch_panic, fail, is_recording};
use perfmpi_runtime::threads::lock;
use perfmpi_runtime::{descriptors, environment, fault_injection};
use perfmpi_sampler::python::Interpreter;

use crate::collector::Collector;
use crate::hot::annotations::{Names, Steps};
use crate::hot::thread::Threads;
use crate::objects::communicators::{Communicator, Communicators, Lineage, Membership};
use crate::objects::datatypes::Datatypes;
use crate::objects::requests::Requests;
use crate::schedule::Schedule;
use crate::shared::gate::Gate;
use crate::shared::sequence_numbers::Tickets;
use crate::shared::sync_points::Landmarks;
use crate::writer::{self, FLUSH_PATIENCE, LAST_WRITE_PATIENCE};

static RECORDER: OnceBox<Recorder> = OnceBox::new();
/// Held while recording starts. It says whether that has been tried without MPI.
static STARTING: Mutex<bool> = Mutex::new(false);

/// A function that can be recorded. Its id is its place in the table given to [`start`].
pub struct Function {
    pub name: &'static str,
    pub class: CallClass,
    pub blocking: bool,
}

/// What the program's threads tell the collector. Times are in ticks.
pub(crate) enum News {
    Joined {
        rank: u32,
        size: u32,
        spawned: bool,
        start: u64,
        end: u64,
    },
    JoinedTask {
        rank: u32,
        size: u32,
        start_ns: u64,
    },
    Ended {
        how: EndedBy,
        start: u64,
        end: u64,
    },
    /// In a process that was already recording its annotations.
    StartedMpi(Box<Process>),
    Note(String),
    /// To be dropped once all so far is in the file.
    Flush(Sender<()>),
}

pub struct Recorder {
    pub(crate) functions: &'static [Function],
    pub(crate) settings: Settings,
    pub(crate) threads: Threads,
    pub(crate) gate: Gate,
    pub(crate) communicators: Communicators,
    pub(crate) datatypes: Datatypes,
    pub(crate) requests: Requests,
    /// Messages between a matched probe and their receive.
    pub(crate) messages: Requests,
    /// Known once `MPI_Init` has returned.
    pub(crate) tickets: OnceBox<Tickets>,
    pub(crate) landmarks: Landmarks,
    pub(crate) steps: Steps,
    pub(crate) names: Names,
    pub(crate) python: Option<Interpreter>,
    /// A run of empty polls is cut after this many ticks, so that a long one reaches the disk.
    pub(crate) longest_poll_run: AtomicU64,
    pub(crate) news: Mutex<Vec<News>>,
    /// The call that closed the last session, unless another has been opened since.
    finalized: Mutex<Option<(u64, u64)>>,
    collector: OnceBox<std::thread::Thread>,
    written: Mutex<Option<Receiver<()>>>,
}

/// The recorder, while it records.
#[inline]
pub fn recorder() -> Option<&'static Recorder> {
    RECORDER.get().filter(|_| is_recording())
}

/// Starts recording, unless it is switched off.
pub fn start(functions: &'static [Function], mpi_library: &str) {
    let _starting = lock(&STARTING);
    match RECORDER.get() {
        Some(recorder) => {
            recorder.tell(News::StartedMpi(Box::new(description::of_rank(&recorder.settings, mpi_library))))
        }
        None => {
            start_as(functions, Settings::from_environment(), |settings| description::of_rank(settings, mpi_library))
        }
    }
}

/// For the first annotation of a process that has not started MPI. Only under `perfmpi run` is that recorded.
#[inline]
pub fn start_without_mpi(functions: &'static [Function]) {
    let Some(task) = RECORDER.get().is_none().then(Task::current).flatten() else { return };
    let mut has_tried = lock(&STARTING);
    if !std::mem::replace(&mut *has_tried, true) && RECORDER.get().is_none() {
        perfmpi_arch::with_default_floats(|| join(functions, Settings::from_environment(), task, Identity::place()));
    }
}

/// For a notebook's kernel, which loads the library late. `task` comes from its watcher. False if it records already.
pub fn start_in_notebook(functions: &'static [Function], task: &[u8]) -> bool {
    let _starting = lock(&STARTING);
    environment::capture();
    let Some(task) = Task::parse(task).filter(|_| RECORDER.get().is_none()) else { return false };
    perfmpi_arch::with_default_floats(|| join(functions, Settings::for_notebook(), &task, (0, 1)));
    // Only a thread that has entered has its stack sampled.
    crate::Thread::enter();
    true
}

fn join(functions: &'static [Function], settings: Settings, task: &Task, (rank, size): (u32, u32)) {
    job::adopt(&task.folder);
    start_as(functions, settings, |it| Process { launched_as: Some((rank, size)), ..description::of_task(it, task) });
    if let Some(recorder) = recorder() {
        recorder.steps.begin_at(clock::ticks());
        recorder.tell(News::JoinedTask { rank, size, start_ns: task.start_ns });
    }
}

fn start_as(functions: &'static [Function], settings: Settings, describe: impl FnOnce(&Settings) -> Process) {
    warnings::report_failures();
    if settings.disabled {
        return;
    }
    if let Some(limit) = descriptors::scarce_descriptors() {
        return warn_in_first_rank(&format!(
            "the limit of {limit} open files leaves none to spare; raise it with `ulimit -n`. The job goes on unrecorded."
        ));
    }
    // This hook belongs to the library's own copy of std. `catch_panic` reports a panic in one line instead.
    panic::set_hook(Box::new(|_| ()));
    for complaint in &settings.complaints {
        warn(complaint, complaint);
    }
    clock::choose();
    if let Some(place) = settings::variable("PERFMPI_PANIC_IN") {
        fault_injection::arm(&place.to_string_lossy());
    }
    if let Err(error) = start_threads(functions, describe(&settings), settings) {
        fail(&format!("cannot start: {error}"));
    }
}

fn start_threads(functions: &'static [Function], process: Process, settings: Settings) -> io::Result<()> {
    let ticks = TickMap::starting_now();
    let schedule = Schedule::new(process.start_ns, settings.interval);
    let threads = Threads::new()?;
    let python = if settings.stacks { Interpreter::find() } else { Ok(None) };
    let notes = python.as_ref().err().cloned().map(News::Note);
    let recorder = RECORDER.get_or_init(|| {
        Box::new(Recorder {
            functions,
            threads,
            gate: Gate::new(&settings),
            settings,
            communicators: Communicators::default(),
            datatypes: Datatypes::default(),
            requests: Requests::new(256),
            messages: Requests::new(16),
            tickets: OnceBox::new(),
            landmarks: Landmarks::new(256),
            steps: Steps::default(),
            names: Names::default(),
            python: python.unwrap_or_default(),
            longest_poll_run: AtomicU64::new(u64::MAX),
            news: Mutex::new(notes.into_iter().collect()),
            finalized: Mutex::default(),
            collector: OnceBox::new(),
            written: Mutex::default(),
        })
    });
    // SAFETY: both handlers are plain functions that stay loaded, since the library cannot be unloaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
        libc::atexit(at_exit);
    }
    status::start_recording();
    let (finished, written) = channel();
    *lock(&recorder.written) = Some(written);
    perfmpi_runtime::threads::spawn_apart("perfmpi-collect", move || {
        // News may have come already.
        recorder.collector.get_or_init(|| Box::new(std::thread::current())).unpark();
        let output = writer::spawn(job::own_folder().to_owned(), job::ranks_file(process.pid), finished);
        if let Err(error) = output.and_then(|output| Collector::new(recorder, schedule, ticks, output, process).run()) {
            fail(&error.to_string());
        }
        status::report_out_of_memory();
    })
}

impl Recorder {
    /// From tick `start` to tick `end` the process was in a call that all ranks leave together: `MPI_Init`.
    /// The two are equal if it joined in another way. Only the first joining counts.
    pub fn joined_world(&self, rank: u32, size: u32, spawned: bool, start: u64, end: u64) {
        if self.tickets.get().is_some() {
            return;
        }
        if size > perfmpi_format::MAX_RANKS {
            return fail(&format!("{size} ranks are more than the {} that can be recorded", perfmpi_format::MAX_RANKS));
        }
        self.tickets.get_or_init(|| Box::new(Tickets::new(size)));
        self.requests.overflow().world_size = size;
        self.requests.overflow().keeps_all = self.settings.detail == DetailMode::All;
        self.steps.begin_at(end);
        self.tell(News::Joined { rank, size, spawned, start, end });
    }

    /// Ends the recording, and waits a bounded time for it to reach the file.
    pub fn stop(&self, how: EndedBy, start: u64, end: u64) {
        if status::stop_recording() {
            self.tell(News::Ended { how, start, end });
            let written = lock(&self.written).take();
            if written.is_some_and(|it| it.recv_timeout(LAST_WRITE_PATIENCE) == Err(RecvTimeoutError::Timeout)) {
                let folder = job::folder();
                warn_of_failure(&format!("the disk of {folder:?} does not answer, so the recording is incomplete"));
            }
        }
    }

    /// For a process whose own threads have all ended, as by `pthread_exit`. It exits once ours have too.
    pub(crate) fn end_without_program(&self) {
        if status::stop_recording() {
            let (how, start, end) = self.exit();
            self.tell(News::Ended { how, start, end });
        }
    }

    /// How a process that exits now has ended, and from which tick to which.
    fn exit(&self) -> (EndedBy, u64, u64) {
        match *lock(&self.finalized) {
            Some((start, end)) => (EndedBy::Finalize, start, end),
            None => (EndedBy::Exit, clock::ticks(), clock::ticks()),
        }
    }

    /// Notes the ticks of the call that closed the last session. Recording goes on, since another may be opened.
    pub fn set_finalized(&self, call: Option<(u64, u64)>) {
        *lock(&self.finalized) = call;
    }

    /// Has the report say that the recording lacks something.
    pub fn note(&self, sentence: &str) {
        self.tell(News::Note(sentence.into()));
    }

    /// Returns once all so far is in the file, or that has taken too long.
    pub fn flush(&self) {
        let (done, on_done) = channel();
        self.tell(News::Flush(done));
        let _ = on_done.recv_timeout(FLUSH_PATIENCE);
    }

    /// Pauses or resumes detail. Counters go on.
    pub fn pause_detail(&self, paused: bool) {
        self.gate.pause(paused);
    }

    pub fn has_room_for_communicator(&self) -> bool {
        self.communicators.may_have_room()
    }

    pub fn add_communicator(&self, handle: u64, members: Membership, lineage: Lineage) -> Option<Communicator> {
        self.communicators.add(handle, members, lineage)
    }

    /// Forgets a communicator that the program has freed.
    pub fn forget_communicator(&self, handle: u64) {
        self.communicators.forget(handle, self.gate.keeps_any());
    }

    /// Forgets a window or a file that has been freed, unless its handle has been given to another by now.
    pub fn forget_freed(&self, handle: u64, freed: &Communicator) {
        self.communicators.forget_if(handle, self.gate.keeps_any(), |live| live.route.id == freed.route.id);
    }

    /// Notes that a datatype was freed, or committed with a size.
    pub fn update_datatype(&self, handle: u64, size: Option<u64>) {
        self.datatypes.update(handle, size);
    }

    fn tell(&self, news: News) {
        lock(&self.news).push(news);
        self.wake_collector();
    }

    pub(crate) fn wake_collector(&self) {
        if let Some(collector) = self.collector.get() {
            collector.unpark();
        }
    }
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
        if let Some(mut thread) = crate::Thread::enter() {
            thread.close_poll_runs(clock::ticks());
        }
        let Some(recorder) = recorder() else { return };
        let (how, start, end) = recorder.exit();
        recorder.stop(how, start, end);
    });
    warnings::outlast_the_other_ranks();
}
