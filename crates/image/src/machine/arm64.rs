//! Making arm64 code position-independent. An address is an offset from the start of an image's code, which starts a
//! page, unless it is said to be one of this process.
//!
//! Code reaches the runtime with the address of a word in `x8`, which carries no argument.

use claret_isa::a64::{self, CELL, SCRATCH, SPARE, bytes};

use crate::Access;

/// The bytes before a method's code that count its calls.
pub const PREAMBLE_SIZE: usize = 32;
pub const STUB_SIZE: usize = 16;
pub const VENEER_SIZE: usize = 12;
/// So that an image's calls are within reach.
pub const MOST_CODE: usize = 112 << 20;
pub const TRAP: u8 = 0;

/// The offset of a preamble's branch to the runtime.
const TO_RUNTIME: usize = PREAMBLE_SIZE - 4;

fn instruction(code: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?))
}

/// Jumps through a word, and changes no register that a caller could be using.
pub fn jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    let [page, load] = a64::load_from(SCRATCH, at, word);
    bytes([page, load, a64::jump_to(SCRATCH), a64::TRAP])
}

pub fn lazy_jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    bytes(a64::jump_through(SPARE, at, word))
}

/// Counts down the word whose address the first two instructions find.
fn counting([first, second]: [u32; 2], at: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    /// `ldr w16, [x8]; subs w16, w16, #1; str w16, [x8]; b.pl` past the next
    const COUNT: [u32; 4] = [0xB940_0110, 0x7100_0610, 0xB900_0110, 0x5400_0045];
    let leave = a64::branch(a64::B, at + TO_RUNTIME, runtime).expect("an image is within reach of itself");
    bytes([a64::NOP, first, second, COUNT[0], COUNT[1], COUNT[2], COUNT[3], leave])
}

pub fn preamble(at: usize, word: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    counting(a64::address_of(SPARE, at + 4, word), at, runtime)
}

/// It counts in the dictionary of the cell that it is passed.
pub fn shared_preamble(at: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    counting([a64::NOP, a64::load(SPARE, CELL, claret_abi::dictionary::OFFSET_IN_CELL)], at, runtime)
}

/// The register that the three instructions of a symbol load, also once [`relocate`] has rewritten them.
fn destination(code: &[u8], at: usize) -> Option<u32> {
    let first = instruction(code, at + 8).and(instruction(code, at))?;
    (a64::is_move_of_address(first) || a64::is_page(first)).then_some(first & 31)
}

/// Whether an image can rewrite the instruction at this offset.
pub fn can_relocate(code: &[u8], offset: usize, access: Access) -> bool {
    match access {
        Access::LazyCall | Access::Call => instruction(code, offset).is_some_and(a64::is_branch),
        Access::Value | Access::Counter => destination(code, offset).is_some(),
    }
}

fn write<const N: usize>(code: &mut [u8], at: usize, instructions: [u32; N]) {
    code[at..at + 4 * N].copy_from_slice(instructions.map(u32::to_le_bytes).as_flattened());
}

/// Points what is at `at`, which [`can_relocate`] has accepted, to a stub or a word.
pub fn relocate(code: &mut [u8], at: usize, access: Access, target: usize) {
    if let Access::LazyCall | Access::Call = access {
        let call = instruction(code, at).and_then(|old| a64::branch(old, at, target));
        return write(code, at, [call.expect("an image is within reach of itself")]);
    }
    let register = destination(code, at).expect("it has been checked");
    let find = if access == Access::Value { a64::load_from } else { a64::address_of };
    let [page, rest] = find(register, at, target);
    write(code, at, [page, rest, a64::NOP]);
}

/// Makes the call at `at`, in code that will be at `start`, go to an address of this process: by way of a veneer at the
/// given offset, if that is further than 128 MB.
pub fn link_call(code: &mut [u8], start: usize, at: usize, target: usize, veneer: usize) {
    let old = instruction(code, at).expect("it has been checked");
    let call = a64::branch(old, start + at, target).unwrap_or_else(|| {
        write(code, veneer, a64::far_jump(start + veneer, target));
        a64::branch(old, at, veneer).expect("a method is within reach of itself")
    });
    write(code, at, [call]);
}

pub fn link_value(code: &mut [u8], at: usize, value: usize) {
    write(code, at, a64::move_address(destination(code, at).expect("it has been checked"), value));
}

pub fn link_preamble(code: &mut [u8], start: usize, word: usize, runtime: usize, veneer: usize) {
    code[..PREAMBLE_SIZE].copy_from_slice(&preamble(start, word, start));
    link_call(code, start, TO_RUNTIME, runtime, veneer);
}
