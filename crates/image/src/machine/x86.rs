//! Making x86-64 code position-independent. Every address here is an offset from the start of an image's code.
//!
//! Code reaches the runtime with the address of a word in `rax`, which carries no argument.

use crate::Access;

/// The bytes before a method's code that count its calls.
pub const PREAMBLE_SIZE: usize = 16;
pub const STUB_SIZE: usize = 9;
/// A call reaches all code.
pub const VENEER_SIZE: usize = 0;
/// So that an image's calls are within reach.
pub const MOST_CODE: usize = 256 << 20;
pub const TRAP: u8 = 0xCC;

fn displacement(to: usize, next_instruction: usize) -> [u8; 4] {
    (to.wrapping_sub(next_instruction) as u32).to_le_bytes()
}

/// `jmp [word]`, which changes no register.
pub fn jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    let [a, b, c, d] = displacement(word, at + 6);
    [0xFF, 0x25, a, b, c, d, TRAP, TRAP, TRAP]
}

/// `lea rax, [word]; jmp [rax]`
pub fn lazy_jump(at: usize, word: usize) -> [u8; STUB_SIZE] {
    let [a, b, c, d] = displacement(word, at + 7);
    [0x48, 0x8D, 0x05, a, b, c, d, 0xFF, 0x20]
}

/// `nop; lea rax, [word]; dec dword [rax]; js runtime`
pub fn preamble(at: usize, word: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
    let ([a, b, c, d], [e, f, g, h]) = (displacement(word, at + 8), displacement(runtime, at + PREAMBLE_SIZE));
    [0x90, 0x48, 0x8D, 0x05, a, b, c, d, 0xFF, 0x08, 0x0F, 0x88, e, f, g, h]
}

/// `nop; mov rax, [r11 + dictionary]; dec dword [rax]; js runtime`
pub fn shared_preamble(at: usize, runtime: usize) -> [u8; PREAMBLE_SIZE] {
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
pub fn relocate(code: &mut [u8], at: usize, access: Access, target: usize) {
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

/// Makes the call at `at`, in code that will be at `start`, go to an address.
pub fn link_call(code: &mut [u8], start: usize, at: usize, target: usize, _veneer: usize) {
    code[at..at + 4].copy_from_slice(&displacement(target, start + at + 4));
}

/// `mov register, value`, whatever [`relocate`] has made of it.
pub fn link_value(code: &mut [u8], at: usize, value: usize) {
    let register = destination(&code[at - 2..]).expect("it has been checked");
    code[at - 2..at].copy_from_slice(&[0x48 | register >> 3, 0xB8 | register & 7]);
    code[at..at + 8].copy_from_slice(&value.to_le_bytes());
}

pub fn link_preamble(code: &mut [u8], start: usize, word: usize, runtime: usize, _veneer: usize) {
    code[..PREAMBLE_SIZE].copy_from_slice(&preamble(start, word, runtime));
}
