//! Clearing a compiled frame whose work a continuation has taken over.
//!
//! The frame stays on the stack only to return, for as long as the continuation runs. Whatever it had spilled, or held
//! in a preserved register, would keep dead objects alive for all that time.

use crate::stack::link_at;
use crate::{Thread, arch, compiled_code};

impl Thread {
    /// The caller must have been entered from an exit, as its continuation.
    pub fn clear_exited_frame(&self) {
        let entry = self.context.exit_frame.get();
        let link = link_at(entry).expect("the call came through `runtime_entry`");
        let leftovers = compiled_code(link.pc - 1).expect("exits are in compiled code").map.leftovers;
        // SAFETY: after an exit's call, code uses only the results and the registers that its prologue saved.
        unsafe {
            let spills = link.fp - leftovers.spills_below_fp as usize;
            (spills as *mut u8).write_bytes(0, leftovers.spills_size as usize);
            arch::clear_kept_registers(entry, leftovers.registers);
        }
    }
}
