//! x86-64.

use std::ops::Range;

use super::{Interrupted, is_long_wait};

impl Interrupted<'_> {
    pub fn pc(&self) -> usize {
        self.0.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
    }

    pub fn fp(&self) -> usize {
        self.0.uc_mcontext.gregs[libc::REG_RBP as usize] as usize
    }

    pub fn sp(&self) -> usize {
        self.0.uc_mcontext.gregs[libc::REG_RSP as usize] as usize
    }

    /// Where a leaf function would return to, if a register has that.
    pub fn link_register(&self) -> Option<usize> {
        None
    }

    /// Whether it was blocked in a system call, other than for one of the C library's own locks.
    pub fn is_waiting(&self) -> bool {
        use libc::*;
        let [rax, rcx, rdx, rsi] =
            [REG_RAX, REG_RCX, REG_RDX, REG_RSI].map(|index| self.0.uc_mcontext.gregs[index as usize]);
        // `syscall` leaves the next instruction's address in rcx. The kernel fails the call, or steps back to repeat
        // it.
        match rcx.wrapping_sub(self.pc() as i64) {
            0 => rax == -i64::from(EINTR),
            2 => is_long_wait(rax, rsi as u64, rdx as u64),
            _ => false,
        }
    }

    /// Makes it look as if the faulting instruction had called `target`.
    ///
    /// # Safety
    /// The thread must have been in managed code, which keeps nothing below its stack pointer.
    pub unsafe fn call(&mut self, target: usize) {
        let return_address = self.pc() + 1;
        let registers = &mut self.0.uc_mcontext.gregs;
        registers[libc::REG_RSP as usize] -= 8;
        // SAFETY: the word below the stack pointer is free.
        unsafe { (registers[libc::REG_RSP as usize] as *mut usize).write(return_address) };
        registers[libc::REG_RIP as usize] = target as i64;
    }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe { std::arch::x86_64::_mm_prefetch(address as *const i8, std::arch::x86_64::_MM_HINT_T0) };
}

/// The processor fetches what has been written without being told.
pub(crate) fn flush_instructions(_code: Range<usize>) {}
