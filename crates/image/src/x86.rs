//! Making x86-64 code position-independent. Every address here is an offset from the start of an image's code.
//!
//! Code reaches the runtime with the address of a word in `rax`, which carries no argument.

use crate::{Access, Data, Use, Word};

/// The bytes before a method's code that count its calls.
pub const PREAMBLE_SIZE: usize = 16;
const STUB_SIZE: usize = 9;
const TRAP: u8 = 0xCC;

fn displacement(to: usize, next_instruction: usize) -> [u8; 4] {
    (to.wrapping_sub(next_instruction) as u32).to_le_bytes()
}

/// The first stub leads to the runtime.
pub(crate) fn stub_offset(slot: usize) -> usize {
    STUB_SIZE * (1 + slot)
}

/// `jmp [word]`, which changes no register.
fn jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    let [a, b, c, d] = displacement(word, at + 6);
    [0xFF, 0x25, a, b, c, d, TRAP, TRAP, TRAP]
}

/// `lea rax, [word]; jmp [rax]`
fn lazy_jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    let [a, b, c, d] = displacement(word, at + 7);
    [0x48, 0x8D, 0x05, a, b, c, d, 0xFF, 0x20]
}

pub(crate) fn stubs(data: Data, count: u32, code: &mut Vec<u8>) {
    code.extend(jump(0, data.offset(Word::Runtime)));
    for slot in 0..count {
        let stub = if slot < data.lazy_slots() { lazy_jump } else { jump };
        code.extend(stub(stub_offset(slot as usize), data.offset(Word::Slot(slot))));
    }
}

pub(crate) fn align(code: &mut Vec<u8>) {
    code.resize(code.len().next_multiple_of(16), TRAP);
}

/// `nop; lea rax, [word]; dec dword [rax]; js runtime`
pub(crate) fn preamble(at: usize, word: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    let ([a, b, c, d], [e, f, g, h]) = (displacement(word, at + 8), displacement(runtime, at + PREAMBLE_SIZE));
    [0x90, 0x48, 0x8D, 0x05, a, b, c, d, 0xFF, 0x08, 0x0F, 0x88, e, f, g, h]
}

/// A preamble that is yet to be linked, and the offsets of its displacements: to its word, and to the runtime.
pub fn blank_preamble() -> ([u8; PREAMBLE_SIZE], [u32; 2]) {
    (preamble(0, 0, 0), [4, 12])
}

/// `nop; mov rax, [r11 + dictionary]; dec dword [rax]; js runtime`
pub(crate) fn shared_preamble(at: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    let ([a, b, c, d], [e, f, g, h]) =
        (claret_abi::dictionary::OFFSET_IN_CELL.to_le_bytes(), displacement(runtime, at + PREAMBLE_SIZE));
    [0x90, 0x49, 0x8B, 0x83, a, b, c, d, 0xFF, 0x08, 0x0F, 0x88, e, f, g, h]
}

/// The register that `mov register, imm64` loads, also once [`relocate`] has rewritten it.
fn destination(instruction: &[u8]) -> Option<u8> {
    match *instruction.first_chunk::<10>()? {
        [rex @ (0x48 | 0x49), opcode @ 0xB8..=0xBF, ..] => Some((rex & 1) << 3 | opcode & 7),
        [rex @ (0x48 | 0x4C), 0x8B | 0x8D, operands, ..] => Some((rex & 4) << 1 | operands >> 3 & 7),
        _ => None,
    }
}

/// Whether the operand at this offset belongs to an instruction that an image can rewrite.
pub fn can_relocate(code: &[u8], offset: usize, access: Access) -> bool {
    match access {
        Access::LazyCall | Access::Call => {
            offset > 0 && matches!(code.get(offset - 1..offset + 4), Some([0xE8 | 0xE9, ..]))
        }
        Access::Value | Access::Counter => offset >= 2 && code.get(offset - 2..).and_then(destination).is_some(),
    }
}

/// Points the operand at `at`, which [`can_relocate`] has accepted, to a stub or a word.
pub(crate) fn relocate(code: &mut [u8], at: usize, access: Access, target: usize) {
    if let Access::LazyCall | Access::Call = access {
        return code[at..at + 4].copy_from_slice(&displacement(target, at + 4));
    }
    // `mov register, [word]` or `lea register, [word]`, then a `nop` of three bytes.
    let start = at - 2;
    let register = destination(&code[start..]).expect("it has been checked");
    let (rex, opcode) = (0x48 | register >> 3 << 2, if access == Access::Value { 0x8B } else { 0x8D });
    let [a, b, c, d] = displacement(target, start + 7);
    code[start..start + 10].copy_from_slice(&[rex, opcode, (register & 7) << 3 | 5, a, b, c, d, 0x0F, 0x1F, 0x00]);
}

/// Binds a copy of a record's code, which will be at `start`, to addresses of this process. It has room for its preamble,
/// which counts in the word `calls` and goes to `runtime`. Each use comes with its symbol's value.
pub fn link_copy(code: &mut [u8], start: usize, calls: usize, runtime: usize, uses: &[(Use, usize)]) {
    code[..PREAMBLE_SIZE].copy_from_slice(&preamble(start, calls, runtime));
    for &(Use { offset, access, .. }, value) in uses {
        let at = PREAMBLE_SIZE + offset as usize;
        if let Access::LazyCall | Access::Call = access {
            code[at..at + 4].copy_from_slice(&displacement(value, start + at + 4));
        } else {
            // `mov register, value`, as it was at first.
            let register = destination(&code[at - 2..]).expect("it has been checked");
            code[at - 2..at].copy_from_slice(&[0x48 | register >> 3, 0xB8 | register & 7]);
            code[at..at + 8].copy_from_slice(&value.to_le_bytes());
        }
    }
}
