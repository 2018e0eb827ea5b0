//! The opcodes and condition codes that the back end names.

use claret_ir::{Cond, Lanes, Ty};
use claret_isa::{Family, Opcode, Options, Size};

use super::encode::Immediate;

pub const fn general(bytes: u32) -> Opcode {
    Opcode::new(Family::General, bytes)
}

pub const fn sse(bytes: u32) -> Opcode {
    Opcode::new(Family::Sse, bytes)
}

pub const fn vex(bytes: u32) -> Opcode {
    Opcode::new(Family::Vex, bytes)
}

pub const fn evex(bytes: u32) -> Opcode {
    Opcode::new(Family::Evex, bytes)
}

/// The number of the one mask register that is used.
pub const K1: u8 = 1;

/// Most general instructions have a twin for bytes, just before them.
pub const fn sized(bytes: u32, size: Size) -> Opcode {
    general(bytes - matches!(size, Size::Byte) as u32)
}

/// The scalar form of an instruction on floats, which follows 0F.
pub const fn scalar(byte: u8, ty: Ty) -> Opcode {
    sse(if matches!(ty, Ty::F32) { 0xF3_0F_00 } else { 0xF2_0F_00 } | byte as u32)
}

/// The packed form.
pub const fn packed(byte: u8, lanes: Lanes) -> Opcode {
    sse(if matches!(lanes, Lanes::F32) { 0x0F_00 } else { 0x66_0F_00 } | byte as u32).on_lanes(lanes.size())
}

/// What `scalar` and `packed` take.
pub mod float {
    pub const LOAD: u8 = 0x10;
    pub const STORE: u8 = 0x11;
    pub const FROM_INTEGER: u8 = 0x2A;
    pub const TO_INTEGER: u8 = 0x2C;
    /// Scalar, though it has the prefixes of the packed forms.
    pub const ORDER: u8 = 0x2E;
    pub const SIGN_BITS: u8 = 0x50;
    pub const SQRT: u8 = 0x51;
    pub const AND: u8 = 0x54;
    pub const OR: u8 = 0x56;
    pub const XOR: u8 = 0x57;
    pub const ADD: u8 = 0x58;
    pub const MUL: u8 = 0x59;
    pub const TO_OTHER_FLOAT: u8 = 0x5A;
    pub const SUB: u8 = 0x5C;
    pub const MIN: u8 = 0x5D;
    pub const DIV: u8 = 0x5E;
    pub const MAX: u8 = 0x5F;
    pub const COMPARE: u8 = 0xC2;

    /// The immediates of `COMPARE`.
    pub const EQUAL: i8 = 0;
    pub const LESS: i8 = 1;
    pub const AT_MOST: i8 = 2;
    pub const UNORDERED: i8 = 3;
    pub const NOT_EQUAL: i8 = 4;

    /// Those of the `round` instructions, which then raise no exception.
    pub const TO_EVEN: i8 = 8;
    pub const DOWN: i8 = 9;
    pub const UP: i8 = 10;
    pub const TO_ZERO: i8 = 11;
}

pub const MOV: Opcode = general(0x8B);
pub const MOV_TO: Opcode = general(0x89);
pub const LEA: Opcode = general(0x8D);
pub const MOVZX_BYTE: Opcode = general(0x0F_B6).with(Options::READS_BYTE);
pub const MOVZX_WORD: Opcode = general(0x0F_B7);
pub const MOVSX_BYTE: Opcode = general(0x0F_BE).with(Options::READS_BYTE);
pub const MOVSX_WORD: Opcode = general(0x0F_BF);
pub const MOVSXD: Opcode = general(0x63);
pub const TEST: Opcode = general(0x85);
pub const IMUL: Opcode = general(0x0F_AF);
pub const IMUL_BY: Opcode = general(0x69);
pub const IMUL_BY_BYTE: Opcode = general(0x6B);
pub const NOT: Opcode = general(0xF7).digit(2);
pub const NEG: Opcode = general(0xF7).digit(3);
pub const MUL_WIDE: Opcode = general(0xF7).digit(4);
pub const IMUL_WIDE: Opcode = general(0xF7).digit(5);
pub const DIV: Opcode = general(0xF7).digit(6);
pub const IDIV: Opcode = general(0xF7).digit(7);
pub const CALL: Opcode = general(0xFF).digit(2);
pub const JMP: Opcode = general(0xFF).digit(4);

