//! Thunks, and the hand-written routines between managed code and everything else.
//!
//! Managed code leaves `v8` to `v15` alone, so no routine saves them. Any may use `x16` and `x17`.

use std::arch::naked_asm;
use std::mem::{offset_of, size_of};

use claret_abi::{MethodTable, ThreadContext};
use claret_isa::a64;

use crate::arch::{EntryFrame, KEPT_AT_ENTRY, Registers};
use crate::entry::{Cell, enter, run_native};
use crate::thread::Thread;

pub const THUNK_SIZE: usize = 16;

/// Puts the cell in `x9` and jumps through it, for a thunk at `address`.
pub fn thunk(address: usize, cell: usize) -> [u8; THUNK_SIZE] {
    a64::bytes(a64::jump_through(a64::CELL, address, cell))
}

/// The cell of the [`thunk`] at an address, if that is what is there.
///
/// # Safety
/// There must be code at the address.
#[inline(always)]
pub unsafe fn cell_of_thunk(address: usize) -> Option<usize> {
    // SAFETY: the caller's promise. Each is read only if the one before it goes on to it.
    let instruction = |index: usize| unsafe { (address as *const u32).add(index).read() };
    let is_thunk = a64::is_page(instruction(0))
        && instruction(2) == a64::load(a64::SCRATCH, a64::CELL, 0)
        && instruction(3) == a64::jump_to(a64::SCRATCH);
    is_thunk.then(|| a64::address_in([instruction(0), instruction(1)], address))
}

/// A jump to any code, for instructions at `address`.
pub fn direct_jump(address: usize, target: usize) -> [u8; 12] {
    a64::bytes(a64::far_jump(address, target))
}

/// A jump through a cell that leaves `x9` alone, for instructions at `address`.
pub fn indirect_jump(address: usize, cell: usize) -> [u8; 12] {
    let [page, load] = a64::load_from(a64::SCRATCH, address, cell);
    a64::bytes([page, load, a64::jump_to(a64::SCRATCH)])
}

/// Moves the integer registers of a [`Registers`], with `"ld"` or `"st"`.
#[rustfmt::skip]
macro_rules! integers {
    ($op:literal, $base:literal) => { concat!(
        $op, "p x0, x1, [", $base, "]; ", $op, "p x2, x3, [", $base, ", 16]; ", $op, "p x4, x5, [", $base, ", 32]; ",
        $op, "p x6, x7, [", $base, ", 48]; ", $op, "r x8, [", $base, ", 64]"
    )};
}

#[rustfmt::skip]
macro_rules! vectors {
    ($op:literal, $base:literal) => { concat!(
        $op, "p q0, q1, [", $base, ", 80]; ", $op, "p q2, q3, [", $base, ", 112]; ",
        $op, "p q4, q5, [", $base, ", 144]; ", $op, "p q6, q7, [", $base, ", 176]"
    )};
}

/// Moves the preserved registers, from the frame pointer down, and one more after them.
#[rustfmt::skip]
macro_rules! preserved {
    ($op:literal, $last:literal) => { concat!(
        $op, "p x20, x19, [x29, -16]; ", $op, "p x22, x21, [x29, -32]; ", $op, "p x24, x23, [x29, -48]; ",
        $op, "p x26, x25, [x29, -64]; ", $op, "p ", $last, ", x27, [x29, -80]"
    )};
}

macro_rules! enter_frame {
    () => {
        "stp x29, x30, [sp, -16]!; mov x29, sp"
    };
}

macro_rules! leave_frame {
    () => {
        "mov sp, x29; ldp x29, x30, [sp], 16"
    };
}

pub(super) use {enter_frame, leave_frame, preserved};

/// The general way from a thunk into Rust. `x9` is the thunk's cell.
#[unsafe(naked)]
pub unsafe extern "C" fn runtime_entry() {
    naked_asm!(
        enter_frame!(),
        "sub sp, sp, {size}",
        preserved!("st", "x9"),
        integers!("st", "sp"),
        vectors!("st", "sp"),
        "str x29, [sp, {fp}]; str xzr, [sp, {stack_size}]",
        "mov x0, x28; mov x1, x9; mov x2, sp; bl {enter}",
        "mov w10, w0; ldr x9, [sp, {pc}]; ldr x11, [sp, {stack_size}]",
        integers!("ld", "sp"),
        vectors!("ld", "sp"),
        "cmp w10, 1; b.eq 2f; b.hi 3f",
        leave_frame!(),
        "add sp, sp, x11; ret",
        "2:",
        leave_frame!(),
        "br x9",
        "3: ldr x12, [sp, {fp}]; ldr x13, [sp, {sp}]; cmp w10, 2; b.ne 4f; mov x29, x12; mov sp, x13; br x9",
        // The return address is the first of the new words, and stays off the stack.
        "4: ldr x29, [x29]; ldr x30, [x13], 8; sub x11, x11, 8; sub sp, x12, x11; cbz x11, 6f",
        "5: sub x11, x11, 8; ldr x10, [x13, x11]; str x10, [sp, x11]; cbnz x11, 5b",
        "6: br x9",
        size = const KEPT_AT_ENTRY + size_of::<Registers>(),
        stack_size = const offset_of!(Registers, stack_size),
        pc = const offset_of!(Registers, pc),
        fp = const offset_of!(Registers, fp),
        sp = const offset_of!(Registers, sp),
        enter = sym enter,
    )
}

