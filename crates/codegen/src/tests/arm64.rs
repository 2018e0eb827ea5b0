//! What the tests need in the processor's own instructions.

use std::arch::{asm, naked_asm};

use claret_abi::ThreadContext;
use claret_isa::a64;

use crate::{Relocation, RelocationKind};

pub const PAUSE_AND_RETURN: [u8; 8] = [0x3F, 0x20, 0x03, 0xD5, 0xC0, 0x03, 0x5F, 0xD6];

pub fn link(bytes: &mut Vec<u8>, relocation: &Relocation, address: usize) {
    let at = relocation.offset as usize;
    let old = u32::from_le_bytes(*bytes[at..].first_chunk().unwrap());
    if relocation.kind == RelocationKind::Address {
        return bytes[at..at + 12].copy_from_slice(&a64::bytes::<3, 12>(a64::move_address(old & 31, address)));
    }
    let call = a64::branch(old, at, bytes.len()).unwrap();
    bytes[at..at + 4].copy_from_slice(&call.to_le_bytes());
    bytes.extend(
        a64::move_address(a64::SCRATCH, address)
            .into_iter()
            .chain([a64::jump_to(a64::SCRATCH)])
            .flat_map(u32::to_le_bytes),
    );
}

/// # Safety
/// The code must take these.
pub unsafe fn call(code: usize, thread: &ThreadContext, a: usize, b: usize) -> usize {
    let result;
    // SAFETY: with arguments in registers, the managed convention is C's apart from `x28`.
    unsafe {
        asm!("blr {}", in(reg) code, in("x28") thread, inlateout("x0") a => result, in("x1") b, clobber_abi("C"))
    };
    result
}

/// Continues at the landing whose address and frame size the test has left in the thread context.
#[unsafe(naked)]
pub extern "C" fn unwind() {
    naked_asm!(
        "ldr x0, [x28, {size}]; sub x0, x29, x0; mov sp, x0",
        "mov x19, 0; mov x20, 0; mov x1, 0",
        "ldr x0, [x28, {landing}]; br x0",
        size = const ThreadContext::UNWIND_TOKEN, landing = const ThreadContext::EXCEPTION,
    )
}

/// Counts its calls in the thread context and changes no register that is allocated.
#[unsafe(naked)]
pub extern "C" fn count() {
    naked_asm!("ldr w16, [x28, {0}]; add w16, w16, 1; str w16, [x28, {0}]; ret", const ThreadContext::MANAGED_ID)
}

#[unsafe(naked)]
pub extern "C" fn frame_pointer() {
    naked_asm!("mov x0, x29; ret")
}

#[unsafe(naked)]
pub extern "C" fn thunk() {
    naked_asm!("mov x9, 0xCE11; br x0")
}