pub const MOVUPS: Opcode = sse(0x0F_10);
pub const MOVUPS_TO: Opcode = sse(0x0F_11);
pub const MOVAPS: Opcode = sse(0x0F_28);
pub const XORPS: Opcode = sse(0x0F_57);
pub const PCMPEQD: Opcode = sse(0x66_0F_76);
pub const VPTERNLOG: Opcode = evex(0x66_0F3A_25);
/// From and to a general register. With the W bit they are `movq`.
pub const MOVD: Opcode = sse(0x66_0F_6E);
pub const MOVD_TO: Opcode = sse(0x66_0F_7E);

/// The instructions that come in the same forms, by their digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    /// `reg = reg op r/m`
    pub const fn opcode(self) -> Opcode {
        general(8 * self as u32 + 3)
    }

    /// `r/m = r/m op reg`
    pub const fn reversed(self, size: Size) -> Opcode {
        sized(8 * self as u32 + 1, size)
    }

    /// `r/m = r/m op number`
    pub fn with(self, number: i32, size: Size) -> (Opcode, Immediate) {
        match i8::try_from(number) {
            Ok(small) if size != Size::Byte => (general(0x83).digit(self as u8), Immediate::Byte(small)),
            _ => (sized(0x81, size).digit(self as u8), immediate(number, size)),
        }
    }
}

/// As long as the operand, but for 64 bits, where it is extended.
pub fn immediate(number: i32, size: Size) -> Immediate {
    match size {
        Size::Byte => Immediate::Byte(number as i8),
        Size::Word => Immediate::Word(number as i16),
        _ => Immediate::Double(number),
    }
}

pub fn store_immediate(number: i32, size: Size) -> (Opcode, Immediate) {
    (sized(0xC7, size).digit(0), immediate(number, size))
}

pub fn test_immediate(number: i32, size: Size) -> (Opcode, Immediate) {
    (sized(0xF7, size).digit(0), immediate(number, size))
}

/// The shifts, by their digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    RotateLeft = 0,
    RotateRight = 1,
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

impl Shift {
    pub const fn by_immediate(self) -> Opcode {
        general(0xC1).digit(self as u8)
    }

    pub const fn by_cl(self) -> Opcode {
        general(0xD3).digit(self as u8)
    }
}

/// A condition code, by its number in an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Flag {
    pub const fn negated(self) -> Flag {
        use Flag::*;
        #[rustfmt::skip]
        const OPPOSITES: [Flag; 16] = [
            NoOverflow, Overflow, AboveOrEqual, Below, NotEqual, Equal, Above, BelowOrEqual,
            NoSign, Sign, NoParity, Parity, GreaterOrEqual, Less, Greater, LessOrEqual,
        ];
        OPPOSITES[self as usize]
    }

    /// After `cmp` of integers.
    pub const fn of(cond: Cond) -> Flag {
        match cond {
            Cond::Eq => Flag::Equal,
            Cond::Ne => Flag::NotEqual,
            Cond::Lt => Flag::Less,
            Cond::Le => Flag::LessOrEqual,
            Cond::Gt => Flag::Greater,
            Cond::Ge => Flag::GreaterOrEqual,
            Cond::LtUn => Flag::Below,
            Cond::LeUn => Flag::BelowOrEqual,
            Cond::GtUn => Flag::Above,
            Cond::GeUn => Flag::AboveOrEqual,
        }
    }

    pub const fn cmov(self) -> Opcode {
        general(0x0F_40).plus(self as u8)
    }

    pub const fn set(self) -> Opcode {
        general(0x0F_90).plus(self as u8).digit(0)
    }
}

/// What a branch can test. Equality of floats takes two flags, since a NaN sets that of equality too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Flag(Flag),
    FloatsEqual,
    FloatsDiffer,
}

impl Condition {
    pub const fn negated(self) -> Condition {
        match self {
            Condition::Flag(flag) => Condition::Flag(flag.negated()),
            Condition::FloatsEqual => Condition::FloatsDiffer,
            Condition::FloatsDiffer => Condition::FloatsEqual,
        }
    }
}

impl From<Flag> for Condition {
    fn from(flag: Flag) -> Condition {
        Condition::Flag(flag)
    }
}
