//! The short way from C into a method, for a thread that is attached and arguments that are already in place.

use std::arch::{asm, global_asm, naked_asm};
use std::mem::{offset_of, size_of};

use claret_abi::ThreadContext;

use super::routines::{enter_frame, leave_frame, preserved};
use crate::Thread;
use crate::arch::{EntryFrame, runtime_entry};
use crate::callbacks::{Callback, WITNESS_WORD, Witness};
use crate::entry::Cell;
use crate::foreign::{self, Route};

// The running thread's record, or null. Assembly cannot name one of Rust's thread-locals.
global_asm!(
    ".pushsection .tbss.claret_thread, \"awT\", @nobits",
    ".globl claret_thread; .hidden claret_thread; .type claret_thread, @object; .size claret_thread, 8; .balign 8",
    "claret_thread: .zero 8",
    ".popsection",
);

/// Puts its offset from `tpidr_el0` in `x0`. The linker makes a constant of this in an executable. In a shared library it
/// is a call, which keeps every register but `x1` and `x30`.
macro_rules! find_thread {
    () => {
        "adrp x0, :tlsdesc:claret_thread; ldr x1, [x0, :tlsdesc_lo12:claret_thread]
        add x0, x0, :tlsdesc_lo12:claret_thread; .tlsdesccall claret_thread; blr x1"
    };
}

/// Tells [`foreign_entry`] which thread this is; null, once it has been detached.
pub fn set_thread(thread: *const Thread) {
    // SAFETY: it writes only this thread's own word.
    unsafe { asm!(find_thread!(), "mrs x1, tpidr_el0; str x2, [x1, x0]", in("x2") thread, clobber_abi("C")) };
}

/// [`foreign_entry`] for a method that takes small which this widens.
#[unsafe(naked)]
pub unsafe extern "C" fn careful_foreign_entry() {
    naked_asm!(
        "ldr x10, [x9, {operand}]; add x10, x10, {widths}",
        ".irp r,x0,x1,x2,x3,x4,x5,x6,x7\n ldp x11, x12, [x10], 16; and \\r, \\r, x11; eor \\r, \\r, x12; sub \\r, \\r, x12\n .endr",
        "b {foreign_entry}",
        operand = const Cell::OPERAND,
        widths = const offset_of!(Route, widths),
        foreign_entry = sym foreign_entry,
    )
}

