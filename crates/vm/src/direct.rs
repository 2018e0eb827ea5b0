//! Calls from one interpreted method to another that pass neither a thunk nor the machine's registers.
//!
//! Stack walks, the collector and the unwinder find interpreted frames by what [`arch::call_managed`] and
//! [`arch::runtime_entry`] leave on the stack. A direct call lays out the few words of that which they read.

use std::sync::atomic::Ordering::Relaxed;

use claret_abi::PRESERVED_REGISTERS;

use crate::arch::{self, EntryFrame, Link};
use crate::entry::Cell;
use crate::{Caller, Origin, Outcome, Registers, Thread, Thrown, exception};

/// An interpreted method whose calls go to the interpreter at present.
#[derive(Clone, Copy)]
pub struct DirectCallee {
    cell: &'static Cell,
    routine: usize,
}

impl DirectCallee {
    /// # Safety
    /// `address` must be one that managed code may call.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<DirectCallee> {
        // SAFETY: code can be read, and a thunk's cell lasts as long as it does.
        let cell = unsafe { &*(arch::cell_of_thunk(address)? as *const Cell) };
        Some(DirectCallee { cell, routine: cell.routine()? })
    }

    /// What [`crate::Interpreted::routine`] gave.
    #[inline(always)]
    pub fn routine(self) -> usize {
        self.routine
    }
}

/// From the lowest address up.
#[repr(C)]
struct Passage {
    /// It keeps a collectible method alive.
    cell: &'static Cell,
    /// Where the registers of a compiled caller would be.
    preserved: std::mem::MaybeUninit<[usize; PRESERVED_REGISTERS.len()]>,
    link: Link,
    record: *const EntryFrame,
}

const _: () = assert!(std::mem::offset_of!(Passage, link) == arch::KEPT_AT_ENTRY);

impl Thread {
    /// Room for the callee's frame on the side stack, not yet cleared. `None` if the call must take the general way,
    /// which polls, looks for an abort, and has the method compiled if the stack is deep.
    #[inline(always)]
    pub fn push_for_direct_call(&self, size: usize) -> Option<usize> {
        let marker = 0u8;
        let here = &raw const marker as usize;
        let is_quiet = here > self.context.stack_limit.load(Relaxed) && !self.is_asked_to_abort.load(Relaxed);
        if is_quiet && here > self.stack.end - self.shallow_size() { self.push_while_shallow(size) } else { None }
    }

    /// Runs the callee's frame with `run`, which must not make a tail call. False if an exception came out, which is then
    /// in the thread's context.
    ///
    /// # Safety
    /// `caller` must be the innermost frame, and an interpreted one. `run` must keep its references on the side stack, and
    /// make its calls from a function of Rust's that is not inlined here.
    #[inline(always)]
    pub unsafe fn call_directly(&self, callee: DirectCallee, caller: Caller, run: impl FnOnce() -> Outcome) -> bool {
        let record = EntryFrame { previous_exit: self.context.exit_frame.get(), caller, fp: 0.into() };
        let link = Link { fp: 0, pc: arch::entry_return_address() };
        let mut passage =
            Passage { cell: callee.cell, preserved: std::mem::MaybeUninit::uninit(), link, record: &raw const record };
        let start = (&raw mut passage).expose_provenance();
        passage.link.fp = start + std::mem::offset_of!(Passage, record) + EntryFrame::OFFSET;
        self.context.exit_frame.set(start + std::mem::offset_of!(Passage, link));
        let outcome = run();
        let has_returned = matches!(outcome, Outcome::Return);
        if !has_returned {
            self.unwind_to_caller(outcome);
        }
        self.context.exit_frame.set(record.previous_exit);
        std::hint::black_box((&passage, &record));
        has_returned
    }

    /// The unwinder stops at every interpreted frame, so it is bound to choose the caller, which needs no jump.
    #[cold]
    #[inline(never)]
    fn unwind_to_caller(&self, outcome: Outcome) {
        let registers = &mut Registers::default();
        match outcome {
            Outcome::Throw(Thrown(exception)) => exception::throw(self, exception, Origin::Runtime, registers),
            _ => exception::pass_on(self, registers),
        };
    }
}
