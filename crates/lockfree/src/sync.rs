//! The primitives: std's, or in tests `loom`'s.

pub use std::sync::atomic::Ordering;

#[cfg(test)]
pub use modelled::*;
#[cfg(not(test))]
pub use real::*;

#[cfg(not(test))]
mod real {
    pub use std::sync::Mutex;
    pub use std::sync::atomic::{AtomicBool, AtomicU64, fence};
    pub use std::thread::yield_now;

    #[derive(Default)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        #[inline]
        pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
            access(self.0.get())
        }
    }

    /// Memory is touched only as it is used.
    pub fn zeroes(count: usize) -> Box<[AtomicU64]> {
        // SAFETY: on 64-bit targets `AtomicU64` has the layout of `u64`.
        unsafe { Box::from_raw(Box::into_raw(vec![0u64; count].into_boxed_slice()) as *mut [AtomicU64]) }
    }
}

#[cfg(test)]
mod modelled {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::Mutex;
    pub use loom::sync::atomic::{AtomicBool, AtomicU64, fence};
    pub use loom::thread::yield_now;

    pub fn zeroes(count: usize) -> Box<[AtomicU64]> {
        (0..count).map(|_| AtomicU64::new(0)).collect()
    }

    /// Runs two threads on a shared value in every way, and gives `check` their results.
    pub fn race<S: 'static, A: 'static, B: 'static>(
        make: fn() -> S,
        first: fn(&S) -> A,
        second: fn(&S) -> B,
        check: fn(&S, A, B),
    ) {
        loom::model(move || {
            let shared = std::rc::Rc::new(make());
            let other = loom::thread::spawn({
                let shared = shared.clone();
                move || first(&shared)
            });
            let own = second(&shared);
            check(&shared, other.join().unwrap(), own);
        });
    }
}
