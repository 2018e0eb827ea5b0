//! The bytes of one instruction, from its opcode and its operands.

use claret_isa::{Family, Opcode, Options, Size};

use super::registers::{RBP, RSP, number};
use crate::assembler::{Assembler, Label};
use crate::machine::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    Byte(i8),
    Word(i16),
    Double(i32),
}

impl From<Option<u8>> for Immediate {
    fn from(byte: Option<u8>) -> Immediate {
        byte.map_or(Immediate::None, |byte| Immediate::Byte(byte as i8))
    }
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
        let (w, rxb) =
            (u8::from(opcode.options.contains(Options::WIDE) || size == Size::Quad), reg >> 3 << 2 | x << 1 | b);
        if opcode.is_evex(size) {
            return self.evex(opcode, size, Fields { reg: Some(Register(reg)), ..fields }, rxb);
        }
        if opcode.family == Family::Vex
            || opcode.family == Family::Sse && self.processor.contains(claret_isa::Processor::AVX)
        {
            let last = (!fields.vvvv.map_or(0, number) & 15) << 3 | u8::from(size == Size::V256) << 2 | opcode.prefix;
            if w == 0 && rxb & 3 == 0 && opcode.map == 1 {
                self.bytes.extend([0xC5, !rxb >> 2 << 7 | last]);
            } else {
                self.bytes.extend([0xC4, !rxb << 5 | opcode.map, w << 7 | last]);
            }
        } else {
            if opcode.options.contains(Options::LOCKED) {
                self.bytes.push(0xF0);
            }
            if size == Size::Word {
                self.bytes.push(0x66);
            }
            if opcode.prefix != 0 {
                self.bytes.push([0x66, 0xF3, 0xF2][usize::from(opcode.prefix) - 1]);
            }
            // Without a prefix, byte registers 4 to 7 are `ah` and its like.
            let rm_is_byte = size == Size::Byte || opcode.options.contains(Options::READS_BYTE);
            let names_low_byte = size == Size::Byte && opcode.digit.is_none() && reg >= 4
                || rm_is_byte && matches!(fields.rm, Rm::Register(register) if number(register) >= 4);
            if w != 0 || rxb != 0 || names_low_byte {
                self.bytes.push(0x40 | w << 3 | rxb);
            }
            self.bytes.extend_from_slice([&[][..], &[0x0F], &[0x0F, 0x38], &[0x0F, 0x3A]][usize::from(opcode.map)]);
        }
        self.bytes.push(opcode.byte);
        self.operands(reg & 7, fields.rm, fields.immediate, true);
    }

    /// Only the first sixteen vector registers are used, and `k1` as a mask.
    fn evex(&mut self, opcode: Opcode, size: Size, mut fields: Fields, rxb: u8) {
        const ROUNDS: u8 = 0x10;
        const LOWER_REGISTERS: u8 = 0x08;
        let w = u8::from(opcode.options.intersects(Options::WIDE | Options::WIDE_IN_EVEX));
        let length = match fields.immediate {
            Immediate::Byte(mode) if opcode.options.contains(Options::ROUNDS) => {
                fields.immediate = Immediate::None;
                (mode as u8 & 3) << 5 | ROUNDS
            }
            _ => (size as u8 - Size::V128 as u8) << 5,
        };
        self.uses_uncommon_sets = true;
        self.bytes.extend([
            0x62,
            !rxb << 5 | 0x10 | opcode.map,
            w << 7 | (!fields.vvvv.map_or(0, number) & 15) << 3 | 4 | opcode.prefix,
            length | LOWER_REGISTERS | u8::from(opcode.options.contains(Options::MASKED)),
            opcode.byte,
        ]);
        // A short displacement would be scaled, by a rule of each instruction's own.
        self.operands(fields.reg.map_or(0, number) & 7, fields.rm, fields.immediate, false);
    }

    fn operands(&mut self, reg: u8, rm: Rm, immediate: Immediate, may_be_short: bool) {
        let (bits, length) = match immediate {
            Immediate::None => (0, 0),
            Immediate::Byte(bits) => (bits.into(), 1),
            Immediate::Word(bits) => (bits.into(), 2),
            Immediate::Double(bits) => (bits, 4),
        };
        match rm {
            Rm::Register(register) => self.bytes.push(0xC0 | reg << 3 | number(register) & 7),
            Rm::Memory(memory) => self.memory(reg, memory, may_be_short),
            Rm::Label(label) => {
                self.bytes.push(reg << 3 | 5);
                self.distance_to(label, length);
            }
        }
        self.bytes.extend_from_slice(&bits.to_le_bytes()[..usize::from(length)]);
    }

    fn memory(&mut self, reg: u8, Memory { base, index, displacement }: Memory, may_be_short: bool) {
        // These two numbers have other meanings: no base without a displacement, and an index byte or no index.
        const NO_BASE: u8 = number(RBP);
        const NO_INDEX: u8 = number(RSP);
        let low_base = base.map_or(NO_BASE, |base| number(base) & 7);
        let (mode, length) = match displacement {
            _ if base.is_none() => (0, 4),
            0 if low_base != NO_BASE => (0, 0),
            -128..=127 if may_be_short => (1, 1),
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