/// The way into a native whose arguments and result are all in integer registers. `x9` is its cell.
#[unsafe(naked)]
pub unsafe extern "C" fn integer_entry() {
    naked_asm!(
        enter_frame!(),
        "sub sp, sp, {size}",
        preserved!("st", "x9"),
        integers!("st", "sp"),
        "str x29, [sp, {fp}]; str x29, [x28, {exit_frame}]; mov x0, x28; mov x1, x9; mov x2, sp; bl {run_native}",
        "cbnz w0, 2f; ldr x0, [sp]",
        leave_frame!(),
        "ret",
        "2: ldr x9, [sp, {pc}]; ldr x29, [sp, {fp}]; ldr x10, [sp, {sp}]; mov sp, x10; br x9",
        size = const KEPT_AT_ENTRY + size_of::<Registers>(),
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
        ".irp n,0,1,2,3,4,5,6,7\n movi v\\n\\().2d, 0\n .endr",
        "sub sp, sp, {bytes}; mov x0, sp; mov x1, {bytes}",
        "2: stp q0, q0, [x0], 32; subs x1, x1, 32; b.ne 2b",
        "add sp, sp, {bytes}",
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n mov x\\n, 0\n .endr",
        "ret",
        bytes = const 8192,
    )
}

/// Calls `registers.pc` with the registers and the stack arguments at `registers.sp`. False if it threw.
/// [`crate::arch::foreign_entry`] borrows its call, with a null where this keeps the address of the registers.
#[unsafe(naked)]
pub unsafe extern "C" fn call_managed(thread: &Thread, registers: &mut Registers, record: &EntryFrame) -> bool {
    naked_asm!(
        enter_frame!(),
        "sub sp, sp, {size}",
        preserved!("st", "x28"),
        "stp x2, x1, [sp]; str x29, [x2, {own_fp}]; mov x28, x0; mov x19, x1",
        ".irp n,20,21,22,23,24,25,26,27\n mov x\\n, 0\n .endr",
        "ldr x10, [x19, {stack_size}]; cbz x10, 3f; ldr x11, [x19, {sp}]",
        "2: sub x10, x10, 16; ldr q0, [x11, x10]; str q0, [sp, -16]!; cbnz x10, 2b",
        "3:",
        integers!("ld", "x19"),
        vectors!("ld", "x19"),
        "ldr x9, [x19, {pc}]",
        ".globl claret_call; .hidden claret_call; claret_call:",
        "blr x9",
        ".globl claret_call_returns; .hidden claret_call_returns; claret_call_returns:",
        "ldr x19, [x29, 8-{size}]; cbnz x19, 5f; b claret_foreign_returns",
        "5:",
        integers!("st", "x19"),
        vectors!("st", "x19"),
        "mov w0, 1; b 4f",
        ".globl claret_call_lands; .hidden claret_call_lands; claret_call_lands:",
        "mov w0, 0; ldr x19, [x29, 8-{size}]; cbnz x19, 4f; b claret_foreign_lands",
        "4:",
        preserved!("ld", "x28"),
        leave_frame!(),
        "ret",
        size = const EntryFrame::OFFSET,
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
        enter_frame!(),
        ".cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
        "sub sp, sp, 144",
        preserved!("st", "x28"),
        // Rust may keep a word in one of these.
        "stp d8, d9, [sp]; stp d10, d11, [sp, 16]; stp d12, d13, [sp, 32]; stp d14, d15, [sp, 48]",
        "mov x9, x1; mov x1, sp; blr x9",
        leave_frame!(),
        ".cfi_def_cfa sp, 0; ret",
        ".cfi_endproc",
    )
}

/// The general registers that [`poll`] saves. It keeps zeros for the three that compiled code has nothing in.
pub const SAVED_AT_POLL: u8 = 28;

