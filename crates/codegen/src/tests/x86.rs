//! What the tests need in the processor's own instructions.

use std::arch::{asm, naked_asm};

use claret_abi::ThreadContext;

use crate::{Relocation, RelocationKind};

pub const PAUSE_AND_RETURN: [u8; 3] = [0xF3, 0x90, 0xC3];

pub fn link(bytes: &mut Vec<u8>, relocation: &Relocation, address: usize) {
    let at = relocation.offset as usize;
    if relocation.kind == RelocationKind::Address {
        return bytes[at..at + 8].copy_from_slice(&address.to_le_bytes());
    }
    let distance = (bytes.len() - at - 4) as i32;
    bytes[at..at + 4].copy_from_slice(&distance.to_le_bytes());
    bytes.extend([0xFF, 0x25, 0, 0, 0, 0].into_iter().chain(address.to_le_bytes()));
}

/// # Safety
/// The code must take these.
pub unsafe fn call(code: usize, thread: &ThreadContext, a: usize, b: usize) -> usize {
    let result;
    // SAFETY: with arguments in registers, the managed convention is C's apart from `r15`.
    unsafe {
        asm!("call {}", in(reg) code, in("r15") thread, in("rdi") a, in("rsi") b, lateout("rax") result, clobber_abi("C"));
    }
    result
}

/// Continues at the landing whose address and frame size the test has left in the thread context.
#[unsafe(naked)]
pub extern "C" fn unwind() {
    naked_asm!(
        "mov rsp, rbp", "sub rsp, [r15 + {size}]",
        "xor ebx, ebx", "xor r12d, r12d", "xor esi, esi",
        "jmp [r15 + {landing}]",
        size = const ThreadContext::UNWIND_TOKEN, landing = const ThreadContext::EXCEPTION,
    )
}

/// Counts its calls in the thread context and changes no register.
#[unsafe(naked)]
pub extern "C" fn count() {
    naked_asm!("inc dword ptr [r15 + {}]", "ret", const ThreadContext::MANAGED_ID)
}

#[unsafe(naked)]
pub extern "C" fn frame_pointer() {
    naked_asm!("mov rax, rbp", "ret")
}

#[unsafe(naked)]
pub extern "C" fn thunk() {
    naked_asm!("mov r11d, 0xCE11", "jmp rdi")
}
