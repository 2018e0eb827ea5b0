//! Throwing in a thread that did not ask for it: an abort, of that thread or of its whole domain, or a stack overflow
//! in a child domain.
//!
//! Either waits while the thread may be updating state that the whole process shares.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::*;

use claret_abi::{Helper, ThreadContext};
use claret_types::known;
use claret_types::{ClauseKind, Type};

use crate::stack::{self, Activation};
use crate::{Domain, Fault, FieldAccess, Frame, Obj, Stage, Thread, Throws};

/// How far past its limit the stack may grow while shared state is being updated.
const STACK_ON_LOAN: usize = Thread::STACK_RESERVE / 4;

/// How many polls a thread's own abort waits for one that is not in code inlined from CoreLib.
const MOST_DELAYS: u32 = 1000;

/// Whether a class of CoreLib only works on the data that it is given.
fn has_no_state(class: Type) -> bool {
    let class = class.enclosing().unwrap_or(class);
    known::STATELESS_NAMESPACES.contains(&class.namespace())
        || class.namespace() == "System" && class.is_value_type()
        || class.is_any(known::STATELESS)
}

fn is_in_handler(frame: Frame) -> bool {
    let body = frame.method.assembly().metadata().method_body(frame.method.token());
    let clauses = body.ok().flatten().and_then(|body| body.clauses().ok()).unwrap_or_default();
    clauses.iter().any(|clause| {
        let start = if let ClauseKind::Filter(start) = clause.kind { start } else { clause.handler.start };
        (start..clause.handler.end).contains(&frame.il_offset)
    })
}

fn is_abort(exception: Obj) -> bool {
    exception.ty().is(&known::ThreadAbortException)
}

impl Thread {
    /// Has the thread with this number throw, again and again, until it ends or calls [`Thread::reset_abort`].
    /// `wake` is to end its wait.
    pub fn abort_thread(&self, id: u32, wake: impl Fn(&Thread)) {
        self.with_world_stopped(|threads| {
            for thread in threads.filter(|thread| thread.managed_id() == id) {
                thread.is_aborting.store(true, Relaxed);
                thread.is_asked_to_abort.store(true, Relaxed);
                wake(thread);
            }
        });
    }

    pub fn is_aborting(&self) -> bool {
        self.is_aborting.load(Relaxed)
    }

    pub fn reset_abort(&self) {
        self.is_aborting.store(false, Relaxed);
        self.abort_delays.set(0);
    }

    pub(crate) fn without_abort<R>(&self, work: impl FnOnce() -> R) -> R {
        let outer = self.defers_abort.replace(true);
        let result = work();
        self.defers_abort.set(outer);
        result
    }

    /// What to throw for an exception. CoreLib's handlers do not throw an abort again as they end, and some wrap it.
    pub(crate) fn unwrap_abort(&self, exception: Obj) -> Obj {
        if !self.is_aborting()
            || !exception
                .ty()
                .derives_from(known::Exception::_innerException.field().owner())
                .is_ok_and(|derives| derives)
        {
            return exception;
        }
        let is_from_corelib = self.frames(|frame| ControlFlow::Break(frame.method.assembly().is_corelib()));
        match known::Exception::_innerException.get(exception) {
            Some(inner) if is_abort(inner) && is_from_corelib == Some(true) => inner,
            _ => exception,
        }
    }

    /// Asks each thread that is running in a domain to abort, and lets `wake` end its wait.
    /// Returns whether any thread is still inside.
    pub fn abort_threads(&self, domain: &Domain, wake: impl Fn(&Thread)) -> bool {
        self.with_world_stopped(|threads| {
            let mut is_occupied = false;
            for thread in threads.filter(|thread| thread.is_inside(domain)) {
                is_occupied = true;
                if thread.domain().id == domain.id {
                    thread.is_asked_to_abort.store(true, Relaxed);
                    wake(thread);
                }
            }
            is_occupied
        })
    }

    /// Visits the frames since the thread last entered its domain, innermost first, and says whether each is inlined.
    fn frames_in_domain<B>(&self, mut visit: impl FnMut(Frame, bool) -> ControlFlow<B>) -> Option<B> {
        // A thread starts in the default domain without entering it.
        let entry = Some(self.residence().entry.get()).filter(|&entry| entry != 0).unwrap_or(usize::MAX);
        let outcome = self.walk().try_for_each(|activation| match activation {
            Activation::Managed { fp, .. } | Activation::Entry { fp, .. } if fp > entry => ControlFlow::Break(None),
            Activation::Managed { map, site, .. } => {
                let mut frames = map.frames_at(site).peekable();
                std::iter::from_fn(|| Some((frames.next()?, frames.peek().is_some())))
                    .try_for_each(|(frame, is_inlined)| visit(frame, is_inlined).map_break(Some))
            }
            Activation::Entry { .. } => ControlFlow::Continue(()),
        });
        outcome.break_value().flatten()
    }