/// Does what `Thread::running` and `Thread::as_callback` do around a call, or else leaves the whole of it to
/// [`runtime_entry`]. `x9` is a cell whose operand is the [`Route`].
///
/// Its frame begins as that of [`crate::arch::call_managed`] does, and it borrows that routine's call. So stack walks and
/// exceptions find a call from Rust there.
#[unsafe(naked)]
pub unsafe extern "C" fn foreign_entry() {
    naked_asm!(
        enter_frame!(),
        "sub sp, sp, {size}",
        preserved!("st", "x28"),
        "mov x19, x0; mov x20, x1",
        find_thread!(),
        "mrs x1, tpidr_el0; ldr x28, [x1, x0]; mov x0, x19; mov x1, x20; cbz x28, 8f",
        // x21: the address of the state.
        "add x21, x28, {state}; ldr w10, [x21]; cmp w10, {RUNNING}; b.eq 8f",
        "mov w10, {RUNNING}; str w10, [x21]; add x10, x28, {stack_limit}; ldar x10, [x10]; cmn x10, 1; b.eq 7f",
        // x19: the callback's record. x20: the route. x11: the receiver, or null. x10: a word of a witness.
        "ldr x10, ={WITNESS_WORD}",
        "ldr x19, [x28, {innermost}]; ldr x11, [x19, {outer}]; cbnz x11, 6f",
        "2: ldr x19, [x19, {inner}]; cbz x19, 7f",
        "ldr x20, [x9, {operand}]; ldr x11, [x20, {receiver}]; cbnz x11, 5f",
        "3: add x11, x19, {record}; stp x11, xzr, [x29, -{record_offset}]",
        ".irp n,0,1,2,3\n stp x10, x10, [sp, 16*\\n]\n .endr",
        "mov x10, sp; str x29, [x19, {frame}]; str x10, [x19, {witness}]",
        "str x19, [x28, {innermost}]; str x29, [x28, {quick_return_limit}]",
        "ldr x10, [x28, {exit_frame}]; str x10, [x19, {own_exit_frame}]; str x10, [x11, {previous_exit}]",
        "ldr x10, [x28, {side_stack_top}]; str x10, [x19, {own_side_stack_top}]",
        "ldr x10, [x28, {stopped_sp}]; str x10, [x19, {own_stopped_sp}]",
        "ldr x9, [x20, {entry}]; b claret_call",
        // A delegate goes before the other arguments. Rust reports one that has been collected.
        "5: ldr x11, [x11]; cbz x11, 7f",
        "mov x7, x6; mov x6, x5; mov x5, x4; mov x4, x3; mov x3, x2; mov x2, x1; mov x1, x0; mov x0, x11; b 3b",
        // It is inside another callback, unless `longjmp` has left that.
        "6: ldr x11, [x19, {witness}]; cmp x11, x29; b.ls 7f",
        ".irp n,0,1,2,3,4,5,6,7\n ldr x12, [x11, 8*\\n]; cmp x12, x10; b.ne 7f\n .endr",
        "b 2b",
        "7: mov w10, {STOPPED}; stlr w10, [x21]",
        "8:",
        preserved!("ld", "x28"),
        leave_frame!(),
        "b {runtime_entry}",

        ".globl claret_foreign_lands; .hidden claret_foreign_lands; claret_foreign_lands:",
        "ldr x19, [x28, {innermost}]; ldr x10, [x19, {own_exit_frame}]; str x10, [x28, {exit_frame}]",
        "sub sp, x29, {size}; mov x0, x28; bl {landed}; mov x0, 0",
        ".globl claret_foreign_returns; .hidden claret_foreign_returns; claret_foreign_returns:",
        "ldr x19, [x28, {innermost}]",
        "ldr x10, [x19, {own_exit_frame}]; str x10, [x28, {exit_frame}]",
        "ldr x10, [x19, {own_stopped_sp}]; str x10, [x28, {stopped_sp}]",
        "ldr x19, [x19, {outer}]; str x19, [x28, {innermost}]",
        "ldr x10, [x19, {frame}]; str x10, [x28, {quick_return_limit}]",
        "add x11, x28, {state}; mov w10, {STOPPED}; stlr w10, [x11]",
        preserved!("ld", "x28"),
        leave_frame!(),
        "ret",
        ".ltorg",
        record_offset = const EntryFrame::OFFSET,
        size = const (EntryFrame::OFFSET + size_of::<Witness>()).next_multiple_of(16),
        RUNNING = const ThreadContext::RUNNING,
        STOPPED = const ThreadContext::STOPPED,
        WITNESS_WORD = const WITNESS_WORD,
        state = const ThreadContext::STATE,
        stack_limit = const ThreadContext::STACK_LIMIT,
        exit_frame = const ThreadContext::EXIT_FRAME,
        side_stack_top = const ThreadContext::SIDE_STACK_TOP,
        stopped_sp = const ThreadContext::STOPPED_SP,
        quick_return_limit = const ThreadContext::QUICK_RETURN_LIMIT,
        innermost = const offset_of!(Thread, callbacks.innermost),
        frame = const offset_of!(Callback, frame),
        witness = const offset_of!(Callback, witness),
        own_exit_frame = const offset_of!(Callback, exit_frame),
        own_side_stack_top = const offset_of!(Callback, side_stack_top),
        own_stopped_sp = const offset_of!(Callback, stopped_sp),
        outer = const offset_of!(Callback, outer),
        inner = const offset_of!(Callback, inner),
        record = const offset_of!(Callback, record),
        previous_exit = const offset_of!(EntryFrame, previous_exit),
        operand = const Cell::OPERAND,
        entry = const offset_of!(Route, entry),
        receiver = const offset_of!(Route, receiver),
        landed = sym foreign::landed,
        runtime_entry = sym runtime_entry,
    )
}

const _: () = assert!(ThreadContext::STOP_REQUESTED as isize == -1 && size_of::<Witness>() == 64);
