//! Counts a TLS library's heap on one thread. Each adapter's allocator hooks report here.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Bytes asked for since counting began, without the allocator's own overhead.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub peak: u64,
    pub current: u64,
    pub largest: u64,
    /// The deepest that a call went into the stack, where the adapter measures that.
    pub stack: Option<u64>,
}

/// Counts for as long as it lives. Counting is slow, so no timed span may overlap it.
pub struct Counter(PhantomData<*const ()>);

impl Counter {
    pub fn start() -> Self {
        ALLOCATIONS.set(Some(Allocations::default()));
        COUNTERS.fetch_add(1, Ordering::Relaxed);
        Self(PhantomData)
    }

    pub fn usage(&self) -> Usage {
        ALLOCATIONS.with_borrow(|allocations| {
            allocations
                .as_ref()
                .map(|allocations| allocations.usage)
                .unwrap_or_default()
        })
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        COUNTERS.fetch_sub(1, Ordering::Relaxed);
        ALLOCATIONS.set(None);
    }
}

#[derive(Default)]
struct Allocations {
    sizes: HashMap<usize, u64>,
    usage: Usage,
}

/// Lets the hooks cost one load while nothing counts.
static COUNTERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ALLOCATIONS: RefCell<Option<Allocations>> = const { RefCell::new(None) };
    /// Whether what Rust's allocator gives now is a library's, and not ours.
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is in the untimed pass, where an adapter may do slow measuring of its own.
#[inline]
pub fn is_counting() -> bool {
    COUNTERS.load(Ordering::Relaxed) > 0 && ALLOCATIONS.with_borrow(Option::is_some)
}

/// Reports how much stack one call into a library used.
pub fn note_stack(bytes: u64) {
    ALLOCATIONS.with_borrow_mut(|allocations| {
        if let Some(Allocations { usage, .. }) = allocations {
            usage.stack = usage.stack.max(Some(bytes));
        }
    });
}

/// Runs work of our own that uses a library, and leaves it out of the count.
pub(crate) fn paused<T>(work: impl FnOnce() -> T) -> T {
    let counting = ALLOCATIONS.take();
    let outcome = work();
    ALLOCATIONS.set(counting);
    outcome
}

/// Either block may be null.
#[inline(always)]
pub(crate) fn note(freed: *mut c_void, allocated: *mut c_void, size: usize) {
    if COUNTERS.load(Ordering::Relaxed) > 0 {
        count(freed, allocated, size);
    }
}

/// Runs a call into a library that is written in Rust, and counts what it allocates.
#[inline]
pub fn counted<T>(call: impl FnOnce() -> T) -> T {
    in_library(true, call)
}

/// Runs code of our own within such a call.
#[inline]
pub(crate) fn uncounted<T>(call: impl FnOnce() -> T) -> T {
    in_library(false, call)
}

#[inline]
fn in_library<T>(is_in: bool, call: impl FnOnce() -> T) -> T {
    let before = IS_IN_LIBRARY.replace(is_in);
    let outcome = call();
    IS_IN_LIBRARY.set(before);
    outcome
}

/// For Rust's allocator, which our own code uses too.
#[inline(always)]
pub(crate) fn note_if_counted(freed: *mut c_void, allocated: *mut c_void, size: usize) {
    if COUNTERS.load(Ordering::Relaxed) > 0 && IS_IN_LIBRARY.get() {
        count(freed, allocated, size);
    }
}

#[cold]
fn count(freed: *mut c_void, allocated: *mut c_void, size: usize) {
    // The library also frees while a thread ends, when these are gone.
    let _ = ALLOCATIONS.try_with(|allocations| {
        // The table of sizes is on the heap too, so a change to it leads here again.
        if let Ok(Some(Allocations { sizes, usage })) = allocations.try_borrow_mut().as_deref_mut()
        {
            usage.current -= sizes.remove(&freed.addr()).unwrap_or(0);
            if !allocated.is_null() {
                sizes.insert(allocated.addr(), size as u64);
                usage.current += size as u64;
                usage.peak = usage.peak.max(usage.current);
                usage.largest = usage.largest.max(size as u64);
            }
        }
    });
}
