//! Wraps Gloo's collectives, which PyTorch calls on its worker threads.

use std::sync::Mutex;

use perfmpi_runtime::threads::lock;
use rustc_hash::FxHashMap;

use super::options::{Collective, Object};
use super::{are_layouts_known, groups, waits};
use crate::errno::preserve_errno;
use crate::functions::Id;
use crate::hook::Hook;
use crate::wrapped_call::{self, Returned, Subject};

macro_rules! collectives {
    ($($id:ident $symbol:literal)*) => {
        pub static HOOKS: &[&Hook] = &[$({
            static HOOK: Hook = Hook::new(&[$symbol], wrapper as *const ());
            unsafe extern "C-unwind" fn wrapper(options: usize) {
                // SAFETY: PyTorch passes the options of this function.
                unsafe { run(Id::$id, &HOOK, options) }
            }
            &HOOK
        }),*];
    };
}

collectives! {
    GlooAllgather c"_ZN4gloo9allgatherERNS_16AllgatherOptionsE"
    GlooAllgatherv c"_ZN4gloo10allgathervERNS_17AllgathervOptionsE"
    GlooAllreduce c"_ZN4gloo9allreduceERKNS_16AllreduceOptionsE"
    GlooAlltoall c"_ZN4gloo8alltoallERNS_15AlltoallOptionsE"
    GlooAlltoallv c"_ZN4gloo9alltoallvERNS_16AlltoallvOptionsE"
    GlooBarrier c"_ZN4gloo7barrierERNS_14BarrierOptionsE"
    GlooBroadcast c"_ZN4gloo9broadcastERNS_16BroadcastOptionsE"
    GlooGather c"_ZN4gloo6gatherERNS_13GatherOptionsE"
    GlooReduce c"_ZN4gloo6reduceERNS_13ReduceOptionsE"
    GlooScatter c"_ZN4gloo7scatterERNS_14ScatterOptionsE"
}

/// By communicator: how many collectives have begun, where their tags cannot be read. It is also held while a
/// communicator's counters are updated, which two workers may want at once.
static BEGUN: Mutex<FxHashMap<u32, u64>> = Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));

fn count_begun(communicator: u32) -> u64 {
    let mut begun = lock(&BEGUN);
    let count = begun.entry(communicator).or_default();
    *count += 1;
    *count
}

/// # Safety
/// `hook` is that of `function`, and `address` that of its options.
unsafe fn run(function: Id, hook: &Hook, address: usize) {
    // SAFETY: the program's own call, passed on.
    let real = || unsafe { hook.real::<unsafe extern "C-unwind" fn(usize)>()(address) };
    // The guard also hides the messages that the collective is made of.
    let Some(mut thread) = wrapped_call::enter() else { return real() };
    // SAFETY: the caller's promise.
    let options = unsafe { Object::at(address) };
    let read = || {
        thread.belongs_to_library();
        let communicator = groups::communicator(&mut thread, options.context())?;
        let collective = match are_layouts_known() {
            true => Collective::read(function, options, &communicator),
            false => Collective::of_unknown_size(count_begun(communicator.route.id)),
        };
        Some((communicator, collective))
    };
    let Some((communicator, collective)) = preserve_errno(read).flatten() else { return real() };

    let sequence = collective.sequence;
    let started = Subject { communicator: communicator.route.id, peer: None, sequence }.begin(&mut thread, function, 0);
    wrapped_call::pass_on(thread, real, |thread, Returned { end, has_thrown }| {
        if has_thrown {
            thread.finish(started, end, None).commit(true);
            return waits::note_failure(thread);
        }
        let counting = lock(&BEGUN);
        let mut call = thread.finish(started, end, Some(&communicator));
        drop(counting);
        call.begin(&collective.transfer(&communicator), None);
        call.commit(false);
        waits::note_finished(waits::Finished { route: communicator.route, sequence, bytes: collective.bytes(), end });
    })
}
