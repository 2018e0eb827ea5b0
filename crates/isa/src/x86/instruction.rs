//! One instruction of the processor, with the field that each of its operands goes in.

use std::fmt;

use crate::{Family, Opcode, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Reg,
    /// Without a VEX prefix, this is the result's register too.
    Vvvv,
    /// In a register or in memory.
    Rm,
    RmRegister,
    /// The operand is an address.
    Memory,
    /// It is in `reg`, or in `r/m`, and the result takes its place.
    Accumulator,
    RmAccumulator,
    /// The top bit of each lane goes into `k1`.
    Mask,
    /// The register that the immediate names. Without a VEX prefix it is `xmm0`.
    Selector,
    Rdi,
    /// Of a gather: it is added to the address, at the scale that the immediate has.
    Indexes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    Nothing,
    Reg,
    Rm,
    Vvvv,
    /// A lane of ones for each bit that it sets in `k1`.
    Mask,
    /// Whether it sets the zero flag, the carry flag, or neither.
    Zero,
    Carry,
    Neither,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: Opcode,
    pub size: Size,
    /// The bytes of the lanes that a mask has a bit for.
    pub lane_size: u8,
    /// One for each operand.
    pub fields: [Option<Field>; 4],
    pub output: Output,
    pub immediate: Option<u8>,
}

impl Instruction {
    /// The hint that a loop is waiting for another thread. It alone has no operands.
    pub const PAUSE: Instruction = Instruction {
        opcode: Opcode::new(Family::General, 0xF3_90),
        size: Size::Double,
        lane_size: 0,
        fields: [None; 4],
        output: Output::Nothing,
        immediate: None,
    };

    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        self.fields.into_iter().flatten()
    }

    /// Whether its result is 0 or 1.
    pub fn gives_flag(&self) -> bool {
        matches!(self.output, Output::Zero | Output::Carry | Output::Neither)
    }

    pub fn touches_memory(&self) -> bool {
        self.fields().any(|field| matches!(field, Field::Memory | Field::Rdi))
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Opcode { prefix, map, byte, digit, .. } = self.opcode;
        let (prefix, map) =
            (["", "66.", "F3.", "F2."][usize::from(prefix)], ["", "0F.", "0F38.", "0F3A."][usize::from(map)]);
        write!(f, "{prefix}{map}{byte:02X}")?;
        if let Some(digit) = digit {
            write!(f, "/{digit}")?;
        }
        self.immediate.map_or(Ok(()), |byte| write!(f, "#{byte}"))
    }
}
