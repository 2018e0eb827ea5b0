//! What fills the assembler's gaps: the instructions that name a label. Each has a long form that reaches the whole of any
//! method.

use claret_isa::a64::{self, fits};

use super::encode::{ADD_SIGN_EXTENDED, MOVK, MOVZ, Transfer, WIDE, fields};
use super::inst::{Condition, Flag};
use super::registers::{SCRATCH, SECOND_SCRATCH, number};
use crate::assembler::{Assembler, Label};
use crate::machine::Register;

const ADR: u32 = 0x1000_0000;

#[derive(Clone, Copy)]
pub enum Reach {
    Always,
    If(Condition<Register>),
    Address(Register),
    /// Of 8 bytes, or of a whole vector.
    Load {
        to: Register,
        is_whole: bool,
    },
}

fn conditional(condition: Condition<Register>, distance: i32) -> u32 {
    let field = |bits: u32| ((distance >> 2) as u32 & ((1 << bits) - 1)) << 5;
    match condition {
        Condition::Flag(Flag(flag)) => 0x5400_0000 | field(19) | flag,
        Condition::Any { value, is_wide, is_set } => {
            0x3400_0000 | u32::from(is_wide) << 31 | u32::from(is_set) << 24 | field(19) | number(value)
        }
        Condition::Bit { value, bit, is_set } => {
            let bit = u32::from(bit);
            0x3600_0000 | bit >> 5 << 31 | u32::from(is_set) << 24 | (bit & 31) << 19 | field(14) | number(value)
        }
    }
}

fn jump(distance: i32) -> u32 {
    a64::branch(a64::B, 0, distance as usize).expect("no method has 128 MB of code")
}

fn far_address(to: Register, distance: i32) -> [u32; 4] {
    let (distance, part) = (distance as u32, number(SECOND_SCRATCH));
    [
        ADR | number(to),
        MOVZ | (distance & 0xFFFF) << 5 | part,
        MOVK | 1 << 21 | distance >> 16 << 5 | part,
        WIDE | ADD_SIGN_EXTENDED | fields(to, to, SECOND_SCRATCH),
    ]
}

impl Reach {
    pub fn longest(self) -> u8 {
        match self {
            Reach::Always => 4,
            Reach::If(_) => 8,
            Reach::Address(_) => 16,
            Reach::Load { .. } => 20,
        }
    }

    /// Distances are from its end.
    pub fn length(self, distance: i32) -> u8 {
        let bits = if matches!(self, Reach::If(Condition::Bit { .. })) { 16 } else { 21 };
        if fits(distance.into(), bits) && fits(i64::from(distance) + 4, bits) { 4 } else { self.longest() }
    }

    pub fn write(self, code: &mut Vec<u8>, length: u8, distance: i32) {
        let distance = distance + i32::from(length);
        let mut write = |words: &[u32]| code.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        match (self, length) {
            (Reach::Always, _) => write(&[jump(distance)]),
            (Reach::If(condition), 4) => write(&[conditional(condition, distance)]),
            (Reach::If(condition), _) => write(&[conditional(condition.negated(), 8), jump(distance - 4)]),
            (Reach::Address(to), 4) => write(&[ADR | a64::split_immediate(distance.into()) | number(to)]),
            (Reach::Address(to), _) => write(&far_address(to, distance)),
            (Reach::Load { to, is_whole }, 4) => {
                let opcode = if is_whole { 0x9C00_0000 } else { 0x5C00_0000 };
                write(&[opcode | ((distance >> 2) as u32 & 0x7_FFFF) << 5 | number(to)]);
            }
            (Reach::Load { to, is_whole }, _) => {
                write(&far_address(SCRATCH, distance));
                let load = Transfer::of_vector(if is_whole { 16 } else { 8 }, true);
                write(&[load.displaced(to, SCRATCH, 0).expect("it has no displacement")]);
            }
        }
    }
}

impl Assembler {
    pub fn jump_if(&mut self, flag: Flag, to: Label) {
        self.refer(Reach::If(Condition::Flag(flag)), to);
    }

    /// If a register is not zero, or is.
    pub fn jump_if_any(&mut self, value: Register, is_set: bool, to: Label) {
        self.refer(Reach::If(Condition::Any { value, is_wide: true, is_set }), to);
    }
}

pub fn pad(code: &mut Vec<u8>, length: usize) {
    for _ in 0..length / 4 {
        code.extend(a64::NOP.to_le_bytes());
    }
}
