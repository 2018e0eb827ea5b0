//! Thunks, and the hand-written routines between managed code and everything else.

use std::arch::naked_asm;
use std::mem::{offset_of, size_of};

use claret_abi::{MethodTable, ThreadContext};

use crate::arch::{EntryFrame, Registers};
use crate::entry::{Cell, enter, run_native};
use crate::thread::Thread;

pub const THUNK_SIZE: usize = 16;

/// `lea r11, [cell]; jmp [r11]`, for a thunk at `address`.
pub fn thunk(address: usize, cell: usize) -> [u8; THUNK_SIZE] {
    let [a, b, c, d] = (cell.wrapping_sub(address + 7) as u32).to_le_bytes();
    [0x4C, 0x8D, 0x1D, a, b, c, d, 0x41, 0xFF, 0x23, 0xCC, 0xCC, 0xCC, 0xCC, 0xCC, 0xCC]
}

/// The cell of the [`thunk`] at an address, if that is what is there.
///
/// # Safety
/// There must be code at the address.
#[inline(always)]
pub unsafe fn cell_of_thunk(address: usize) -> Option<usize> {
    // SAFETY: the caller's promise. An instruction that starts thus has 7 bytes, and another follows it.
    unsafe {
        let is_thunk = (address as *const [u8; 3]).read() == [0x4C, 0x8D, 0x1D]
            && ((address + 7) as *const [u8; 3]).read() == [0x41, 0xFF, 0x23];
        is_thunk.then(|| (address + 7).wrapping_add_signed(((address + 3) as *const i32).read_unaligned() as isize))
    }
}

/// `jmp target`, for an instruction at `address`.
pub fn direct_jump(address: usize, target: usize) -> [u8; 5] {
    let [a, b, c, d] = (target.wrapping_sub(address + 5) as u32).to_le_bytes();
    [0xE9, a, b, c, d]
}

/// `jmp [cell]`, for an instruction at `address`.
pub fn indirect_jump(address: usize, cell: usize) -> [u8; 6] {
    let [a, b, c, d] = (cell.wrapping_sub(address + 6) as u32).to_le_bytes();
    [0xFF, 0x25, a, b, c, d]
}

#[rustfmt::skip]
macro_rules! load_integers {
    ($base:literal) => { concat!(
        "mov rdi, [", $base, "]; mov rsi, [", $base, "+8]; mov rdx, [", $base, "+16]; mov rcx, [", $base, "+24];",
        "mov r8, [", $base, "+32]; mov r9, [", $base, "+40]; mov rax, [", $base, "+48]"
    )};
}

#[rustfmt::skip]
macro_rules! save_integers {
    ($base:literal) => { concat!(
        "mov [", $base, "], rdi; mov [", $base, "+8], rsi; mov [", $base, "+16], rdx; mov [", $base, "+24], rcx;",
        "mov [", $base, "+32], r8; mov [", $base, "+40], r9; mov [", $base, "+48], rax"
    )};
}

macro_rules! load_vectors {
    ($base:literal) => {
        concat!(".irp n,0,1,2,3,4,5,6,7\n movups xmm\\n, [", $base, "+64+16*\\n]\n .endr")
    };
}

macro_rules! save_vectors {
    ($base:literal) => {
        concat!(".irp n,0,1,2,3,4,5,6,7\n movups [", $base, "+64+16*\\n], xmm\\n\n .endr")
    };
}

/// The general way from a thunk into Rust. `r11` is the thunk's cell.
#[unsafe(naked)]
pub unsafe extern "C" fn runtime_entry() {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r11; sub rsp, {size}; and rsp, -16",
        save_integers!("rsp"),
        save_vectors!("rsp"),
        "mov [rsp+{fp}], rbp; mov qword ptr [rsp+{stack_size}], 0",
        "mov rdi, r15; mov rsi, r11; mov rdx, rsp",
        "call {enter}",
        "mov r10d, eax; mov r11, [rsp+{pc}]",
        load_integers!("rsp"),
        load_vectors!("rsp"),
        "cmp r10d, 1; je 2f; ja 3f",
        "mov r10, [rsp+{stack_size}]; leave; pop r11; add rsp, r10; push r11; ret",
        "2: leave; jmp r11",
        "3: cmp r10d, 2; jne 4f; mov rbp, [rsp+{fp}]; mov rsp, [rsp+{sp}]; jmp r11",
        "4: mov rax, [rsp+{sp}]; mov r10, [rsp+{stack_size}]; mov rsp, [rsp+{fp}]; mov rbp, [rbp]",
        "5: push qword ptr [rax+r10-8]; sub r10, 8; jnz 5b; jmp r11",
        size = const size_of::<Registers>(),
        stack_size = const offset_of!(Registers, stack_size),
        pc = const offset_of!(Registers, pc),
        fp = const offset_of!(Registers, fp),
        sp = const offset_of!(Registers, sp),
        enter = sym enter,
    )
}

