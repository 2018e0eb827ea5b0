//! The bytes of one instruction, from its opcode and its operands.

use super::assembler::{Assembler, Label};
use super::registers::{RBP, RSP, number};
use crate::machine::Register;

/// Of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Byte,
    Word,
    Double,
    Quad,
    /// Scalar floats too.
    Xmm,
    Ymm,
    Zmm,
}

impl Size {
    pub const fn of_bytes(bytes: u32) -> Size {
        [Size::Byte, Size::Word, Size::Double, Size::Quad, Size::Xmm, Size::Ymm, Size::Zmm][bytes.ilog2() as usize]
    }

    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Its size picks its prefixes.
    General,
    /// It gets a VEX prefix, and with it a separate result, if the processor has AVX.
    Sse,
    Vex,
}

/// An opcode as the manuals write it: `0x66_0F38_00` is a mandatory prefix, an escape and a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub family: Family,
    /// None, 66, F3 or F2, as VEX numbers them.
    prefix: u8,
    /// None, 0F, 0F38 or 0F3A, likewise.
    map: u8,
    byte: u8,
    /// What stands in the `reg` field of an instruction that has no operand there.
    digit: Option<u8>,
    /// The W bit is set whatever the size.
    is_wide: bool,
    /// Its `r/m` operand is a byte whatever the size.
    reads_byte: bool,
    is_locked: bool,
}

impl Opcode {
    pub const fn new(family: Family, bytes: u32) -> Opcode {
        let (byte, mut rest) = (bytes as u8, bytes >> 8);
        let map = match (rest & 0xFFFF, rest & 0xFF) {
            (0x0F38, _) => 2,
            (0x0F3A, _) => 3,
            (_, 0x0F) => 1,
            _ => 0,
        };
        rest >>= [0, 8, 16, 16][map as usize];
        let prefix = match rest {
            0 => 0,
            0x66 => 1,
            0xF3 => 2,
            0xF2 => 3,
            _ => panic!("it is no mandatory prefix"),
        };
        Opcode { family, prefix, map, byte, digit: None, is_wide: false, reads_byte: false, is_locked: false }
    }

