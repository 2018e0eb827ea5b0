//! The per-thread data that compiled code reaches through a reserved register.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// Zeroed memory that one thread allocates from. The next object's header goes at `cursor`.
#[repr(C)]
#[derive(Debug, Default)]
pub struct AllocationBuffer {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
}

/// What the write barrier needs. The card of `slot` is the byte at `cards + (slot >> CARD_SHIFT)`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Barrier {
    pub cards: usize,
    pub heap_start: usize,
    pub heap_size: usize,
}

#[repr(C)]
#[derive(Debug, Default)]
pub struct ThreadContext {
    pub buffer: AllocationBuffer,
    /// Prologues and loops call [`crate::Helper::Poll`] when the stack pointer is below this.
    pub stack_limit: AtomicUsize,
    pub barrier: Barrier,
    /// The frame pointer of the stub through which managed code last left for the runtime or native code.
    pub exit_frame: Cell<usize>,
    /// An array of addresses, indexed by a type's thread-static index; 0 where none is allocated yet.
    pub thread_statics: Cell<usize>,
    pub thread_statics_len: Cell<usize>,
    /// `localloc` blocks of variable size come from a side stack. A method restores this as it returns.
    pub side_stack_top: Cell<usize>,
    /// The exception that the unwinder hands to a landing pad.
    pub exception: Cell<usize>,
    /// Beside it: the number of the clause that catches it in that frame, or else a token for
    /// [`crate::Helper::Resume`], which is larger than any clause number.
    pub unwind_token: Cell<usize>,
    pub managed_id: Cell<u32>,
    /// The runtime counts each exception that is thrown, and managed code counts it off as it leaves the handler.
    pub exceptions_in_flight: Cell<i32>,
    /// [`Self::RUNNING`] or [`Self::STOPPED`].
    pub state: AtomicU32,
    /// While it is stopped, all of its references are on the stack above this.
    pub stopped_sp: AtomicUsize,
    /// A return from C to a frame above this needs [`crate::Helper::LeaveNative`]'s routine.
    pub quick_return_limit: Cell<usize>,
    /// Debuggable code calls [`crate::Helper::SequencePoint`] at each, if its frame's home area is at or above this.
    pub step_limit: AtomicUsize,
}

impl ThreadContext {
    /// The thread may touch the heap, and a collection must wait for it.
    pub const RUNNING: u32 = 0;
    pub const STOPPED: u32 = 1;

    /// As a stack limit, it asks the thread to stop.
    pub const STOP_REQUESTED: usize = usize::MAX;
    /// As a stack limit, it asks the thread whether it can be aborted where it is.
    pub const ABORT_REQUESTED: usize = usize::MAX - 1;

    /// As a step limit.
    pub const NOT_STEPPING: usize = usize::MAX;

    pub const STEP_LIMIT: u32 = offset_of!(Self, step_limit) as u32;
    pub const CURSOR: u32 = offset_of!(Self, buffer.cursor) as u32;
    pub const LIMIT: u32 = offset_of!(Self, buffer.limit) as u32;
    pub const STACK_LIMIT: u32 = offset_of!(Self, stack_limit) as u32;
    pub const CARDS: u32 = offset_of!(Self, barrier.cards) as u32;
    pub const HEAP_START: u32 = offset_of!(Self, barrier.heap_start) as u32;
    pub const HEAP_SIZE: u32 = offset_of!(Self, barrier.heap_size) as u32;
    pub const EXIT_FRAME: u32 = offset_of!(Self, exit_frame) as u32;
    pub const THREAD_STATICS: u32 = offset_of!(Self, thread_statics) as u32;
    pub const THREAD_STATICS_LEN: u32 = offset_of!(Self, thread_statics_len) as u32;
    pub const SIDE_STACK_TOP: u32 = offset_of!(Self, side_stack_top) as u32;
    pub const EXCEPTION: u32 = offset_of!(Self, exception) as u32;
    pub const UNWIND_TOKEN: u32 = offset_of!(Self, unwind_token) as u32;
    pub const EXCEPTIONS_IN_FLIGHT: u32 = offset_of!(Self, exceptions_in_flight) as u32;
    pub const STATE: u32 = offset_of!(Self, state) as u32;
    pub const STOPPED_SP: u32 = offset_of!(Self, stopped_sp) as u32;
    pub const QUICK_RETURN_LIMIT: u32 = offset_of!(Self, quick_return_limit) as u32;
    pub const MANAGED_ID: u32 = offset_of!(Self, managed_id) as u32;
}
