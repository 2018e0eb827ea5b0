//! Encodings, and the sequences that make any constant and reach any address.
//!
//! An opcode is its instruction with zeros for the operands. One for general registers works on 32 bits, unless [`WIDE`] is
//! added.

use claret_ir::Mem;
use claret_isa::a64::fits;

use super::registers::{SCRATCH, SECOND_SCRATCH, ZERO, is_vector, number};
use crate::assembler::Assembler;
use crate::machine::Register;

pub const WIDE: u32 = 1 << 31;
/// With `add` or `sub`.
pub const SETS_FLAGS: u32 = 1 << 29;

/// These have a second register, which may be shifted.
pub const ADD: u32 = 0x0B00_0000;
pub const SUB: u32 = 0x4B00_0000;
pub const AND: u32 = 0x0A00_0000;
pub const ORR: u32 = 0x2A00_0000;
pub const EOR: u32 = 0x4A00_0000;
pub const ANDS: u32 = 0x6A00_0000;
/// With the last four: the second register is inverted.
pub const INVERTS: u32 = 1 << 21;
/// These extend their second register, and their first may be the stack pointer.
pub const ADD_EXTENDED: u32 = 0x0B20_6000;
pub const ADD_SIGN_EXTENDED: u32 = 0x0B20_C000;
/// `cmp`, but for the way in which the second is extended, which goes at bit 13.
pub const COMPARE_EXTENDED: u32 = 0x6B20_001F;
pub const COMPARE: u32 = SUB | SETS_FLAGS | 31;

pub const MOVN: u32 = 0x1280_0000;
pub const MOVZ: u32 = 0x5280_0000;
pub const MOVK: u32 = 0x7280_0000;
pub const MADD: u32 = 0x1B00_0000;
pub const MOVE_VECTOR: u32 = 0x4EA0_1C00;
pub const RET: u32 = 0xD65F_03C0;

/// `dmb ish` and `dmb ishld`.
pub const FENCE: u32 = 0xD503_3BBF;
pub const FENCE_LOADS: u32 = 0xD503_39BF;
/// These take the logarithm of their size at bit 30.
pub const LDAR: u32 = 0x08DF_FC00;
pub const LDAPR: u32 = 0x38BF_C000;
pub const STLR: u32 = 0x089F_FC00;

/// What stands for the zero register in the fields `Rd`, `Rn`, `Rm` and `Ra`.
pub const NO_D: u32 = 31;
pub const NO_N: u32 = 31 << 5;
pub const NO_M: u32 = 31 << 16;
pub const NO_A: u32 = 31 << 10;
/// Where the last three are.
pub const SOURCE_FIELDS: [u32; 3] = [5, 16, 10];

pub const fn wide_if(is_wide: bool) -> u32 {
    if is_wide { WIDE } else { 0 }
}

pub const fn fields(d: Register, n: Register, m: Register) -> u32 {
    number(m) << 16 | number(n) << 5 | number(d)
}

/// `add` or `sub` with an immediate, as the sign has it, if the number fits.
pub fn add_immediate(number: i64) -> Option<u32> {
    let (opcode, size) = (if number < 0 { 0x5100_0000 } else { 0x1100_0000 }, number.unsigned_abs());
    match size {
        0..0x1000 => Some(opcode | (size as u32) << 10),
        _ if size.is_multiple_of(0x1000) && size < 1 << 24 => Some(opcode | 1 << 22 | (size as u32) >> 12 << 10),
        _ => None,
    }
}

/// `cmp` or `cmn` with an immediate. Only for 0 would the two set the carry differently.
pub fn compare_immediate(number: i64) -> Option<u32> {
    let bits = if number == 0 { 0x5100_0000 } else { add_immediate(number.checked_neg()?)? };
    Some(bits | SETS_FLAGS | NO_D)
}

/// One of `and`, `orr`, `eor` and `ands` with an immediate, which must repeat a run of ones that may have been rotated.
pub fn logical_immediate(opcode: u32, is_wide: bool, number: i64) -> Option<u32> {
    let pattern = if is_wide { number as u64 } else { u64::from(number as u32) * 0x1_0000_0001 };
    if pattern == 0 || pattern == u64::MAX {
        return None;
    }
    // This brings the start of a run to the lowest bit.
    let rotation = (pattern & (pattern + 1)).trailing_zeros() % 64;
    let turned = pattern.rotate_right(rotation);
    let (ones, size) = (turned.trailing_ones(), turned.trailing_ones() + turned.leading_zeros());
    if !size.is_power_of_two() || pattern.rotate_right(size) != pattern {
        return None;
    }
    let (right, length) = (rotation.wrapping_neg() & (size - 1), ((size * 2).wrapping_neg() | (ones - 1)) & 63);
    Some(wide_if(is_wide) | opcode & 0x6000_0000 | 0x1200_0000 | (size / 64) << 22 | right << 16 | length << 10)
}

