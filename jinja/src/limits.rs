//! What one render may use. Values never leave their thread, so neither do the counts.

use std::any::Any;
use std::cell::{Cell, RefCell};

use crate::error::{Result, fail};

const MAX_STEPS: usize = 50_000_000;
const MAX_HELD_BYTES: usize = 1 << 30;
/// For one text or list.
const MAX_BYTES: usize = 128 << 20;
/// For macros, imports and includes within each other.
pub const MAX_CALL_DEPTH: usize = 200;
/// For tags and expressions within each other.
pub const MAX_SYNTAX_DEPTH: usize = 200;
/// For the tags and expressions that run within each other, through all calls. It is what bounds the stack.
pub const MAX_RUN_DEPTH: usize = 5_000;
pub const MAX_RANGE: usize = 100_000;

const MAX_DROP_DEPTH: usize = 100;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static IS_STOPPED: RefCell<Box<dyn Fn() -> bool>> = RefCell::new(Box::new(|| false));
    static HELD: Cell<usize> = const { Cell::new(0) };
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static TO_DROP: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Has every render on this thread ask now and then whether it is to give up.
pub fn stop_when(is_stopped: impl Fn() -> bool + 'static) {
    IS_STOPPED.set(Box::new(is_stopped));
}

/// Starts the count of steps anew.
pub fn reset() {
    STEPS.set(0);
}

pub fn spend(steps: usize) -> Result<()> {
    let spent = STEPS.get().saturating_add(steps);
    if STEPS.replace(spent) >> 16 != spent >> 16 && IS_STOPPED.with_borrow(|is_stopped| is_stopped()) {
        fail!("the job was told to end");
    }
    if spent > MAX_STEPS {
        fail!("the template takes more than {MAX_STEPS} steps");
    }
    if HELD.get() > MAX_HELD_BYTES {
        fail!("the template holds more than {} MiB", MAX_HELD_BYTES >> 20);
    }
    Ok(())
}

/// Asked before a text or list of this size is made.
pub fn fits(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        fail!("a value would be larger than {} MiB", MAX_BYTES >> 20);
    }
    Ok(())
}

/// One more level into a value.
pub fn deeper(depth: usize) -> Result<usize> {
    if depth >= sylvite_common::value::MAX_DEPTH {
        fail!("a value holds itself, or is nested more than {} deep", sylvite_common::value::MAX_DEPTH);
    }
    spend(1).map(|()| depth + 1)
}

pub fn hold(bytes: usize) {
    HELD.set(HELD.get().saturating_add(bytes));
}

pub fn release(bytes: usize) {
    HELD.set(HELD.get().saturating_sub(bytes));
}

/// Bytes that count as held until it is dropped.
#[derive(Default)]
pub struct Weight(Cell<usize>);

impl Weight {
    pub fn new(bytes: usize) -> Self {
        hold(bytes);
        Self(Cell::new(bytes))
    }

    pub fn raise_to(&self, bytes: usize) {
        hold(bytes.saturating_sub(self.0.get()));
        self.0.set(self.0.get().max(bytes));
    }
}

impl Drop for Weight {
    fn drop(&mut self) {
        release(self.0.get());
    }
}

/// Drops the contents of a container without deep recursion, since a loop can nest values without end.
pub fn drop_flat<T: 'static>(contents: T) {
    let depth = DROP_DEPTH.get();
    if depth >= MAX_DROP_DEPTH {
        _ = TO_DROP.try_with(|later| later.borrow_mut().push(Box::new(contents)));
        return;
    }
    DROP_DEPTH.set(depth + 1);
    drop(contents);
    while depth == 0
        && let Ok(Some(next)) = TO_DROP.try_with(|later| later.borrow_mut().pop())
    {
        drop(next);
    }
    DROP_DEPTH.set(depth);
}
