//! What fills the assembler's gaps.

use super::opcodes::Flag;
use crate::assembler::{Assembler, Label};

#[derive(Clone, Copy)]
pub enum Reach {
    Always,
    If(Flag),
}

impl Reach {
    pub fn longest(self) -> u8 {
        match self {
            Reach::Always => 5,
            Reach::If(_) => 6,
        }
    }

    /// Distances are from its end.
    pub fn length(self, distance: i32) -> u8 {
        if i8::try_from(distance).is_ok() { 2 } else { self.longest() }
    }

    pub fn write(self, code: &mut Vec<u8>, length: u8, distance: i32) {
        let [a, b, c, d] = distance.to_le_bytes();
        match (self, length) {
            (Reach::Always, 2) => code.extend([0xEB, a]),
            (Reach::Always, _) => code.extend([0xE9, a, b, c, d]),
            (Reach::If(flag), 2) => code.extend([0x70 + flag as u8, a]),
            (Reach::If(flag), _) => code.extend([0x0F, 0x80 + flag as u8, a, b, c, d]),
        }
    }
}

impl Assembler {
    pub fn jump_if(&mut self, flag: Flag, to: Label) {
        self.refer(Reach::If(flag), to);
    }
}

/// With as few instructions as will do.
pub fn pad(code: &mut Vec<u8>, mut length: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0x00],
        &[0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    while length > 0 {
        let nop = NOPS[length.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        length -= nop.len();
    }
}