/// The way into a native whose arguments and result are all in integer registers. `r11` is its cell.
#[unsafe(naked)]
pub unsafe extern "C" fn integer_entry() {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r11; sub rsp, {size}; and rsp, -16",
        save_integers!("rsp"),
        "mov [rsp+{fp}], rbp; mov [r15+{exit_frame}], rbp; mov rdi, r15; mov rsi, r11; mov rdx, rsp",
        "call {run_native}",
        "test eax, eax; jnz 2f; mov rax, [rsp+48]; leave; ret",
        "2: mov r11, [rsp+{pc}]; mov rbp, [rsp+{fp}]; mov rsp, [rsp+{sp}]; jmp r11",
        size = const size_of::<Registers>(),
        pc = const offset_of!(Registers, pc),
        fp = const offset_of!(Registers, fp),
        sp = const offset_of!(Registers, sp),
        exit_frame = const ThreadContext::EXIT_FRAME,
        run_native = sym run_native,
    )
}

/// Clears the scratch registers and the stack that the caller's next callees will take.
#[unsafe(naked)]
pub extern "C" fn scrub_stack() {
    naked_asm!(
        "lea rdi, [rsp-{bytes}]; mov ecx, {bytes}; xor eax, eax; rep stosb",
        "xor esi, esi; xor edx, edx; xor r8d, r8d; xor r9d, r9d",
        ".irp n,0,1,2,3,4,5,6,7\n xorps xmm\\n, xmm\\n\n .endr",
        "ret",
        bytes = const 8192,
    )
}

macro_rules! return_to_c {
    () => {
        "lea rsp, [rbp-40]; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp; ret"
    };
}

pub(super) use {load_vectors, return_to_c, save_vectors};

/// Calls `registers.pc` with the registers and the stack arguments at `registers.sp`. False if it threw.
/// [`crate::arch::foreign_entry`] borrows its call, with a null where this keeps the address of the registers.
#[unsafe(naked)]
pub unsafe extern "C" fn call_managed(thread: &Thread, registers: &mut Registers, record: &EntryFrame) -> bool {
    naked_asm!(
        "push rbp; mov rbp, rsp; push rbx; push r12; push r13; push r14; push r15; push rsi; push rdx; push rdx",
        "mov [rdx+{own_fp}], rbp; mov r15, rdi; mov rbx, rsi; xor r12d, r12d; xor r13d, r13d; xor r14d, r14d",
        "mov rcx, [rbx+{stack_size}]; mov rsi, [rbx+{sp}]",
        "2: sub rcx, 8; js 3f; push qword ptr [rsi+rcx]; jmp 2b",
        "3:",
        load_integers!("rbx"),
        load_vectors!("rbx"),
        "mov r11, [rbx+{pc}]",
        ".globl claret_call; .hidden claret_call; claret_call:",
        "call r11",
        ".globl claret_call_returns; .hidden claret_call_returns; claret_call_returns:",
        "mov rbx, [rbp-48]; test rbx, rbx; jz claret_foreign_returns",
        save_integers!("rbx"),
        save_vectors!("rbx"),
        "mov eax, 1; jmp 4f",
        ".globl claret_call_lands; .hidden claret_call_lands; claret_call_lands:",
        "cmp qword ptr [rbp-48], 0; je claret_foreign_lands; xor eax, eax",
        "4:",
        return_to_c!(),
        stack_size = const offset_of!(Registers, stack_size),
        pc = const offset_of!(Registers, pc),
        sp = const offset_of!(Registers, sp),
        own_fp = const offset_of!(EntryFrame, fp),
    )
}

/// Calls `function(data, sp)` with every callee-saved register on the stack above `sp`.
#[unsafe(naked)]
pub unsafe extern "C" fn with_registers_saved(data: *mut (), function: unsafe extern "C" fn(*mut (), usize)) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov rbp, rsp; .cfi_def_cfa_register rbp",
        "push rbx; push r12; push r13; push r14; push r15; push rax",
        "mov rax, rsi; mov rsi, rsp; call rax",
        "leave; .cfi_def_cfa rsp, 8; ret",
        ".cfi_endproc",
    )
}

/// The general registers that [`poll`] saves.
pub const SAVED_AT_POLL: u8 = 15;