    fn may_be_updating_shared_state(&self) -> bool {
        // Where threads are aborted, inlined code has no handlers, and so holds no lock. In the end that has to be enough.
        let minds_inlined = self.domain().stage() != Stage::Evicting && self.abort_delays.get() < MOST_DELAYS;
        let verdict = self.frames_in_domain(|frame, is_inlined| match frame.method.owner() {
            class if !class.is_process_wide() && !class.assembly().is_corelib() => ControlFlow::Break(false),
            class if has_no_state(class) || is_inlined && !minds_inlined => ControlFlow::Continue(()),
            _ => ControlFlow::Break(true),
        });
        verdict.unwrap_or(true)
    }

    fn has_frame(&self, is_wanted: impl Fn(Frame) -> bool) -> bool {
        let visit = |frame, _| if is_wanted(frame) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        self.frames_in_domain(visit).is_some()
    }

    /// Whether it is to be aborted now. The library expects a wait to throw, wherever that is.
    pub fn must_abort(&self, is_waiting: bool) -> bool {
        let stage = self.domain().stage();
        if (stage >= Stage::Aborting || self.is_aborting()) && !is_waiting && self.may_be_updating_shared_state() {
            if self.is_aborting() {
                self.abort_delays.update(|delays| delays.saturating_add(1));
            }
            return false;
        }
        let is_due = match stage {
            Stage::Evicting => true,
            Stage::Aborting => !self.has_frame(is_in_handler),
            // The domain goes on, so its types must not be left half initialized.
            _ if self.is_aborting() && !self.defers_abort.get() => {
                !self.has_frame(|frame| is_in_handler(frame) || frame.method.is_initializer())
            }
            _ => false,
        };
        // It runs at full speed until it is asked again. Only a domain's unloader does ask again.
        if !is_due && !self.is_aborting() {
            self.is_asked_to_abort.store(false, Relaxed);
            _ = self.context.stack_limit.compare_exchange(
                ThreadContext::ABORT_REQUESTED,
                self.stack.start,
                SeqCst,
                SeqCst,
            );
        }
        is_due
    }

    pub(crate) fn check_abort(&self) -> Throws<()> {
        if self.must_abort(false) { Err(Fault::Abort.into()) } else { Ok(()) }
    }

    /// Whether the thread, which is this far past the end of its stack, is to throw. The default domain cannot.
    fn must_overflow(&self, excess: usize) -> bool {
        if self.domain().is_default() {
            stack::overflow(self);
        }
        let is_due = excess > STACK_ON_LOAN || !self.may_be_updating_shared_state();
        if is_due {
            self.doom();
        }
        is_due
    }

    pub(crate) fn doom(&self) {
        self.residence().has_overflowed.set(true);
        self.domain().fault();
    }

    /// The helper that a compiled frame which has polled is to throw through, if any.
    pub(crate) fn interruption(&self, frame: usize) -> Option<Helper> {
        if frame < self.stack.start {
            return self.must_overflow(self.stack.start - frame).then_some(Helper::ThrowStackOverflow);
        }
        let is_plain = || matches!(self.walk().next(), Some(Activation::Managed { map, .. }) if map.clauses.is_empty());
        let is_asked = self.is_asked_to_abort.load(Relaxed);
        let is_over = || self.domain().stage() < Stage::Aborting && !self.is_aborting();
        (is_asked && (is_over() || is_plain()) && self.must_abort(false)).then_some(Helper::ThrowAbort)
    }

    /// Before a method is interpreted.
    #[inline]
    pub(crate) fn check_entry(&self) -> Throws<()> {
        let marker = 0u8;
        let here = &raw const marker as usize;
        if !self.domain().is_default()
            && (here < self.stack.start || self.is_side_stack_low())
            && self.must_overflow(self.stack.start.saturating_sub(here))
        {
            return Err(Fault::StackOverflow.into());
        }
        if self.is_asked_to_abort.load(Relaxed) { self.check_abort() } else { Ok(()) }
    }

    pub fn has_overflowed(&self) -> bool {
        self.residence().has_overflowed.get()
    }

    /// Whether its domain's own code may no longer catch anything.
    pub(crate) fn is_being_evicted(&self) -> bool {
        self.has_overflowed() || self.domain().stage() == Stage::Evicting
    }

    /// Whether exceptions here are the runtime's way of getting the thread out of its domain.
    pub fn is_leaving(&self) -> bool {
        self.has_overflowed() || self.domain().stage() >= Stage::Aborting
    }

    /// Whether an exception that nothing handles is to cost only this thread and its domain, and not the process.
    pub(crate) fn contains(&self, exception: Obj) -> bool {
        let is_capped = || crate::runtime().heap.account(self.domain().owner).is_some_and(|it| it.limit.is_some());
        let is_over_cap = exception.ty().is(&known::OutOfMemoryException) && is_capped();
        if is_over_cap {
            self.domain().fault();
        }
        is_over_cap || self.is_leaving() || self.is_aborting() && is_abort(exception)
    }
}
