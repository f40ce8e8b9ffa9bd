//! The recorder's shared state, and how recording starts, ends and fails.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use once_cell::race::OnceBox;
use perfmpi_format::records::{CallClass, EndedBy, Process};

use crate::clock::{self, TickMap};
use crate::collector::Collector;
use crate::hot::annotations::{Names, Steps};
use crate::hot::gate::Gate;
use crate::hot::landmarks::Landmarks;
use crate::hot::thread::Threads;
use crate::hot::tickets::Tickets;
use crate::objects::communicators::{Communicator, Communicators, Lineage, Membership};
use crate::objects::datatypes::Datatypes;
use crate::objects::requests::Requests;
use crate::python::Interpreter;
use crate::schedule::Schedule;
use crate::settings::{DetailMode, Settings};
use crate::task::{Identity, Task};
use crate::threads::lock;
use crate::warnings::{self, warn, warn_in_first_rank, warn_of_failure};
use crate::{description, environment, job, node_claim, writer};

/// How long the end of a job waits for the last write.
pub(crate) const LAST_WRITE_PATIENCE: Duration = Duration::from_secs(5);

/// How long a notebook waits for its recording before it reads it.
pub(crate) const FLUSH_PATIENCE: Duration = Duration::from_secs(3);

/// With fewer descriptors left at the start, the handful that recording takes could be those that MPI needs.
const SPARE_DESCRIPTORS: u64 = 48;

static RECORDER: OnceBox<Recorder> = OnceBox::new();
static RECORDING: AtomicBool = AtomicBool::new(false);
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

#[inline(always)]
pub(crate) fn is_recording() -> bool {
    RECORDING.load(Relaxed)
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
    if settings.disabled {
        return;
    }
    if let Some(limit) = scarce_descriptors() {
        return warn_in_first_rank(&format!(
            "the limit of {limit} open files leaves none to spare; raise it with `ulimit -n`. The job goes on unrecorded."
        ));
    }
    // This hook belongs to the library's own copy of std. `contain` reports a panic in one line instead.
    panic::set_hook(Box::new(|_| ()));
    for complaint in &settings.complaints {
        warn(complaint, complaint);
    }
    clock::choose();
    crate::faults::arm();
    if let Err(error) = start_threads(functions, describe(&settings), settings) {
        fail(&format!("cannot start: {error}"));
    }
}

/// The limit on open files, if it is too near.
pub fn scarce_descriptors() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let open = crate::sample::procfs::ids_in("/proc/self/fd").count() as u64;
    Some(limit.rlim_cur).filter(|&limit| limit < open + SPARE_DESCRIPTORS)
}

fn start_threads(functions: &'static [Function], process: Process, settings: Settings) -> io::Result<()> {
    let ticks = TickMap::new();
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
    RECORDING.store(!has_failed(), Relaxed);
    let (finished, written) = channel();
    *lock(&recorder.written) = Some(written);
    crate::threads::spawn_apart("perfmpi-collect", move || {
        // News may have come already.
        recorder.collector.get_or_init(|| Box::new(std::thread::current())).unpark();
        let output = writer::spawn(job::own_folder().to_owned(), job::ranks_file(process.pid), finished);
        if let Err(error) = output.and_then(|output| Collector::new(recorder, schedule, ticks, output, process).run()) {
            fail(&error.to_string());
        }
        report_lack_of_memory();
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
        if RECORDING.swap(false, Relaxed) {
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
        if RECORDING.swap(false, Relaxed) {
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

static FAILED: AtomicBool = AtomicBool::new(false);
static LACKS_MEMORY: AtomicBool = AtomicBool::new(false);

/// Turns every wrapper into a pass-through, and says why.
pub(crate) fn fail(reason: &str) {
    RECORDING.store(false, Relaxed);
    if !FAILED.swap(true, Relaxed) {
        let reason = if LACKS_MEMORY.load(Relaxed) { "the process is out of memory" } else { reason };
        warn_of_failure(&format!("{reason}. The job goes on unrecorded."));
    }
}

/// The same from inside the allocator, where nothing can be said yet.
pub(crate) fn note_lack_of_memory() {
    LACKS_MEMORY.store(true, Relaxed);
    RECORDING.store(false, Relaxed);
}

fn report_lack_of_memory() {
    if LACKS_MEMORY.load(Relaxed) {
        fail("");
    }
}

pub(crate) fn has_failed() -> bool {
    FAILED.load(Relaxed) || LACKS_MEMORY.load(Relaxed)
}

/// Runs bookkeeping. If it panics, the recording stops and the job goes on.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(report_panic).ok()
}

#[cold]
fn report_panic(payload: Box<dyn std::any::Any + Send>) {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    fail(&format!("internal error ({})", message.unwrap_or("unknown").escape_debug()));
}

/// The child has the file but none of the threads, so it must neither record nor run the shutdown.
extern "C" fn in_forked_child() {
    RECORDING.store(false, Relaxed);
    LACKS_MEMORY.store(false, Relaxed);
    node_claim::release_all();
    warnings::forget_in_child();
}

extern "C" fn at_exit() {
    contain(|| {
        report_lack_of_memory();
        if let Some(mut thread) = crate::Thread::enter() {
            thread.close_poll_runs(clock::ticks());
        }
        let Some(recorder) = recorder() else { return };
        let (how, start, end) = recorder.exit();
        recorder.stop(how, start, end);
    });
    warnings::outlast_the_other_ranks();
}
