//! The calls from C that a thread is inside. C may leave one by `longjmp`, as an embedded Lua does to raise an error.
//!
//! Nothing says when that happens. The thread finds out when it next comes from C, by a return or by another
//! callback, and then puts its state back as the abandoned callback found it. Until then that state points into
//! frames that have gone, so what is needed of it is kept here, off the stack.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ptr;

use claret_sys::fences;

use crate::arch::EntryFrame;
use crate::domain::Whereabouts;
use crate::{Caller, Thread};

/// Lies in a callback's frame. After a `longjmp`, C overwrites it on its way to any deeper callback.
pub(crate) type Witness = [u64; 8];

pub(crate) const WITNESS_WORD: u64 = 0xCA11_BAC4_0FC1_A2E7;

/// The thread as a callback found it. There is one for each depth that the thread has reached, and it never moves.
/// [`crate::arch::foreign_entry`] fills it as [`Thread::as_callback`] does.
pub(crate) struct Callback {
    pub frame: Cell<usize>,
    pub witness: Cell<*const Witness>,
    pub exit_frame: Cell<usize>,
    pub side_stack_top: Cell<usize>,
    whereabouts: Cell<Option<Box<Whereabouts>>>,
    pub outer: *const Callback,
    /// Null until the thread has been deeper.
    pub inner: Cell<*const Callback>,
    /// These two are the routine's, in place of what Rust would keep in its frames.
    pub stopped_sp: Cell<usize>,
    pub record: UnsafeCell<EntryFrame>,
}

pub(crate) struct Callbacks {
    pub innermost: Cell<*const Callback>,
    /// By depth. The first stands for no callback, and has a frame above all others.
    #[expect(clippy::vec_box, reason = "they point at each other")]
    all: RefCell<Vec<Box<Callback>>>,
}

impl Default for Callbacks {
    fn default() -> Callbacks {
        let none = Callback::inside(ptr::null());
        Callbacks { innermost: Cell::new(&raw const *none), all: RefCell::new(vec![none]) }
    }
}

impl Callbacks {
    #[inline]
    fn innermost(&self) -> &Callback {
        // SAFETY: it is one of `all`, which are never removed.
        unsafe { &*self.innermost.get() }
    }

    /// The first of those that are active.
    fn outermost(&self) -> Option<&Callback> {
        // SAFETY: as above.
        (!self.innermost().outer.is_null()).then(|| unsafe { &*self.all.borrow()[0].inner.get() })
    }

    #[inline]
    fn push(&self) -> &Callback {
        let outer = self.innermost();
        if outer.inner.get().is_null() {
            let mut all = self.all.borrow_mut();
            all.push(Callback::inside(outer));
            outer.inner.set(&raw const *all[all.len() - 1]);
        }
        self.innermost.set(outer.inner.get());
        self.innermost()
    }
}

/// A return to a frame above the innermost callback's shows that it was left by `longjmp`. Where the collector cannot
/// fence other threads, no return is quick, since each needs a fence.
#[inline]
pub(crate) fn quick_return_limit(innermost_callback: usize) -> usize {
    if fences::fences_others() { innermost_callback } else { 0 }
}

impl Callback {
    #[cold]
    fn inside(outer: *const Callback) -> Box<Callback> {
        let (exit_frame, side_stack_top, stopped_sp) = Default::default();
        Box::new(Callback {
            frame: usize::MAX.into(),
            witness: ptr::null::<Witness>().into(),
            exit_frame,
            side_stack_top,
            whereabouts: None.into(),
            outer,
            inner: ptr::null::<Callback>().into(),
            stopped_sp,
            record: EntryFrame { previous_exit: 0, caller: Caller::Root, fp: 0.into() }.into(),
        })
    }

    /// Whether its frame has gone, for a thread that has come from C at `frame`.
    #[inline]
    fn is_abandoned(&self, frame: usize) -> bool {
        // SAFETY: it is read only if it is above the running frame, and so in use by someone.
        let is_witnessed = || unsafe { self.witness.get().read_volatile() }.iter().all(|&word| word == WITNESS_WORD);
        !self.outer.is_null() && (self.witness.get() as usize <= frame || !is_witnessed())
    }
}

impl Thread {
    /// Runs `work` for a call from C that arrived at `frame`.
    #[inline]
    pub(crate) fn as_callback<R>(&self, frame: usize, work: impl FnOnce() -> R) -> R {
        if self.callbacks.innermost().is_abandoned(frame) {
            self.drop_abandoned_callbacks(frame);
        }
        let (witness, own) = ([WITNESS_WORD; _], self.callbacks.push());
        own.frame.set(frame);
        own.witness.set(std::hint::black_box(&raw const witness));
        own.exit_frame.set(self.context.exit_frame.get());
        own.side_stack_top.set(self.context.side_stack_top.get());
        own.whereabouts.set(self.whereabouts());
        self.context.quick_return_limit.set(quick_return_limit(frame));
        let result = work();
        self.pop_callback();
        result
    }

    /// Gives the domains that the callback found the thread in.
    #[inline]
    fn pop_callback(&self) -> Option<Box<Whereabouts>> {
        let own = self.callbacks.innermost();
        self.context.exit_frame.set(own.exit_frame.get());
        self.callbacks.innermost.set(own.outer);
        self.context.quick_return_limit.set(quick_return_limit(self.callbacks.innermost().frame.get()));
        own.whereabouts.take()
    }

    /// A C function has returned to `frame`.
    #[inline]
    pub(crate) fn returned_from_native(&self, frame: usize) {
        if self.callbacks.innermost().frame.get() < frame {
            self.drop_abandoned_callbacks(frame);
        }
    }

    #[inline(never)]
    fn drop_abandoned_callbacks(&self, frame: usize) {
        while self.callbacks.innermost().is_abandoned(frame) {
            self.context.side_stack_top.set(self.callbacks.innermost().side_stack_top.get());
            if let Some(whereabouts) = self.pop_callback() {
                self.go_back_to(&whereabouts);
            }
        }
    }

    /// The innermost exit frame from which its stack is sure to be whole, while it is stopped. C may leave a callback
    /// at any time, so that is the last only if the thread is known to have come from managed code since it was in C.
    pub(crate) fn lasting_exit_frame(&self) -> usize {
        let is_running = Thread::try_with_current(|current| std::ptr::eq(current, self)) == Some(true);
        let is_whole = is_running || self.is_bare.get() || self.is_at_poll.get() || self.polling.get().is_some();
        match self.callbacks.outermost() {
            Some(outermost) if !is_whole => outermost.exit_frame.get(),
            _ => self.context.exit_frame.get(),
        }
    }
}