#[rustfmt::skip]
macro_rules! volatile {
    ($op:literal) => { concat!(
        $op, "p x1, x0, [x29, -16]; ", $op, "p x3, x2, [x29, -32]; ", $op, "p x5, x4, [x29, -48]; ", $op, "p x7, x6, [x29, -64]; ",
        $op, "p x9, x8, [x29, -80]; ", $op, "p x11, x10, [x29, -96]; ", $op, "p x13, x12, [x29, -112]; ", $op, "p x15, x14, [x29, -128]\n",
        ".irp n,0,1,2,3,4,5,6,7\n ", $op, "r q\\n, [sp, 16*\\n]\n .endr\n",
        ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n ", $op, "r q\\n, [sp, 16*\\n-128]\n .endr"
    )};
}

#[unsafe(naked)]
pub unsafe extern "C" fn poll() {
    naked_asm!(
        enter_frame!(),
        "sub sp, sp, 8*{saved}+16*23",
        volatile!("st"),
        "stp xzr, xzr, [x29, -144]; stp x19, xzr, [x29, -160]; stp x21, x20, [x29, -176]",
        "stp x23, x22, [x29, -192]; stp x25, x24, [x29, -208]; stp x27, x26, [x29, -224]",
        "mov x0, x28; mov x1, x29; bl {polled}",
        "cbz x0, 2f",
        leave_frame!(),
        "br x0",
        "2:",
        volatile!("ld"),
        leave_frame!(),
        "ret",
        saved = const SAVED_AT_POLL,
        polled = sym crate::world::polled,
    )
}

/// The slow path of a return from C, which has the fence that the quick one leaves to the collector.
#[unsafe(naked)]
pub unsafe extern "C" fn leave_native() {
    naked_asm!("dmb ish; b {poll}", poll = sym poll)
}

/// `memmove` for aligned words, none of which another thread can see half written: a pair is two accesses.
#[unsafe(naked)]
pub unsafe extern "C" fn move_words(destination: usize, source: usize, size: usize) {
    naked_asm!(
        "sub x3, x0, x1; cmp x3, x2; b.hs 3f; add x0, x0, x2; add x1, x1, x2; b 6f",
        "2: ldp q0, q1, [x1], 32; stp q0, q1, [x0], 32; sub x2, x2, 32",
        "3: cmp x2, 32; b.hs 2b",
        "4: cbz x2, 8f; ldr x3, [x1], 8; str x3, [x0], 8; sub x2, x2, 8; b 4b",
        // The destination overlaps the source's end, so this goes downwards.
        "5: ldp q0, q1, [x1, -32]!; stp q0, q1, [x0, -32]!; sub x2, x2, 32",
        "6: cmp x2, 32; b.hs 5b",
        "7: cbz x2, 8f; ldr x3, [x1, -8]!; str x3, [x0, -8]!; sub x2, x2, 8; b 7b",
        "8: ret",
    )
}

/// Passes a box's contents as `this` to the method whose cell is this cell's operand.
#[unsafe(naked)]
pub unsafe extern "C" fn unbox() {
    naked_asm!("add x0, x0, 8; ldr x9, [x9, {operand}]; ldr x16, [x9]; br x16", operand = const Cell::OPERAND)
}

/// Looks `$key` up in the dispatch table of the method table in `x10`; see `cast::Table`. It goes on to `$found` with the
/// value in `x16`, or enters the runtime. The value's address depends on the key that was read, so it is read after that.
macro_rules! probing {
    ($(#[$doc:meta])* $name:ident, $before:literal, $key:literal, $found:literal $(, $operand:ident = $value:expr)?) => {
        $(#[$doc])*
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            naked_asm!(
                $before,
                concat!("ldr x10, [x10, {dispatch}]; ldr x11, [x10], 16; lsr x12, ", $key, ", 2"),
                concat!("6: and x12, x12, x11; ldr x13, [x10, x12]; subs x14, x13, ", $key, "; b.ne 7f"),
                "add x14, x14, x12; add x14, x14, 8; ldr x16, [x10, x14]",
                $found,
                "7: add x12, x12, 16; cbnz x13, 6b",
                "8: b {runtime}",
                dispatch = const MethodTable::DISPATCH_OFFSET,
                runtime = sym runtime_entry,
                $($operand = const $value,)?
            )
        }
    };
}

probing! {
    /// Jumps to the receiver's implementation of the method that the cell in `x9` stands for.
    dispatch, "ldr x10, [x0]", "x9", "br x16"
}

probing! {
    is_instance, "cbz x0, 2f; ldr x10, [x0]; cmp x10, x1; b.eq 2f", "x1", "and x0, x0, x16; 2: ret"
}

probing! {
    cast, "cbz x0, 2f; ldr x10, [x0]; cmp x10, x1; b.eq 2f", "x1", "cbz x16, 8f; 2: ret"
}

probing! {
    check_array_store,
    "cbz x1, 2f; ldr x10, [x1]; ldr x2, [x0]; ldr x2, [x2, {element}]; cmp x10, x2; b.eq 2f",
    "x2",
    "cbz x16, 8f; 2: ret",
    element = MethodTable::ELEMENT_OFFSET
}