    pub const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit: Some(digit), ..self }
    }

    pub const fn wide_if(self, is_wide: bool) -> Opcode {
        Opcode { is_wide, ..self }
    }

    pub const fn reading_byte(self) -> Opcode {
        Opcode { reads_byte: true, ..self }
    }

    pub const fn locked(self) -> Opcode {
        Opcode { is_locked: true, ..self }
    }

    /// The one whose last byte is this much greater.
    pub const fn plus(self, offset: u8) -> Opcode {
        Opcode { byte: self.byte + offset, ..self }
    }

    pub const fn has_digit(self) -> bool {
        self.digit.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    Byte(i8),
    Word(i16),
    Double(i32),
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub base: Option<Register>,
    /// With the logarithm of its scale.
    pub index: Option<(Register, u8)>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Rm {
    Register(Register),
    Memory(Memory),
    Label(Label),
}

impl From<Register> for Rm {
    fn from(register: Register) -> Rm {
        Rm::Register(register)
    }
}

pub fn at(base: Register, displacement: i32) -> Rm {
    Rm::Memory(Memory { base: Some(base), index: None, displacement })
}

pub fn indexed(base: Register, index: Register, scale: u8, displacement: i32) -> Rm {
    Rm::Memory(Memory { base: Some(base), index: Some((index, scale)), displacement })
}

/// The operands of an instruction, by the fields that name them.
#[derive(Clone, Copy)]
pub struct Fields {
    pub reg: Option<Register>,
    /// Only with a VEX prefix.
    pub vvvv: Option<Register>,
    pub rm: Rm,
    pub immediate: Immediate,
}

impl Assembler {
    pub fn is_vex(&self, opcode: Opcode) -> bool {
        opcode.family == Family::Vex || opcode.family == Family::Sse && self.has_avx
    }

    pub fn op(&mut self, opcode: Opcode, size: Size, reg: Register, rm: impl Into<Rm>) {
        self.encode(opcode, size, Fields { reg: Some(reg), vvvv: None, rm: rm.into(), immediate: Immediate::None });
    }

    /// For an opcode with a digit.
    pub fn op_on(&mut self, opcode: Opcode, size: Size, rm: impl Into<Rm>, immediate: Immediate) {
        self.encode(opcode, size, Fields { reg: None, vvvv: None, rm: rm.into(), immediate });
    }

    /// For an instruction whose register is in the low bits of its opcode.
    pub fn op_plus(&mut self, bytes: &[u8], size: Size, register: Register) {
        let rex = u8::from(size == Size::Quad) << 3 | number(register) >> 3;
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.extend_from_slice(bytes);
        *self.bytes.last_mut().expect("it has an opcode") += number(register) & 7;
    }

    pub fn encode(&mut self, opcode: Opcode, size: Size, fields: Fields) {
        let reg = opcode.digit.or(fields.reg.map(number)).expect("an instruction has a digit or a register");
        let (x, b) = match fields.rm {
            Rm::Register(register) => (0, number(register) >> 3),
            Rm::Memory(Memory { base, index, .. }) => {
                (index.map_or(0, |(index, _)| number(index) >> 3), base.map_or(0, |base| number(base) >> 3))
            }
            Rm::Label(_) => (0, 0),
        };
        let (w, rxb) = (u8::from(opcode.is_wide || size == Size::Quad), reg >> 3 << 2 | x << 1 | b);
        if self.is_vex(opcode) {
            let last = (!fields.vvvv.map_or(0, number) & 15) << 3 | u8::from(size == Size::Ymm) << 2 | opcode.prefix;
            if w == 0 && rxb & 3 == 0 && opcode.map == 1 {
                self.bytes.extend([0xC5, !rxb >> 2 << 7 | last]);
            } else {
                self.bytes.extend([0xC4, !rxb << 5 | opcode.map, w << 7 | last]);
            }
        } else {
            if opcode.is_locked {
                self.bytes.push(0xF0);
            }
            if size == Size::Word {
                self.bytes.push(0x66);
            }
            if opcode.prefix != 0 {
                self.bytes.push([0x66, 0xF3, 0xF2][usize::from(opcode.prefix) - 1]);
            }
            // Without a prefix, byte registers 4 to 7 are `ah` and its like.
            let rm_is_byte = size == Size::Byte || opcode.reads_byte;
            let names_low_byte = size == Size::Byte && opcode.digit.is_none() && reg >= 4
                || rm_is_byte && matches!(fields.rm, Rm::Register(register) if number(register) >= 4);
            if w != 0 || rxb != 0 || names_low_byte {
                self.bytes.push(0x40 | w << 3 | rxb);
            }
            self.bytes.extend_from_slice([&[][..], &[0x0F], &[0x0F, 0x38], &[0x0F, 0x3A]][usize::from(opcode.map)]);
        }
        self.bytes.push(opcode.byte);
        self.operands(reg & 7, fields.rm, fields.immediate);
    }

    fn operands(&mut self, reg: u8, rm: Rm, immediate: Immediate) {
        let (bits, length) = match immediate {
            Immediate::None => (0, 0),
            Immediate::Byte(bits) => (bits.into(), 1),
            Immediate::Word(bits) => (bits.into(), 2),
            Immediate::Double(bits) => (bits, 4),
        };
        match rm {
            Rm::Register(register) => self.bytes.push(0xC0 | reg << 3 | number(register) & 7),
            Rm::Memory(memory) => self.memory(reg, memory),
            Rm::Label(label) => {
                self.bytes.push(reg << 3 | 5);
                self.distance_to(label, length);
            }
        }
        self.bytes.extend_from_slice(&bits.to_le_bytes()[..usize::from(length)]);
    }

    fn memory(&mut self, reg: u8, Memory { base, index, displacement }: Memory) {
        // These two numbers have other meanings: no base without a displacement, and an index byte or no index.
        const NO_BASE: u8 = number(RBP);
        const NO_INDEX: u8 = number(RSP);
        let low_base = base.map_or(NO_BASE, |base| number(base) & 7);
        let (mode, length) = match displacement {
            _ if base.is_none() => (0, 4),
            0 if low_base != NO_BASE => (0, 0),
            -128..=127 => (1, 1),
            _ => (2, 4),
        };
        if index.is_some() || base.is_none() || low_base == NO_INDEX {
            let (index, scale) = index.map_or((NO_INDEX, 0), |(index, scale)| (number(index) & 7, scale));
            self.bytes.extend([mode << 6 | reg << 3 | NO_INDEX, scale << 6 | index << 3 | low_base]);
        } else {
            self.bytes.push(mode << 6 | reg << 3 | low_base);
        }
        self.bytes.extend_from_slice(&displacement.to_le_bytes()[..length]);
    }
}
