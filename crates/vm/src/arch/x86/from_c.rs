//! The short way from C into a method, for a thread that is attached and arguments that are already in place.

use std::arch::{asm, global_asm, naked_asm};
use std::mem::{offset_of, size_of};

use claret_abi::ThreadContext;

use super::routines::{load_vectors, return_to_c, save_vectors};
use crate::Thread;
use crate::arch::{EntryFrame, Registers, runtime_entry};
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

/// Puts its offset from `fs` in `rax`. The linker makes a constant of this in an executable. In a shared library it is
/// a call, which needs an aligned stack and keeps the other integer registers. Before glibc 2.40, a thread's first may
/// change the vector registers.
macro_rules! find_thread {
    () => {
        "lea rax, [rip+claret_thread@TLSDESC]\n call [rax+claret_thread@TLSCALL]"
    };
}

/// Tells [`foreign_entry`] which thread this is; null, once it has been detached.
pub fn set_thread(thread: *const Thread) {
    // SAFETY: it writes only this thread's own word.
    unsafe { asm!(find_thread!(), "mov fs:[rax], rdi", in("rdi") thread, clobber_abi("C")) };
}

/// [`foreign_entry`] for a method that takes small integers, which this widens, or arguments in vector registers.
#[unsafe(naked)]
pub unsafe extern "C" fn careful_foreign_entry() {
    naked_asm!(
        "sub rsp, {size}+8",
        save_vectors!("rsp"),
        find_thread!(),
        load_vectors!("rsp"),
        "add rsp, {size}+8; mov rax, [r11+{operand}]; add rax, {widths}",
        ".irp r,rdi,rsi,rdx,rcx,r8,r9\n and \\r, [rax]; xor \\r, [rax+8]; sub \\r, [rax+8]; add rax, 16\n .endr",
        "jmp {foreign_entry}",
        operand = const Cell::OPERAND,
        widths = const offset_of!(Route, widths),
        size = const size_of::<Registers>(),
        foreign_entry = sym foreign_entry,
    )
}

/// Does what `Thread::running` and `Thread::as_callback` do around a call, or else leaves the whole of it to
/// [`runtime_entry`]. `r11` is a cell whose operand is the [`Route`].
///
/// Its frame begins as that of [`crate::arch::call_managed`] does, and it borrows that routine's call. So stack walks and
/// exceptions find a call from Rust there.
#[unsafe(naked)]
pub unsafe extern "C" fn foreign_entry() {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        find_thread!(),
        "push rbx; push r12; push r13; push r14; push r15",
        "mov r15, fs:[rax]; test r15, r15; jz 8f",
        "cmp dword ptr [r15+{state}], {RUNNING}; je 8f",
        "mov dword ptr [r15+{state}], {RUNNING}; cmp qword ptr [r15+{stack_limit}], -1; je 7f",
        // rbx: the callback's record. r12: the route. r13: the receiver, or null. xmm8: a quarter of a witness.
        "mov rax, {WITNESS_WORD}; movq xmm8, rax; punpcklqdq xmm8, xmm8",
        "mov rbx, [r15+{innermost}]; cmp qword ptr [rbx+{outer}], 0; jne 6f",
        "2: mov rbx, [rbx+{inner}]; test rbx, rbx; jz 7f",
        "mov r12, [r11+{operand}]; mov r13, [r12+{receiver}]; test r13, r13; jnz 5f",
        "3: push 0; lea rax, [rbx+{record}]; push rax; lea rsp, [rbp-{size}]",
        ".irp n,0,1,2,3\n movups [rsp+16*\\n], xmm8\n .endr",
        "mov [rbx+{frame}], rbp; mov [rbx+{witness}], rsp",
        "mov [r15+{innermost}], rbx; mov [r15+{quick_return_limit}], rbp",
        "mov rax, [r15+{exit_frame}]; mov [rbx+{own_exit_frame}], rax; mov [rbx+{record}+{previous_exit}], rax",
        "mov rax, [r15+{side_stack_top}]; mov [rbx+{own_side_stack_top}], rax",
        "mov rax, [r15+{stopped_sp}]; mov [rbx+{own_stopped_sp}], rax",
        "mov r11, [r12+{entry}]; xor r13d, r13d; jmp claret_call",
        // A delegate goes before the other arguments. Rust reports one that has been collected.
        "5: mov r13, [r13]; test r13, r13; jz 7f",
        "mov r9, r8; mov r8, rcx; mov rcx, rdx; mov rdx, rsi; mov rsi, rdi; mov rdi, r13; jmp 3b",
        // It is inside another callback, unless `longjmp` has left that.
        "6: mov r12, [rbx+{witness}]; cmp r12, rbp; jbe 7f",
        ".irp n,0,1,2,3,4,5,6,7\n cmp rax, [r12+8*\\n]; jne 7f\n .endr",
        "jmp 2b",
        "7: mov dword ptr [r15+{state}], {STOPPED}",
        "8: pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; jmp {runtime_entry}",

        ".globl claret_foreign_lands; .hidden claret_foreign_lands; claret_foreign_lands:",
        "mov rbx, [r15+{innermost}]; mov rax, [rbx+{own_exit_frame}]; mov [r15+{exit_frame}], rax",
        "lea rsp, [rbp-{size}]; mov rdi, r15; call {landed}; xor eax, eax",
        ".globl claret_foreign_returns; .hidden claret_foreign_returns; claret_foreign_returns:",
        "mov rbx, [r15+{innermost}]",
        "mov rcx, [rbx+{own_exit_frame}]; mov [r15+{exit_frame}], rcx",
        "mov rcx, [rbx+{own_stopped_sp}]; mov [r15+{stopped_sp}], rcx",
        "mov rbx, [rbx+{outer}]; mov [r15+{innermost}], rbx",
        "mov rcx, [rbx+{frame}]; mov [r15+{quick_return_limit}], rcx",
        "mov dword ptr [r15+{state}], {STOPPED}",
        return_to_c!(),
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
