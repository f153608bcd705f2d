//! Counts what a thread allocates, in every test binary that has this crate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// A parser is given no more than this, so that a fault ends its test and not the machine.
const MOST: usize = 2 << 30;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

#[derive(Clone, Copy, Default)]
struct Count {
    held: usize,
    peak: usize,
}

thread_local! {
    static COUNT: Cell<Option<Count>> = const { Cell::new(None) };
}

/// What `work` gives, and the most bytes that it held at once.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, usize) {
    COUNT.set(Some(Count::default()));
    let result = work();
    (result, COUNT.take().unwrap_or_default().peak)
}

/// Notes that a block changes its size, and says whether it may.
fn resize(old: usize, new: usize) -> bool {
    let Some(count) = COUNT.get() else { return true };
    let held = count.held.saturating_sub(old).saturating_add(new);
    COUNT.set(Some(Count { held, peak: count.peak.max(held) }));
    held <= MOST
}

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator as it came, or fails with a null pointer, as any allocation may.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this function's contract, which is that of `System`'s.
        if resize(0, layout.size()) { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        if resize(0, layout.size()) { unsafe { System.alloc_zeroed(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`, and the block came from `System`.
        if resize(layout.size(), size) { unsafe { System.realloc(block, layout, size) } } else { std::ptr::null_mut() }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        resize(layout.size(), 0);
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
