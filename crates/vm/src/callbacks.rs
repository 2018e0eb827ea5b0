//! The calls from C that a thread is inside. C may leave one by `longjmp`, as an embedded Lua does to raise an error.
//!
//! Nothing says when that happens. The thread finds out when it next comes from C, by a return or by another
//! callback, and then puts its state back as the abandoned callback found it. Until then that state points into
//! frames that have gone, so what is needed of it is kept here, off the stack.

use std::cell::RefCell;

use claret_sys::fences;

use crate::Thread;
use crate::domain::Whereabouts;

/// Lies in a callback's frame. After a `longjmp`, C overwrites it on its way to any deeper callback.
type Witness = [u64; 8];

const WITNESS: Witness = [0xCA11_BAC4_0FC1_A2E7; 8];

/// The thread as a callback found it.
struct Callback {
    frame: usize,
    witness: *const Witness,
    exit_frame: usize,
    last_entry: usize,
    side_stack_top: usize,
    whereabouts: Option<Box<Whereabouts>>,
}

#[derive(Default)]
pub(crate) struct Callbacks {
    active: RefCell<Vec<Callback>>,
}

/// A return to a frame above the innermost callback's shows that it was left by `longjmp`. Where the collector cannot
/// fence other threads, no return is quick, since each needs a fence.
#[inline]
pub(crate) fn quick_return_limit(innermost_callback: usize) -> usize {
    if fences::fences_others() { innermost_callback } else { 0 }
}

impl Callback {
    /// Whether its frame is still there, for a thread that has come from C at `frame`.
    fn encloses(&self, frame: usize) -> bool {
        // SAFETY: it is above the running frame, and so in use by someone.
        self.frame > frame && unsafe { self.witness.read_volatile() } == WITNESS
    }
}

impl Thread {
    /// Runs `work` for a call from C that arrived at `frame`.
    #[inline]
    pub(crate) fn as_callback<R>(&self, frame: usize, work: impl FnOnce() -> R) -> R {
        if !self.callbacks.active.borrow().is_empty() {
            self.drop_abandoned_callbacks(frame);
        }
        let witness = WITNESS;
        self.callbacks.active.borrow_mut().push(Callback {
            frame,
            witness: std::hint::black_box(&raw const witness),
            exit_frame: self.context.exit_frame.get(),
            last_entry: self.last_entry.replace(0),
            side_stack_top: self.context.side_stack_top.get(),
            whereabouts: self.whereabouts(),
        });
        self.context.quick_return_limit.set(quick_return_limit(frame));
        let result = work();
        let own = self.pop_callback().expect("it was pushed above");
        self.last_entry.set(own.last_entry);
        result
    }

    #[inline]
    fn pop_callback(&self) -> Option<Callback> {
        let mut active = self.callbacks.active.borrow_mut();
        let popped = active.pop();
        let innermost = active.last().map_or(usize::MAX, |callback| callback.frame);
        self.context.quick_return_limit.set(quick_return_limit(innermost));
        popped
    }

    /// A C function has returned to `frame`.
    #[inline]
    pub(crate) fn returned_from_native(&self, frame: usize) {
        if self.callbacks.active.borrow().last().is_some_and(|innermost| innermost.frame < frame) {
            self.drop_abandoned_callbacks(frame);
        }
    }

    #[inline(never)]
    fn drop_abandoned_callbacks(&self, frame: usize) {
        while self.callbacks.active.borrow().last().is_some_and(|callback| !callback.encloses(frame)) {
            let abandoned = self.pop_callback().expect("there is a last one");
            self.context.exit_frame.set(abandoned.exit_frame);
            self.last_entry.set(abandoned.last_entry);
            self.context.side_stack_top.set(abandoned.side_stack_top);
            if let Some(whereabouts) = abandoned.whereabouts {
                self.go_back_to(&whereabouts);
            }
        }
    }

    /// The lists of its calls from Rust that are sure to be on the stack still, innermost first. Each callback starts
    /// a new list, and only a thread that is running knows that its callback has not been abandoned.
    pub(crate) fn live_entry_lists(&self) -> [usize; 2] {
        let is_running = Thread::try_with_current(|current| std::ptr::eq(current, self)) == Some(true);
        match self.callbacks.active.borrow().first() {
            None => [self.last_entry.get(), 0],
            Some(outermost) if is_running => [self.last_entry.get(), outermost.last_entry],
            Some(outermost) => [outermost.last_entry, 0],
        }
    }
}