#[unsafe(naked)]
pub unsafe extern "C" fn poll() {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        ".irp r,rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14\n push \\r\n .endr",
        "sub rsp, 256; and rsp, -16",
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movups [rsp+16*\\n], xmm\\n\n .endr",
        "mov rdi, r15; mov rsi, rbp; call {polled}",
        "test rax, rax; jz 2f; leave; jmp rax; 2:",
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movups xmm\\n, [rsp+16*\\n]\n .endr",
        "lea rsp, [rbp-96]; pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi",
        "lea rsp, [rbp-24]; pop rdx; pop rcx; pop rax; pop rbp; ret",
        polled = sym crate::world::polled,
    )
}

/// The slow path of a return from C, which has the fence that the quick one leaves to the collector.
#[unsafe(naked)]
pub unsafe extern "C" fn leave_native() {
    naked_asm!("lock or dword ptr [rsp], 0; jmp {poll}", poll = sym poll)
}

/// `memmove` for aligned words, none of which another thread can see half written. A vector access is split only
/// between cache lines.
#[unsafe(naked)]
pub unsafe extern "C" fn move_words(destination: usize, source: usize, size: usize) {
    naked_asm!(
        "mov rax, rdi; sub rax, rsi; cmp rax, rdx; jae 3f; jmp 6f",
        "2: movups xmm0, [rsi]; movups xmm1, [rsi+16]; movups [rdi], xmm0; movups [rdi+16], xmm1",
        "add rsi, 32; add rdi, 32; sub rdx, 32",
        "3: cmp rdx, 32; jae 2b",
        "4: test rdx, rdx; jz 8f; mov rax, [rsi]; mov [rdi], rax; add rsi, 8; add rdi, 8; sub rdx, 8; jmp 4b",
        // The destination overlaps the source's end, so this goes downwards.
        "5: sub rdx, 32; movups xmm0, [rsi+rdx]; movups xmm1, [rsi+rdx+16]",
        "movups [rdi+rdx], xmm0; movups [rdi+rdx+16], xmm1",
        "6: cmp rdx, 32; jae 5b",
        "7: sub rdx, 8; js 8f; mov rax, [rsi+rdx]; mov [rdi+rdx], rax; jmp 7b",
        "8: ret",
    )
}

/// Passes a box's contents as `this` to the method whose cell is this cell's operand.
#[unsafe(naked)]
pub unsafe extern "C" fn unbox() {
    naked_asm!("add rdi, 8; mov r11, [r11+{operand}]; jmp [r11]", operand = const Cell::OPERAND)
}

/// Looks `$key` up in the dispatch table of the method table in `rax`; see `cast::Table`.
/// Falls through with the value at `[rax+r10+24]`, or enters the runtime.
macro_rules! probe {
    ($key:literal) => {
        concat!(
            "mov rax, [rax+{dispatch}]; mov r10, ",
            $key,
            "; shr r10, 2\n",
            "6: and r10, [rax]; cmp ",
            $key,
            ", [rax+r10+16]; jne 7f"
        )
    };
}

macro_rules! probe_next {
    () => {
        "7: cmp qword ptr [rax+r10+16], 0; je {runtime}; add r10, 16; jmp 6b"
    };
}

macro_rules! probing {
    ($(#[$doc:meta])* $name:ident, $before:literal, $key:literal, $found:literal $(, $operand:ident = $value:expr)?) => {
        $(#[$doc])*
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            naked_asm!(
                $before,
                probe!($key),
                $found,
                probe_next!(),
                dispatch = const MethodTable::DISPATCH_OFFSET,
                runtime = sym runtime_entry,
                $($operand = const $value,)?
            )
        }
    };
}

probing! {
    /// Jumps to the receiver's implementation of the method that the cell in `r11` stands for.
    dispatch, "mov rax, [rdi]", "r11", "jmp [rax+r10+24]"
}

probing! {
    is_instance,
    "test rdi, rdi; jz 2f; mov rax, [rdi]; cmp rax, rsi; je 2f",
    "rsi",
    "and rdi, [rax+r10+24]; 2: mov rax, rdi; ret"
}

probing! {
    cast,
    "test rdi, rdi; jz 2f; mov rax, [rdi]; cmp rax, rsi; je 2f",
    "rsi",
    "cmp qword ptr [rax+r10+24], 0; je {runtime}; 2: mov rax, rdi; ret"
}

probing! {
    check_array_store,
    "test rsi, rsi; jz 2f; mov rax, [rsi]; mov rdx, [rdi]; mov rdx, [rdx+{element}]; cmp rax, rdx; je 2f",
    "rdx",
    "cmp qword ptr [rax+r10+24], 0; je {runtime}; 2: ret",
    element = MethodTable::ELEMENT_OFFSET
}
