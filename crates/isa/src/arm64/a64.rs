//! The instructions that thunks, stubs and linking are made of. Registers are given by number, and `at` is the address
//! of a sequence's first instruction.

/// It carries no argument of managed code.
pub const SPARE: u32 = 8;
/// An indirect call has its target there, and a thunk then passes its cell.
pub const CELL: u32 = 9;
/// Anything between a call and its callee may change it.
pub const SCRATCH: u32 = 16;

pub const NOP: u32 = 0xD503_201F;
/// `udf #0`
pub const TRAP: u32 = 0;
pub const B: u32 = 0x1400_0000;
pub const BL: u32 = 0x9400_0000;

const ADRP: u32 = 0x9000_0000;
const ADD: u32 = 0x9100_0000;
const MOVZ: u32 = 0xD280_0000;
const MOVK: u32 = 0xF280_0000;

pub fn bytes<const N: usize, const SIZE: usize>(instructions: [u32; N]) -> [u8; SIZE] {
    const { assert!(SIZE == 4 * N) };
    std::array::from_fn(|index| instructions[index / 4].to_le_bytes()[index % 4])
}

/// Whether a signed number fits in so many bits.
pub const fn fits(number: i64, bits: u32) -> bool {
    matches!(number >> (bits - 1), 0 | -1)
}

pub fn is_branch(instruction: u32) -> bool {
    instruction & 0x7C00_0000 == B
}

/// A `b` or a `bl` like the given one. `None` if the target is out of its reach.
pub fn branch(like: u32, at: usize, target: usize) -> Option<u32> {
    let distance = target.wrapping_sub(at) as i64;
    fits(distance, 28).then_some(like & BL | (distance >> 2) as u32 & 0x03FF_FFFF)
}

/// `br`
pub const fn jump_to(register: u32) -> u32 {
    0xD61F_0000 | register << 5
}

/// `ldr`, of 64 bits.
pub const fn load(to: u32, base: u32, offset: u32) -> u32 {
    0xF940_0000 | (offset / 8) << 10 | base << 5 | to
}

/// The immediate of `adr` or `adrp`, in its two fields.
pub const fn split_immediate(number: i64) -> u32 {
    (number as u32 & 3) << 29 | (number as u32 >> 2 & 0x7_FFFF) << 5
}

fn page(register: u32, at: usize, address: usize) -> u32 {
    let pages = (address >> 12).wrapping_sub(at >> 12) as i64;
    assert!(fits(pages, 21), "all code and its data lie within 4 GB");
    ADRP | split_immediate(pages) | register
}

pub fn is_page(instruction: u32) -> bool {
    instruction & 0x9F00_0000 == ADRP
}

/// `adrp; add`
pub fn address_of(register: u32, at: usize, address: usize) -> [u32; 2] {
    [page(register, at, address), ADD | (address as u32 & 0xFFF) << 10 | register << 5 | register]
}

/// The address that such a pair finds.
pub fn address_in([page, add]: [u32; 2], at: usize) -> usize {
    let pages = ((page >> 5 & 0x7_FFFF) << 2 | page >> 29 & 3) << 11;
    (at & !0xFFF).wrapping_add_signed((pages as i32 as isize) << 1) + (add >> 10 & 0xFFF) as usize
}

/// `adrp; ldr`
pub fn load_from(register: u32, at: usize, word: usize) -> [u32; 2] {
    [page(register, at, word), load(register, register, word as u32 & 0xFFF)]
}

/// Jumps to what a word holds, with the word's address in the register.
pub fn jump_through(register: u32, at: usize, word: usize) -> [u32; 4] {
    let [page, add] = address_of(register, at, word);
    [page, add, load(SCRATCH, register, 0), jump_to(SCRATCH)]
}

pub fn far_jump(at: usize, target: usize) -> [u32; 3] {
    let [page, add] = address_of(SCRATCH, at, target);
    [page, add, jump_to(SCRATCH)]
}

/// `movz; movk; movk`. Linux gives out no address of more than 48 bits unless it is asked to.
pub fn move_address(register: u32, address: usize) -> [u32; 3] {
    assert!(address >> 48 == 0, "{address:#x} is no address");
    let part =
        |opcode: u32, index: u32| opcode | index << 21 | ((address >> (16 * index)) as u32 & 0xFFFF) << 5 | register;
    [part(MOVZ, 0), part(MOVK, 1), part(MOVK, 2)]
}

pub fn is_move_of_address(instruction: u32) -> bool {
    instruction & 0xFFE0_0000 == MOVZ
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_reaches_128_mb_either_way() {
        let at = 1 << 30;
        assert_eq!(branch(BL, at, at + (128 << 20) - 4), Some(0x95FF_FFFF));
        assert_eq!(branch(B | 77, at, at - (128 << 20)), Some(0x1600_0000));
        assert_eq!([at + (128 << 20), at - (128 << 20) - 4].map(|target| branch(B, at, target)), [None; 2]);
    }

    #[test]
    fn an_address_is_read_back_from_either_side() {
        let at = 0x7F00_1234_5FFC;
        for address in [at + 4, at - 0x3FFF_F004, at + 0x3ABC_DEF4] {
            assert_eq!(address_in(address_of(CELL, at, address), at), address);
        }
    }
}
