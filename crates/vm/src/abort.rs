//! Throwing in a thread of a child domain that did not ask for it: an abort, or a stack overflow.
//!
//! Either waits while the thread may be updating state that the whole process shares.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::*;

use claret_abi::{Helper, ThreadContext};
use claret_types::{ClauseKind, Type};

use crate::stack::{self, Activation};
use crate::{Domain, Fault, Frame, Obj, Stage, Thread, Throws};

/// How far past its limit the stack may grow while shared state is being updated.
const STACK_ON_LOAN: usize = Thread::STACK_RESERVE / 4;

/// Whether a class of CoreLib only works on the data that it is given.
fn has_no_state(class: Type) -> bool {
    let class = class.enclosing().unwrap_or(class);
    match class.namespace() {
        "System.Collections" | "System.Collections.Generic" | "System.Numerics" | "System.Runtime.Intrinsics" => true,
        "System.Threading" => matches!(class.name(), "Interlocked" | "Volatile" | "SpinWait" | "CancellationToken"),
        "System.Runtime.CompilerServices" => class.name() == "Unsafe",
        "System" => {
            class.is_value_type()
                || matches!(class.name(), "Array" | "Math" | "MemoryExtensions" | "SpanHelpers" | "String")
        }
        _ => false,
    }
}

fn is_in_handler(frame: Frame) -> bool {
    let body = frame.method.assembly().metadata().method_body(frame.method.token());
    let clauses = body.ok().flatten().and_then(|body| body.clauses().ok()).unwrap_or_default();
    clauses.iter().any(|clause| {
        let start = if let ClauseKind::Filter(start) = clause.kind { start } else { clause.handler.start };
        (start..clause.handler.end).contains(&frame.il_offset)
    })
}

impl Thread {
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
        let entry = self.residence().entry.get();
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
        // Inlined code has no handlers, and so holds no lock. In the end that has to be enough.
        let minds_inlined = self.domain().stage() != Stage::Evicting;
        let verdict = self.frames_in_domain(|frame, is_inlined| match frame.method.owner() {
            class if !class.is_process_wide() && !class.assembly().is_corelib() => ControlFlow::Break(false),
            class if has_no_state(class) || is_inlined && !minds_inlined => ControlFlow::Continue(()),
            _ => ControlFlow::Break(true),
        });
        verdict.unwrap_or(true)
    }

    /// Whether it is to be aborted now. The library expects a wait to throw, wherever that is.
    pub fn must_abort(&self, is_waiting: bool) -> bool {
        let in_handler =
            |frame, _| if is_in_handler(frame) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let stage = self.domain().stage();
        if stage >= Stage::Aborting && !is_waiting && self.may_be_updating_shared_state() {
            return false;
        }
        let is_due =
            stage == Stage::Evicting || stage == Stage::Aborting && self.frames_in_domain(in_handler).is_none();
        if !is_due {
            // It runs at full speed until it is asked again.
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
        let is_over = || self.domain().stage() < Stage::Aborting;
        (is_asked && (is_over() || is_plain()) && self.must_abort(false)).then_some(Helper::ThrowAbort)
    }

    /// Before a method is interpreted in a child domain.
    #[inline]
    pub(crate) fn check_entry(&self) -> Throws<()> {
        let marker = 0u8;
        let here = &raw const marker as usize;
        if self.domain().is_default() || here >= self.context.stack_limit.load(Relaxed) && !self.is_side_stack_low() {
            return Ok(());
        }
        if (here < self.stack.start || self.is_side_stack_low())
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
        let is_over_cap = exception.ty().is_core("System", "OutOfMemoryException") && is_capped();
        if is_over_cap {
            self.domain().fault();
        }
        is_over_cap || self.is_leaving()
    }
}