/// `sbfm` or `ubfm`, of which the shifts and the extensions are made.
pub const fn bit_field(is_signed: bool, is_wide: bool, rotation: u32, top: u32) -> u32 {
    let opcode = if is_signed { 0x1300_0000 } else { 0x5300_0000 };
    opcode | if is_wide { WIDE | 1 << 22 } else { 0 } | rotation << 16 | top << 10
}

/// A load or a store of one register.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Of its form with an unscaled displacement.
    bits: u32,
    /// The logarithm of its size.
    scale: u8,
}

impl Transfer {
    pub const LOAD_WORD: Transfer = Transfer::of_integer(8, true);
    pub const STORE_WORD: Transfer = Transfer::of_integer(8, false);
    /// `ldrsw`
    pub const LOAD_OFFSET: Transfer = Transfer { bits: 0xB880_0000, scale: 2 };

    pub const fn of_integer(size: u32, loads: bool) -> Transfer {
        Transfer { bits: 0x3800_0000 | size.ilog2() << 30 | (loads as u32) << 22, scale: size.ilog2() as u8 }
    }

    pub const fn of_vector(size: u32, loads: bool) -> Transfer {
        let width = if size == 16 { 1 << 23 } else { size.ilog2() << 30 };
        Transfer { bits: 0x3C00_0000 | width | (loads as u32) << 22, scale: size.ilog2() as u8 }
    }

    pub const fn of_register(register: Register, size: u32, loads: bool) -> Transfer {
        if is_vector(register) { Transfer::of_vector(size, loads) } else { Transfer::of_integer(size, loads) }
    }

    pub fn of(mem: Mem, loads: bool) -> Transfer {
        let mut transfer = if mem.ty().is_integer() {
            Transfer::of_integer(mem.size(), loads)
        } else {
            Transfer::of_vector(mem.size(), loads)
        };
        if loads && matches!(mem, Mem::I8 | Mem::I16) {
            transfer.bits |= 1 << 23;
        }
        transfer
    }

    /// `None` if the displacement does not fit.
    pub fn displaced(self, value: Register, base: Register, displacement: i32) -> Option<u32> {
        let (bits, units) = (self.bits | number(base) << 5 | number(value), displacement >> self.scale);
        if units << self.scale == displacement && (0..0x1000).contains(&units) {
            return Some(bits | 1 << 24 | (units as u32) << 10);
        }
        fits(displacement.into(), 9).then_some(bits | (displacement as u32 & 0x1FF) << 12)
    }

    fn indexed(self, value: Register, base: Register, index: Register, scale: u8) -> Option<u32> {
        (scale == 0 || scale == self.scale)
            .then(|| self.bits | 0x0020_6800 | u32::from(scale != 0) << 12 | fields(value, base, index))
    }
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Register,
    /// With the logarithm of its scale.
    pub index: Option<(Register, u8)>,
    pub displacement: i32,
}

pub const fn at(base: Register, displacement: i32) -> Memory {
    Memory { base, index: None, displacement }
}

impl Assembler {
    pub fn word(&mut self, instruction: u32) {
        self.bytes.extend(instruction.to_le_bytes());
    }

    pub fn op(&mut self, opcode: u32, d: Register, n: Register, m: Register) {
        self.word(opcode | fields(d, n, m));
    }

    /// One that has no `Rm`.
    pub fn op_on(&mut self, opcode: u32, d: Register, n: Register) {
        self.word(opcode | number(n) << 5 | number(d));
    }

    /// Between registers of one class, of which neither is the stack pointer.
    pub fn copy(&mut self, to: Register, from: Register) {
        if to == from {
        } else if is_vector(to) {
            self.op(MOVE_VECTOR, to, from, from);
        } else {
            self.op(WIDE | ORR, to, ZERO, from);
        }
    }

