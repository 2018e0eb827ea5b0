//! arm64.

use std::ops::Range;

use super::{Interrupted, is_long_wait};

impl Interrupted<'_> {
    pub fn pc(&self) -> usize {
        self.0.uc_mcontext.pc as usize
    }

    pub fn fp(&self) -> usize {
        self.0.uc_mcontext.regs[29] as usize
    }

    pub fn sp(&self) -> usize {
        self.0.uc_mcontext.sp as usize
    }

    /// Where a leaf function would return to, if a register has that.
    pub fn link_register(&self) -> Option<usize> {
        Some(self.0.uc_mcontext.regs[30] as usize)
    }

    /// Whether it was blocked in a system call, other than for one of the C library's own locks.
    pub fn is_waiting(&self) -> bool {
        const SVC: u32 = 0xD400_0001;
        // SAFETY: code can be read, and the one before is read only within the same page.
        let is_call = |address: usize| unsafe { (address as *const u32).read() } == SVC;
        // The kernel steps back to repeat the call, or fails it.
        let (registers, pc) = (&self.0.uc_mcontext.regs, self.pc());
        if is_call(pc) {
            return is_long_wait(registers[8] as i64, registers[1], registers[2]);
        }
        !pc.is_multiple_of(4096) && is_call(pc - 4) && registers[0] as i64 == -i64::from(libc::EINTR)
    }

    /// Makes it look as if the faulting instruction had called `target`.
    ///
    /// # Safety
    /// The thread must have been in managed code, which has saved its own return address wherever it may fault.
    pub unsafe fn call(&mut self, target: usize) {
        self.0.uc_mcontext.regs[30] = self.0.uc_mcontext.pc + 1;
        self.0.uc_mcontext.pc = target as u64;
    }
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly)) };
}

/// Takes what has been written at these addresses through to every core's cache of instructions.
pub(crate) fn flush_instructions(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: it changes no memory. The compiler's library has it, and knows the sizes of the caches' lines.
    unsafe { __clear_cache(code.start, code.end) };
}
