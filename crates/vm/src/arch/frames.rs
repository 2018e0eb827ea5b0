//! What the hand-written routines keep in their frames, for stack walks and the collector.

use claret_abi::PRESERVED_REGISTERS;

use crate::Caller;

/// What [`super::runtime_entry`] and [`super::integer_entry`] keep just below the frame pointer for the collector: the caller's
/// preserved registers, and the cell, which keeps a collectible method alive.
pub const KEPT_AT_ENTRY: usize = 8 * (PRESERVED_REGISTERS.len() + 1);

/// What [`super::call_managed`] keeps below its frame pointer and saved registers, for stack walks.
#[repr(C)]
pub struct EntryFrame {
    pub previous_exit: usize,
    pub caller: Caller,
    /// The frame pointer of [`super::call_managed`], which sets it.
    pub fp: std::cell::Cell<usize>,
}

impl EntryFrame {
    /// From the frame pointer of [`super::call_managed`] down to the address of its record.
    pub const OFFSET: usize = super::target::RECORD_OFFSET;

    /// # Safety
    /// `fp` must be a frame of [`super::call_managed`] that outlasts the result.
    pub unsafe fn of<'a>(fp: usize) -> &'a EntryFrame {
        // SAFETY: the caller's promise.
        unsafe { &**((fp - EntryFrame::OFFSET) as *const *const EntryFrame) }
    }
}

// Labels inside `call_managed`. They are defined once because a naked function is never duplicated.
unsafe extern "C" {
    safe static claret_call_returns: u8;
    safe static claret_call_lands: u8;
}

/// The return address that marks a frame of [`super::call_managed`].
#[inline]
pub fn entry_return_address() -> usize {
    &raw const claret_call_returns as usize
}

/// Where an exception resumes such a frame.
pub fn entry_landing() -> usize {
    &raw const claret_call_lands as usize
}

/// Where the frame of [`super::poll`] has the register with this number.
pub fn saved_at_poll(frame: usize, number: u8) -> usize {
    frame - 8 * (usize::from(number) + 1)
}
