//! What the processor's faults become: an exception, or a report of the managed stack as the process ends.

use std::io::Write;

use claret_abi::Helper;
use claret_abi::object::NULL_GUARD_SIZE;
use claret_sys::processor::Interrupted;
use claret_sys::signals::{self, FaultHandlers};

use crate::arch::{self, Link};
use crate::{Thread, compiled_code, helper_entry, runtime, stack};

pub(crate) fn install() {
    signals::handle_faults(FaultHandlers { fault: on_fault, crash: on_crash });
}

/// Turns a null dereference in compiled code into a throw, and reports its other faults.
fn on_fault(address: usize, interrupted: &mut Interrupted) -> bool {
    let handled = Thread::try_with_current(|cx| {
        let near_stack_end = cx.stack.start.wrapping_sub(address) < Thread::STACK_RESERVE + (1 << 20);
        if !runtime().code.memory.code.contains(&interrupted.pc()) {
            if near_stack_end {
                stack::fail("Stack overflow.");
            }
            return false;
        }
        // An access at a small offset from a bad pointer lands a little beyond the guard.
        if (address as u64) < 16 * NULL_GUARD_SIZE {
            // SAFETY: the fault is in managed code.
            unsafe { interrupted.call(helper_entry(Helper::ThrowNullReference)) };
            return true;
        }
        let link = Link { fp: interrupted.fp(), pc: interrupted.pc() + 1 };
        cx.context.exit_frame.set(&raw const link as usize);
        if near_stack_end {
            stack::overflow(cx);
        }
        cx.access_violation()
    });
    handled == Some(true)
}

/// In native code, the interpreter or a helper; or by another signal than that for a bad access.
fn on_crash(signal: &str, interrupted: &Interrupted) {
    Thread::try_with_current(|cx| {
        let word = |address: usize| {
            // SAFETY: it is in the part of this thread's stack that is in use.
            (interrupted.sp()..cx.stack.end)
                .contains(&address)
                .then(|| unsafe { (address as *const usize).read_unaligned() })
        };
        // Compiled code calls leaves such as `memmove` without recording its frame.
        let mut callers = [Some(interrupted.pc() + 1), interrupted.link_register().or_else(|| word(interrupted.sp()))]
            .into_iter()
            .flatten();
        let link =
            callers.find(|&pc| compiled_code(pc.wrapping_sub(1)).is_some()).map(|pc| Link { fp: interrupted.fp(), pc });
        let exit = cx.context.exit_frame.get();
        let mut methods = Vec::new();
        match (&link, word(exit)) {
            (Some(link), _) => cx.context.exit_frame.set(link as *const Link as usize),
            (None, Some(_)) => methods.extend(word(exit - arch::KEPT_AT_ENTRY).and_then(crate::entry::method_of_cell)),
            (None, None) => return,
        }
        methods.extend(cx.methods());
        if methods.is_empty() {
            return;
        }
        let is_in_native =
            cx.context.state.load(std::sync::atomic::Ordering::Relaxed) != claret_abi::ThreadContext::RUNNING;
        if signal == signals::BAD_ACCESS && !is_in_native {
            stack::fail(&format!("{}\n{}", stack::ACCESS_VIOLATION, stack::describe(&methods)));
        }
        let place = if is_in_native { " in native code" } else { "" };
        // There is nowhere left to report a failure to write.
        let _ = writeln!(std::io::stderr(), "Fatal error.\n{signal}{place}.\n{}", stack::describe(&methods));
    });
}