    pub fn integer(&mut self, to: Register, value: i64) {
        let is_wide = u32::try_from(value).is_err();
        let parts = &[0, 1, 2, 3].map(|index| (value >> (16 * index)) as u32 & 0xFFFF)[..if is_wide { 4 } else { 2 }];
        let count = |usual: u32| parts.iter().filter(|&&part| part != usual).count();
        let usual = if count(0xFFFF) < count(0) { 0xFFFF } else { 0 };
        if count(usual) > 1
            && let Some(bits) = logical_immediate(ORR, is_wide, value)
        {
            return self.op_on(bits, to, ZERO);
        }
        let first = parts.iter().position(|&part| part != usual).unwrap_or(0);
        for (index, &part) in parts.iter().enumerate().filter(|&(index, &part)| index == first || part != usual) {
            let (opcode, part) = match usual {
                _ if index != first => (MOVK, part),
                0 => (MOVZ, part),
                _ => (MOVN, part ^ 0xFFFF),
            };
            self.word(wide_if(is_wide) | opcode | (index as u32) << 21 | part << 5 | number(to));
        }
    }

    /// Either register may be the stack pointer. It leaves the flags alone.
    pub fn add(&mut self, to: Register, from: Register, addend: i64) {
        let low = addend % 0x1000;
        if let Some(bits) = add_immediate(addend) {
            self.op_on(WIDE | bits, to, from);
        } else if let Some(bits) = add_immediate(addend - low) {
            self.op_on(WIDE | bits, to, from);
            self.add(to, to, low);
        } else {
            self.integer(SECOND_SCRATCH, addend);
            self.op(WIDE | ADD_EXTENDED, to, from, SECOND_SCRATCH);
        }
    }

    pub fn compare(&mut self, is_wide: bool, register: Register, with: i64) {
        if let Some(bits) = compare_immediate(with) {
            return self.word(wide_if(is_wide) | bits | number(register) << 5);
        }
        self.integer(SECOND_SCRATCH, with);
        self.op(wide_if(is_wide) | COMPARE, ZERO, register, SECOND_SCRATCH);
    }

    /// The register that has an address: its base, or else `spare`, in which this computes it.
    pub fn address_in(&mut self, spare: Register, memory: Memory) -> Register {
        let mut base = memory.base;
        if let Some((index, scale)) = memory.index {
            self.op(WIDE | ADD | u32::from(scale) << 10, spare, base, index);
            base = spare;
        }
        if memory.displacement == 0 {
            return base;
        }
        self.add(spare, base, memory.displacement.into());
        spare
    }

    /// Gives the access itself, after writing whatever its address needs.
    pub fn prepare(&mut self, transfer: Transfer, value: Register, memory: Memory) -> u32 {
        if let (Some((index, scale)), 0) = (memory.index, memory.displacement)
            && let Some(access) = transfer.indexed(value, memory.base, index, scale)
        {
            return access;
        }
        let base = self.address_in(SCRATCH, Memory { displacement: 0, ..memory });
        transfer.displaced(value, base, memory.displacement).unwrap_or_else(|| {
            self.add(SCRATCH, base, memory.displacement.into());
            transfer.displaced(value, SCRATCH, 0).expect("it has no displacement")
        })
    }

    pub fn transfer(&mut self, transfer: Transfer, value: Register, memory: Memory) {
        let access = self.prepare(transfer, value, memory);
        self.word(access);
    }

    pub fn load(&mut self, to: Register, from: Memory) {
        self.transfer(Transfer::LOAD_WORD, to, from);
    }

    pub fn store(&mut self, to: Memory, from: Register) {
        self.transfer(Transfer::STORE_WORD, from, to);
    }

    /// Loads or stores general registers, in pairs where it can. Their words go down from `top`, which must be within 504
    /// bytes of its base.
    pub fn transfer_all(&mut self, loads: bool, registers: &[Register], top: Memory) {
        const STP: u32 = 0xA900_0000;
        for (pair, index) in registers.chunks(2).zip(0..) {
            let offset = top.displacement - 16 * index - 8 * pair.len() as i32;
            if let &[upper, lower] = pair {
                let bits = STP | u32::from(loads) << 22 | ((offset / 8) as u32 & 0x7F) << 15 | number(upper) << 10;
                self.op_on(bits, lower, top.base);
            } else {
                self.transfer(Transfer::of_integer(8, loads), pair[0], at(top.base, offset));
            }
        }
    }
}
